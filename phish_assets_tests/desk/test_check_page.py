import json

from phish_assets_tests.investigation.check.requests import STRANGER, permit


def test_a_pasted_request_is_answered_and_its_text_stays_text(open_desk):
    desk = open_desk()
    assert 'href="/check"' in desk.get("/check").text
    pasted = f"{json.dumps(permit(STRANGER))}\n{json.dumps({'method': '</textarea><script>'})}"
    page = desk.post("/check", data={"requests": pasted}).text
    assert "an unlimited amount of USDC" in page and "could not be read" in page
    assert "</textarea><script>" not in page
