"""What a dismissal covers, and that the queue follows whatever is taken back."""

import polars as pl
import pytest

from phish_assets.clock import today
from phish_assets.store.landing import land, landed, withdraw
from phish_assets.store.load import load
from phish_assets_tests.alerts.nights import command, land_histories, land_list, numbers, rows_of, run_night, scam
from phish_assets_tests.alerts.theft import land_theft, theft
from phish_assets_tests.detectors.scenes import CONTRACT, OPERATOR, THIEF, USDT, moved, multicall, permit, pull
from phish_assets_tests.helpers import DAY1, DAY2, address, tx


def decision(account):
    return rows_of("score", account)[0]["decision"]


def take_back(home, source):
    for batch in landed(home):
        if batch.source == source:
            withdraw(home, batch)
    load(home, today())


def assert_cards_agree_with_pages():
    alerts = [alert for alert in rows_of("alerts", "--show", "all", "--budget", 0) if alert["status"] != "cleared"]
    scored = {row["address"]: row for row in rows_of("score", *(alert["address"] for alert in alerts))}
    for alert in alerts:
        row = scored[alert["address"]]
        assert (alert["score"], alert["kinds"]) == (row["score"], row["kinds"])
        assert alert["reasons"].startswith(row["reasons"])
    return {alert["address"]: alert for alert in alerts}


def test_a_later_list_reopens_a_dismissal_until_it_is_given_again(reviewed):
    land_list(reviewed, DAY1, "old", "phishing", 1)
    command("label", address(1), "normal", "--note", "our sale")
    land_list(reviewed, DAY2, "old", "phishing", 1, 2)
    assert (decision(address(1)), numbers(rows_of("alerts"))) == ("allow", [3])
    land_list(reviewed, DAY2, "new", "phishing", 1)
    reopened = {alert["address"]: alert for alert in rows_of("alerts")}[address(1)]
    assert (reopened["reopened"], reopened["note"], decision(address(1))) == ("a later listing", "our sale", "block")
    command("label", address(1), "normal")
    assert decision(address(1)) == "allow"


@pytest.mark.slow
def test_a_new_theft_reopens_a_dismissal_but_one_more_payment_does_not(robbed):
    command("label", THIEF, address(1), "normal")
    land_histories(robbed, DAY2, {1: [*scam(1), tx(77, 1, 5, 600 * 40)]})
    assert [decision(account) for account in (THIEF, address(1))] == ["allow", "allow"]
    scene, other = theft(), address(4321)
    calls = multicall(USDT, permit(other, CONTRACT), pull(other, OPERATOR, 9 * 10**9))
    scene.send(THIEF, CONTRACT, calls, logs=[moved(USDT, other, OPERATOR, 9 * 10**9)])
    land_theft(robbed, DAY2, scene, "again")
    assert decision(THIEF) == "review"
    assert {alert["address"]: alert["reopened"] for alert in rows_of("alerts")}[THIEF] == "new evidence"
    take_back(robbed, "again")
    assert decision(THIEF) == "allow"


@pytest.mark.slow
def test_an_address_dismissed_unseen_may_look_like_a_scam_but_may_not_steal(home):
    command("label", THIEF, address(1), "normal")
    land_histories(home, DAY1, {1: scam(1)})
    land_theft(home, DAY1)
    assert [decision(account) for account in (THIEF, address(1))] == ["review", "allow"]


@pytest.mark.slow
def test_the_queue_follows_a_label_a_list_and_an_import_at_once(home):
    land_histories(home, DAY1, {1: scam(1, cash_out=50)})
    land_histories(home, DAY1, {2: scam(2, cash_out=902)}, source="second")
    land_histories(
        home, DAY1, {50: [tx(50, 51, 0.5, 10**6)], 60: [tx(9, 60, 90, 0), tx(60, 61, 1, 99)]}, source="mules"
    )
    land(home, "darklist", DAY1, {"labels": pl.DataFrame({"address": [address(9)], "label": "phishing"})})
    load(home, DAY1)
    run_night(home, DAY1)
    before = assert_cards_agree_with_pages()
    assert before.keys() == set(map(address, (1, 2, 50, 60)))
    command("label", address(1), "phishing")
    assert assert_cards_agree_with_pages()[address(50)]["reasons"] != before[address(50)]["reasons"]
    command("label", address(1), "--undo")
    assert assert_cards_agree_with_pages() == before
    take_back(home, "darklist")
    take_back(home, "second")
    assert assert_cards_agree_with_pages().keys() == {address(1), address(50)}
    assert sorted(numbers(rows_of("alerts", "--show", "cleared"))) == [2, 60]
    assert len(rows_of("alerts", "--date", DAY1)) == 4
    asked = "SELECT count(*) AS open FROM {} WHERE standing = 'find' AND status <> 'cleared'".format
    assert [rows_of("sql", asked(view))[0]["open"] for view in ("alerts", f"alerts_on(DATE '{DAY1}')")] == [2, 4]
