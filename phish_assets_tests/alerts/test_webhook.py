import json
import logging
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from phish_assets.alerts import webhook
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.alerts.webhook import POSTS_PER_SECOND
from phish_assets.clock import today
from phish_assets.crawl.watchlist import set_watched
from phish_assets.errors import PhishError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets_tests.alerts.nights import AWKWARD, LAUNDERER, command, flag, land_names, run_night
from phish_assets_tests.alerts.theft import LISTED, UNPAID
from phish_assets_tests.detectors.scenes import THIEF, VICTIM
from phish_assets_tests.helpers import DAY1, address

SECRET = "hunter2hunter2"


class Channel(BaseHTTPRequestHandler):
    """Answers with the server's `statuses` in turn, then with 200. A refusal echoes the path, as some services do."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status == 200:
            self.server.texts.append(body["text"])
            self.server.times.append(time.monotonic())
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"path": self.path}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def channel(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Channel) as server:
        server.statuses, server.texts, server.times = [], [], []
        monkeypatch.setattr(webhook, "POSTS_PER_SECOND", 1000)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PHISH_WEBHOOK_URL", f"http://127.0.0.1:{server.server_port}/services/{SECRET}")
        monkeypatch.setenv("PHISH_RETRY_SECONDS", "0")
        yield server
        server.shutdown()


def deliver(home, night):
    return webhook.deliver(home, night, ReviewSettings(), LiveSettings())


def told(channel):
    return [int(found, 16) for found in re.findall(r"^\d+\. (0x\w+)", "\n".join(channel.texts), re.MULTILINE)]


def test_an_alert_is_retried_and_never_repeated(home, channel):
    flag(home, today(), {1: 0.9, 2: 0.8, 3: 0.7, 4: 0.1})
    command("label", address(3), "normal")
    channel.statuses = [500, 429]
    assert deliver(home, today()) == (2, None)
    assert deliver(home, today()) == (0, None)
    assert told(channel) == [1, 2]


def test_a_failure_leaves_the_rest_for_the_next_run_and_leaks_nothing(home, channel, caplog):
    caplog.set_level(logging.DEBUG)
    flag(home, today(), {n: 1 - n / 100 for n in range(1, 8)})
    channel.statuses = [200, 404]
    sent, problem = deliver(home, today())
    assert sent == 5
    assert "HTTP 404" in problem
    assert "2 alert(s) wait" in problem
    assert deliver(home, today()) == (2, None)
    assert told(channel) == [1, 2, 3, 4, 5, 6, 7]
    stored = b"".join(path.read_bytes() for path in home.root.rglob("*") if path.is_file())
    assert SECRET not in problem + caplog.text + stored.decode("latin-1")


def test_a_backlog_does_not_silence_new_alerts(home, channel, monkeypatch):
    monkeypatch.setenv("PHISH_REVIEW_BUDGET", "1")
    flag(home, DAY1, {1: 0.9, 2: 0.8})
    flag(home, today(), {1: 0.9, 2: 0.8, 3: 0.7})
    deliver(home, today())
    assert told(channel) == [1, 3]


def test_past_dates_and_simulations_contact_nobody(home, channel):
    flag(home, DAY1, {1: 0.9})
    flag(home, today(), {1: 0.9})
    deliver(home, DAY1)
    home.simulation.write_text("{}")
    deliver(home, today())
    assert channel.texts == []


@pytest.mark.slow
def test_a_name_stays_text(reviewed, channel):
    land_names(reviewed, DAY1, {LAUNDERER: " ".join(AWKWARD)})
    run_night(reviewed, today())
    deliver(reviewed, today())
    (text,) = channel.texts
    assert "=1+1 &lt;b&gt;x&lt;/b&gt; '; -- &lt;!channel&gt; $a_$ {{ 7 * 7 }} second line" in text
    assert "<" not in text


def test_a_bad_url_is_refused_without_being_repeated(monkeypatch):
    monkeypatch.setenv("PHISH_WEBHOOK_URL", f"hooks/{SECRET}")
    with pytest.raises(PhishError, match="PHISH_WEBHOOK_URL") as error:
        ReviewSettings()
    assert SECRET not in str(error.value)


def test_posts_are_a_second_apart(home, channel, monkeypatch):
    monkeypatch.setattr(webhook, "POSTS_PER_SECOND", POSTS_PER_SECOND)
    flag(home, today(), dict.fromkeys(range(1, 7), 0.9))
    deliver(home, today())
    first, second = channel.times
    assert second - first > 0.9


@pytest.mark.slow
def test_each_attack_on_a_watched_account_is_sent_first_and_once(robbed, channel):
    set_watched(robbed, today(), [VICTIM], watched=True)
    run_night(robbed, today())
    deliver(robbed, today())
    text = "\n".join(channel.texts)
    attacks = text[: text.index("\n1. ")]
    assert attacks.count(f"WATCHED ACCOUNT {VICTIM}") == text.count("WATCHED ACCOUNT")
    for said in (THIEF, "5,000 USDT", UNPAID, f"{LISTED} is on a phishing list, and was allowed to take"):
        assert said in attacks
    assert deliver(robbed, today()) == (0, None)


@pytest.mark.slow
def test_an_alert_is_sent_again_when_it_turns_urgent(home, channel):
    flag(home, DAY1, {1: 0.9})
    flag(home, today(), {1: 0.9})
    deliver(home, today())
    flag(home, today(), {1: 0.9}, urgent=[True])
    assert [deliver(home, today())[0] for _ in range(2)] == [1, 0]
    assert "URGENT" in channel.texts[1]
    flag(home, today(), {2: 0.9}, urgent=[True])
    deliver(home, today())
    flag(home, today(), {2: 0.9})
    assert deliver(home, today()) == (0, None)
