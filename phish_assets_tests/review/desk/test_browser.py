import signal
import socket
import subprocess

import httpx
import pytest

from phish_assets.store.warehouse import query
from phish_assets_tests.detectors.scenes import VICTIM
from phish_assets_tests.helpers import PHISH, address, phish

pytestmark = pytest.mark.slow


@pytest.fixture
def served(robbed):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "set PHISH_DESK_PORT" in phish("desk", "--port", port, succeeds=False).stderr
    with subprocess.Popen([PHISH, "desk", "--port", str(port)], stderr=subprocess.PIPE, text=True) as desk:
        try:
            url = f"http://127.0.0.1:{port}"
            assert url in desk.stderr.readline()
            httpx.get(url, timeout=120, trust_env=False).raise_for_status()
            yield url, desk
        finally:
            desk.kill()


def test_a_mornings_review_by_keyboard_and_every_page_on_a_phone(robbed, served, browser):
    url, desk = served
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, requests, errors = context.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error.message))

    def press(key):
        with page.expect_navigation():
            page.keyboard.press(key)

    def current():
        return page.locator(".current").get_attribute("data-address")

    page.goto(url)
    cards = [card.get_attribute("data-address") for card in page.locator("article").all()]
    page.keyboard.type("jy")
    assert current() == page.evaluate("navigator.clipboard.readText()") == cards[1]
    page.keyboard.type("ndid a coup\n")  # its letters are keys too
    press("u")
    assert current() != cards[1]
    press("z")
    assert current() == cards[1]
    page.keyboard.press("k")
    press("Enter")
    while "/accounts/" in page.url.partition("?")[0]:
        page.keyboard.press("a")
        press("c")
    assert "Nothing is left to review" in page.inner_text("main")
    page.keyboard.type(f"/{address(1)}")
    press("Enter")
    page.locator("#trace").scroll_into_view_if_needed()
    with page.expect_navigation():
        page.locator("#trace svg a").last.click()
    assert page.inner_text("h1") == address(901)

    page.set_viewport_size({"width": 320, "height": 640})
    backgrounds = set()
    paths = [
        "/?status=all",
        f"/accounts/{VICTIM}",
        f"/accounts/{address(1)}",
        "/labels",
        "/screen",
        "/scan",
        "/watchlist",
        "/health",
    ]
    for number, path in enumerate(paths):
        page.emulate_media(color_scheme=["light", "dark"][number % 2])
        page.goto(url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, path
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    assert errors == []
    assert all(request.startswith((url, "data:")) for request in requests)

    desk.send_signal(signal.SIGINT)
    desk.wait(60)
    assert set(query(robbed, "SELECT address FROM analyst_labels WHERE label = 'phishing'")["address"]) >= set(cards)
    assert query(robbed, "SELECT note FROM label_history WHERE label = 'unsure'").item() == "did a coup"
