"""Whatever goes wrong, no row is lost or doubled, and the key is never told."""

import logging
import os
import subprocess
import threading
import time
import traceback
from contextlib import closing
from itertools import pairwise

import pytest

from phish_assets.clock import today
from phish_assets.crawl.health import partial_crawl
from phish_assets.errors import PhishError
from phish_assets.sources.live.endpoint import Endpoint
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.warehouse import query
from phish_assets_tests.crawl.servers import EMPTY, KEY, Reply, Server, complaint, notok
from phish_assets_tests.crawl.steps import assert_no_key, column, hashes_of, landed_hashes, night, watch
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, PHISH, address, phish

ECHO = f"/v2/api?apikey={KEY}"
ONE_ROW = [{"blockNumber": "20", "hash": "0x" + "f" * 64}]
FAULTS = {
    "rate-limit text": notok("Max calls per sec rate limit reached (3/sec)"),
    "older rate-limit text": notok("Max rate limit reached, please use API Key for higher rate limit"),
    "busy": complaint(f"Unexpected error, timeout or server too busy at {ECHO}. Please try again later"),
    "HTTP 429": Reply({"message": f"Too many requests for {KEY}"}, 429, {"x-ratelimit-reset": 5}),
    "HTTP 502": Reply(f"<h1>Bad gateway for {ECHO}</h1>".encode(), 502),
    "HTML for JSON": Reply(f"<html>Checking your browser before {ECHO}</html>".encode()),
    "time-out": Reply({"status": "0", "message": "No transactions found", "result": []}, delay=1),
    "cut connection": Reply({"status": "1", "message": "OK", "result": ONE_ROW * 50}, cut=True),
    "status 2": Reply({"status": "2", "message": "Some have not yet been processed", "result": None}),
    "null for rows": Reply({"status": "1", "message": "OK", "result": None}),
}


