"""Health after each kind of night, and fetching from the desk."""

from contextlib import closing
from datetime import timedelta

import pytest

from phish_assets.clock import now, today
from phish_assets.store.nights import Night, record_night
from phish_assets_tests.alerts.nights import flag, rows_of
from phish_assets_tests.alerts.test_webhook import SECRET, channel, deliver  # noqa: F401
from phish_assets_tests.crawl.servers import KEY, LocalExplorer, TinyChain
from phish_assets_tests.desk.test_tools import text_of
from phish_assets_tests.helpers import address


def opening(desk):
    """Return the tone and the words of the first thing that Health says."""
    page = desk.get("/health").text
    first = page[page.index('id="conditions"') :].partition("</div>")[0]
    return first.partition('class="notice ')[2].partition('"')[0], first


def test_health_opens_with_how_the_last_night_went(home, open_desk):
    desk, long_ago = open_desk(), today() - timedelta(15)
    flag(home, long_ago, {1: 0.9})
    tone, said = opening(desk)
    assert (tone, "for 15 days" in said, "<code>phish run</code>" in said) == ("bad", True, True)
    assert "for 15 days" in desk.get("/").text
    for night, expected, words in [
        (Night(today(), "a", "running", now()), "info", "is running"),
        (Night(today(), "a", "running", now() - timedelta(hours=20)), "warn", "That is long"),
        (Night(today(), "a", "running", now(), lock=str(home.root / "gone.lock")), "bad", "was killed"),
        (Night(today(), "a", "failed", now(), now(), "scores failed: disk full"), "bad", "disk full"),
    ]:
        record_night(home, night)
        tone, said = opening(desk)
        assert (tone, words in said) == (expected, True)
    assert f"The queue is that of {long_ago}" in said
    flag(home, today(), {1: 0.9})
    record_night(home, Night(today(), "b", "finished", now(), now()))
    assert opening(desk)[0] == "good"


@pytest.mark.slow
def test_health_names_the_step_of_a_night_that_really_failed(reviewed, open_desk, monkeypatch):
    from phish_assets.cli.materialize import materialize
    from phish_assets.errors import PhishError

    monkeypatch.setattr("phish_assets.alerts.flagging.alerts_of", lambda *_: 1 / 0)
    with pytest.raises(PhishError):
        materialize(reviewed, today(), quiet=True, models=[])
    tone, said = opening(open_desk())
    assert (tone, "alerts failed" in said, f"phish run --date {today()}" in said) == ("bad", True, True)


def test_health_tells_of_a_failing_webhook_until_it_works(home, open_desk, channel):  # noqa: F811
    flag(home, today(), {1: 0.9})
    desk, channel.statuses = open_desk(), [404]
    deliver(home, today())
    page = desk.get("/health").text
    assert "The webhook failed" in page and SECRET not in page
    deliver(home, today())
    assert "The webhook failed" not in desk.get("/health").text


@pytest.mark.slow
def test_screen_and_the_accounts_button_fetch_and_a_page_alone_does_not(open_desk, monkeypatch):
    with closing(LocalExplorer(TinyChain())) as explorer:
        for name, value in {"URL": f"{explorer.url}/v2/api", "API_KEY": KEY, "CALLS_PER_SECOND": "2000"}.items():
            monkeypatch.setenv(f"PHISH_EXPLORER_{name}", value)
        for block in range(10, 16):
            explorer.chain.pay(block, 1, block)
            explorer.chain.pay(block, 2, block + 10)
        desk = open_desk()
        screened = desk.post("/screen", data={"addresses": address(1)})
        assert desk.get(f"{screened.url}/decisions.json").json()[0]["transactions"] == 6
        assert "no history held" in text_of(desk.get(f"/accounts/{address(2)}"))
        assert "6 transactions held" in text_of(desk.post(f"/accounts/{address(2)}/fetch"))
        desk.get(f"/api/accounts/{address(2)}")
    assert sorted((row["asked_by"], row["address"]) for row in rows_of("decisions")) == [
        ("api", address(2)),
        ("desk", address(1)),
    ]
