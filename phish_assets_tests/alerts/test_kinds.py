"""Alerts and explanations of findings other than the payment model's."""

import duckdb
import polars as pl
import pytest

from phish_assets.alerts.queue import Queue
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.clock import today
from phish_assets.crawl.watchlist import set_watched
from phish_assets.pages.report import write_report
from phish_assets.store.landing import land
from phish_assets.store.warehouse import migrations
from phish_assets_tests.alerts.nights import command, csv_of, flag, land_histories, numbers, rows_of, run_night, scam
from phish_assets_tests.alerts.theft import FRIEND, LISTED, PAID, UNPAID
from phish_assets_tests.detectors.scenes import CONTRACT, THIEF, TOKEN, VICTIM
from phish_assets_tests.helpers import DAY1, address, tx


def test_every_finding_is_an_alert_but_only_a_paid_lookalike_joins_the_queue(robbed):
    queue = {alert["address"]: alert for alert in rows_of("alerts")}
    assert queue[address(1)]["kinds"] == ["payment_scam"]
    paid, thief = queue[PAID], queue[THIEF]
    assert (paid["kinds"], paid["urgent"], paid["losses"], paid["eth_received"]) == (
        ["address_poisoning"],
        True,
        "3 ETH",
        None,
    )
    assert paid["rank"] < queue[address(1)]["rank"]
    assert (thief["kinds"], thief["losses"], thief["victims"]) == (["approval_theft"], "5,000 USDT", 1)
    assert (thief["steps"][0]["victim"], thief["steps"][0]["lost"]) == (VICTIM, "5,000 USDT")
    assert VICTIM not in queue
    assert UNPAID not in queue
    assert [alert["address"] for alert in rows_of("alerts", "--show", "planted")] == [UNPAID]
    assert [(row["address"], row["kinds"]) for row in csv_of("alerts", "--kind", "address_poisoning")] == [
        (PAID, "address_poisoning")
    ]
    assert f"imitated {FRIEND}" in command("alerts", "--evidence").stdout


def test_a_victim_is_explained_as_one(robbed):
    (victim,) = rows_of("explain", VICTIM)
    assert (victim["kinds"], victim["decision"]) == ([], "allow")
    suffered = {(step["address"], step["lost"]) for step in victim["as_victim"]}
    assert suffered >= {(THIEF, "5,000 USDT"), (PAID, "3 ETH"), (UNPAID, None), (LISTED, None)}
    approvals = {row["spender"]: (row["suspicion"], row["allows"]) for row in victim["open_approvals"]}
    visible = "<U+003C>b<U+003E>US<U+0414>T<U+200B><U+202E>"
    assert approvals[LISTED] == ("on a phishing list", f'7 of token {TOKEN} ("{visible}")')
    assert approvals[CONTRACT] == ("flagged", "an unlimited amount of USDT")
    told = command("explain", VICTIM).stdout
    assert f"{LISTED} is on a phishing list, and was called without value" in told
    assert "Approval theft" in command("explain", CONTRACT).stdout  # whose own history is not held


@pytest.mark.slow
def test_attacks_on_a_watched_account_lead_the_queue_and_the_report(robbed):
    set_watched(robbed, today(), [VICTIM], watched=True)
    run_night(robbed, today())
    ranks = {alert["address"]: alert["rank"] for alert in rows_of("alerts")}
    assert ranks[UNPAID] < ranks[address(1)] == len(ranks)
    page = write_report(robbed, Queue.of(robbed), ReviewSettings()).read_text()
    top = page[page.index('id="watched"') : page.index('id="queue"')]
    for said in (THIEF, PAID, UNPAID, LISTED, "5,000 USDT", "was allowed to take 7 of"):
        assert said in top


def test_a_campaign_stays_together_and_cannot_swallow_the_budget(home):
    scores = {1: 0.99, 2: 0.9, 3: 0.8, 4: 0.7, 5: 0.6}
    flag(home, DAY1, scores, campaign=["C-01", None, "C-01", "C-01", None])
    assert numbers(rows_of("alerts")) == [1, 3, 4, 2, 5]
    assert numbers(rows_of("alerts", "--budget", 3)) == [1, 2, 5]
    assert numbers(rows_of("label", "c-01", "phishing")) == [1, 3, 4]
    assert numbers(rows_of("alerts")) == [2, 5]


@pytest.mark.slow
def test_dismissing_the_cause_withdraws_a_linked_alert_at_once(home):
    histories = {1: scam(1, cash_out=50)}
    land_histories(home, DAY1, histories)
    land_histories(home, DAY1, {50: [tx(50, 51, 0.5, 10**6)]}, source="other")
    run_night(home, DAY1)
    scammer, mule = rows_of("alerts")
    assert (mule["address"], mule["kinds"], mule["campaign"]) == (address(50), ["linked"], scammer["campaign"])
    command("label", address(1), "normal")
    assert [(row["address"], row["status"]) for row in rows_of("alerts")] == [(address(50), "cleared")]


def test_alerts_and_labels_of_the_first_release_still_show(home):
    home.root.mkdir()
    with duckdb.connect(home.warehouse) as store:
        for number in (1, 2, 3, 4):
            store.execute(migrations()[number].read_text())
        store.execute("CREATE TABLE format_version AS SELECT 4 AS version")
        store.execute("INSERT INTO alert_nights VALUES (?, 'm', 0.5, 2, 2)", [DAY1])
        for number in (1, 2):
            row = [DAY1, address(number)]
            store.execute(
                "INSERT INTO flagged_accounts VALUES (?, ?, 0.9, 4.5, 7, true, 'find', ['senders'], 'why')", row
            )
    land(home, "analyst", DAY1, {"labels": pl.DataFrame({"address": [address(2)], "label": "normal", "note": "ours"})})
    (alert,) = rows_of("alerts")
    assert [alert[name] for name in ("address", "kinds", "eth_received", "senders")] == [
        address(1),
        ["payment_scam"],
        4.5,
        7,
    ]
    assert [(row["note"], row["author"]) for row in rows_of("alerts", "--show", "dismissed")] == [("ours", None)]