@pytest.fixture
def accounts(home, chain):
    """Account 1 takes three pages, and account 2 one."""
    for number in range(2_300):
        chain.pay(9, 1, block=number // 100)
    chain.pay(9, 2, block=3)
    watch(home, 1, 2)
    return 1, 2


def is_later_page(query):
    return query["action"] == "txlist" and query["startblock"] != "0"


def test_passing_faults_are_retried(home, chain, explorer, configure, accounts, caplog):
    caplog.set_level(logging.DEBUG)
    configure(request_timeout_seconds=0.5)
    for number in range(2_000):
        chain.pay(9, 1, block=30 + number // 100)
    faults = list(FAULTS.values())
    script = iter([*faults[:3], None, *faults[3:6], None, *faults[6:]])  # a few before each page
    explorer.trouble = lambda query: is_later_page(query) and next(script, None)
    assert night(home).problems is None
    assert list(script) == []
    assert landed_hashes(home) == hashes_of(chain, *accounts)
    assert_no_key(home, caplog.text)


def test_rows_under_status_2_are_held_and_their_range_is_read_again(home, chain, explorer):
    for block in (5, 300, 900):
        chain.pay(9, 1, block)
    watch(home, 1)
    early, _, late = chain.history(address(1))
    pending = Reply({"status": "2", "message": "Some have not yet been processed", "result": [early, late]})
    explorer.trouble = lambda query: query["action"] == "txlist" and pending
    assert "has not indexed all" in night(home).problems
    assert (landed_hashes(home), len(explorer.asked)) == ([early["hash"], late["hash"]], 1)
    assert column(home, "SELECT complete FROM coverage") == [False]

    explorer.trouble = lambda query: None
    assert night(home).problems is None
    assert landed_hashes(home) == hashes_of(chain, 1)
    assert column(home, "SELECT complete FROM coverage") == [True]


@pytest.mark.parametrize("fault", ["busy", "HTTP 429", "cut connection"])
@pytest.mark.slow
def test_a_lasting_fault_is_reported_and_made_up_for(home, chain, explorer, accounts, fault, caplog):
    caplog.set_level(logging.DEBUG)
    explorer.trouble = lambda query: is_later_page(query) and FAULTS[fault]
    report = night(home)
    assert f"1 accounts failed and will be tried again, such as {address(1)}" in partial_crawl(home, DAY1)
    assert column(home, "SELECT complete FROM coverage ORDER BY address") == [False, True]

    explorer.trouble = lambda query: None
    night(home)
    assert partial_crawl(home, DAY1) is None
    assert landed_hashes(home) == hashes_of(chain, *accounts)
    assert column(home, "SELECT complete FROM coverage") == [True, True]
    assert_no_key(home, report.problems, caplog.text)


def test_a_list_that_the_explorer_lacks_is_given_up_and_the_others_are_fetched(home, chain, explorer, monkeypatch):
    monkeypatch.setattr("phish_assets.crawl.histories._FAILURES_OF_AN_OUTAGE", 3)
    explorer.trouble = lambda query: query["action"] == "token1155tx" and notok("Error! Missing Or invalid Action name")
    paid = chain.pay_tokens(99, 8, block=3)
    watch(home, *range(1, 9))
    assert "for its ERC-1155 transfers. The explorer answered: Error! Missing" in night(home).problems
    assert column(home, "SELECT hash FROM token_transfers") == [paid]
    covered = "SELECT DISTINCT kind FROM fact_coverage ORDER BY 1"
    assert column(home, covered) == ["calls", "internal_transfers", "nft_transfers", "token_transfers"]


def test_a_row_that_contradicts_another_copy_is_set_aside_and_reported(home, chain, explorer):
    disputed, sound = chain.pay(1, 2, block=3), chain.pay(9, 2, block=4)
    watch(home, 1)
    night(home)
    chain.histories[address(2)][0] = chain.histories[address(2)][0] | {"value": str(5 * 10**18)}
    watch(home, 2, day=DAY2)
    assert "set aside" in night(home, DAY2).problems and "set aside" in partial_crawl(home, DAY2)
    assert column(home, "SELECT DISTINCT hash FROM set_aside") == [disputed]
    assert query(home, "SELECT hash, value_wei FROM transactions ORDER BY 1").rows() == [
        (disputed, 10**17),
        (sound, 10**17),
    ]
    assert night(home, DAY3).problems is None


def test_posts_without_a_meter_keep_their_distance(serve):
    arrivals = []
    server = serve(Server(lambda *_: arrivals.append(time.monotonic()) or {}))
    with closing(Endpoint("webhook", server.url, LiveSettings(), per_second=20)) as webhook:
        for _ in range(4):
            webhook.send(body={})
    assert min(later - earlier for earlier, later in pairwise(arrivals)) >= 1 / 20


@pytest.mark.slow
def test_the_services_daily_limit_ends_the_night(home, chain, explorer, accounts):
    explorer.daily_limit = 3
    assert "Max daily rate limit reached" in night(home).problems
    assert len(explorer.calls) <= 3 + len(accounts) * len(EMPTY)  # one that was under way for each list, and no retry
    explorer.daily_limit = 100
    assert night(home, DAY2).problems is None
    assert landed_hashes(home) == hashes_of(chain, *accounts)


@pytest.mark.slow
def test_an_outage_fails_the_run_and_keeps_what_was_fetched(home, chain, explorer, configure):
    configure(explorer_calls_per_second=400)
    chain.pay(9_999, 1, block=3)
    watch(home, *range(1, 500))
    explorer.trouble = lambda query: query.get("address", address(1)) != address(1) and FAULTS["HTTP 502"]
    with pytest.raises(PhishError, match=r"failed on 20 accounts in a row.*HTTP 502"):
        night(home)
    assert len(set(explorer.asked)) < 200
    assert landed_hashes(home) == hashes_of(chain, 1)
    assert "HTTP 502" in partial_crawl(home, DAY1)


@pytest.mark.slow
def test_a_kill_in_mid_crawl_loses_and_doubles_nothing(home, chain, explorer, configure):
    for account in range(1, 7):
        for number in range(1_100):
            chain.pay(99, account, block=number // 100)
    watch(home, *range(1, 7))
    release, answer = threading.Event(), explorer.answer

    def hang_within_account_4(path, query, body):
        if query.get("address") == address(4) and is_later_page(query):
            release.wait()
        return answer(path, query, body)

    explorer.answer = hang_within_account_4
    with subprocess.Popen([PHISH, "run"], env=os.environ | {"PHISH_CRAWL_SAVE_SECONDS": "0"}) as process:
        while process.poll() is None and len(landed_hashes(home)) < 3 * 1_100:
            time.sleep(0.02)
        process.kill()
    release.set()
    assert landed_hashes(home) == hashes_of(chain, 1, 2, 3)

    explorer.calls.clear()
    assert night(home, today()).problems is None
    assert set(explorer.asked) == {address(4), address(5), address(6)}
    assert landed_hashes(home) == hashes_of(chain, *range(1, 7))
    assert query(home, "SELECT count(*), bool_and(complete) FROM coverage").row(0) == (6, True)
    assert_no_key(home)


@pytest.mark.slow
def test_a_wrong_key_fails_at_once_in_one_line(home, explorer, accounts):
    explorer.trouble = lambda query: notok(f"Invalid API Key (#err2)|{query['apikey']}")
    done = phish("run", succeeds=False)
    assert done.stderr.splitlines()[-1] == (
        "Error: live_crawl failed: The explorer answered: Invalid API Key (#err2)|***. Check PHISH_EXPLORER_API_KEY."
    )
    assert done.stderr.count("Error") == len(explorer.calls) == 1
    assert_no_key(home, done.stdout, done.stderr)


@pytest.mark.parametrize(
    ("setting", "url", "cause"),
    [
        ("rpc_url", "{node}/v4/" + KEY, r"node wants a valid key.*invalid project id in /v4/\*\*\*"),
        ("rpc_url", "{node}:port/" + KEY, "PHISH_RPC_URL is not valid"),
        ("explorer_url", "{node}/api?token=" + KEY, "explorer wants a valid key"),
    ],
)
@pytest.mark.slow
def test_a_key_inside_a_url_is_not_told(home, explorer, node, configure, setting, url, cause):
    configure(**{setting: url.format(node=node.url)})
    with pytest.raises(PhishError, match=cause) as caught:
        night(home)
    error, texts = caught.value, traceback.format_exception(caught.value)
    while error := error.__context__:  # even a context that Python hides reaches some loggers
        texts.append(str(error))
    assert_no_key(home, *texts)
