"""What the analyst is told must be true, also where a shorter version would be easier to give."""

import polars as pl
import pytest

from phish_assets.alerts.queue import Queue
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.pages import wording
from phish_assets.pages.evidence import evidence, name_remarks, named_payments
from phish_assets.pages.links import Links
from phish_assets.pages.rendering import render
from phish_assets.pages.report import write_report
from phish_assets.store.landing import land
from phish_assets.store.standings import load_standings
from phish_assets_tests.alerts.nights import (
    DAY,
    command,
    flag,
    land_histories,
    land_list,
    land_names,
    numbers,
    rows_of,
    run_night,
    scam,
)
from phish_assets_tests.helpers import DAY1, DAY2, address, dataset, tx


@pytest.mark.slow
def test_a_cleared_alert_has_the_figures_of_the_night_that_cleared_it(home):
    land_histories(home, DAY1, {1: scam(1)})
    run_night(home, DAY1)
    # Twelve regular customers follow, for three years.
    months = [(month, customer) for month in range(1, 37) for customer in range(12)]
    custom = [tx(700 + who, 1, 0.25, (30 * month + who) * DAY) for month, who in months]
    wages = [tx(1, 800, 2.9, (30 * month + 20) * DAY) for month in range(1, 37)]
    land_histories(home, DAY2, {1: [*scam(1), *custom, *wages]})
    run_night(home, DAY2)
    (cleared,) = rows_of("alerts", "--show", "cleared")
    assert (cleared["address"], cleared["eth_received"], cleared["senders"]) == (address(1), 85 + 36 * 12 * 0.25, 52)


def test_an_alert_that_a_list_takes_off_the_queue_is_among_the_changes(home):
    flag(home, DAY1, {1: 0.9, 2: 0.9, 3: 0.9, 4: 0.9})
    land_list(home, DAY2, "darklist", "phishing", 1, 3)
    land_names(home, DAY2, {2: "Big Exchange"}, service=True)
    flag(home, DAY2, {1: 0.9, 2: 0.9, 3: 0.1, 4: 0.9})
    changes = [row["change"] for row in rows_of("alerts", "--show", "changed")]
    assert changes == ["now on a phishing list", "now a known service"]
    assert numbers(rows_of("alerts", "--show", "cleared")) == [3]
    page = write_report(home, Queue.of(home, DAY2), ReviewSettings()).read_text()
    assert "Now on a phishing list" in page[page.index('id="changes"') : page.index('id="apart"')]


def test_lists_and_sanctions_are_told_without_a_history_and_under_another_name(home):
    land(home, "ofac", DAY1, {"names": pl.DataFrame({"address": [address(1)], "name": "Sanctioned", "service": False})})
    land_names(home, DAY2, {1: "Some Mixer"})
    land_list(home, DAY2, "darklist", "phishing", 2)
    assert "On a list of sanctions; named Some Mixer." in command("explain", address(1)).stdout
    assert 'Listed as phishing in "darklist".' in command("explain", address(2)).stdout
    assert "Decision: block" in command("explain", address(2)).stdout


@pytest.mark.parametrize(
    ("score", "verdict", "told"),
    [
        (0.9, "phishing", ("bad", "flagged")),
        (0.85, "not_flagged", ("warn", "just under the threshold")),
        (0.1, "not_flagged", ("plain", "not flagged")),
    ],
)
def test_no_score_gets_a_green_badge(score, verdict, told):
    assert wording.verdict({"score": score, "verdict": verdict}, threshold=0.856) == told


def test_a_score_is_not_rounded_onto_its_threshold():
    assert (wording.score(0.85581, 0.85584), wording.score(0.85584, 0.85581)) == ("0.85581", "0.85584")
    assert [wording.score(score, 0.85584) for score in (0.2, 0.9996, 1)] == ["0.200", ">0.999", "1.000"]


def test_evidence_keeps_the_decimals_that_it_is_cited_for(home):
    paid = named_payments(dataset([1], [tx(2, 1, "0.25000000001", 0), tx(3, 1, 0.1, 9)]), load_standings(home))
    shown = evidence(paid, pl.DataFrame({"address": [address(1)], "themes": [["roundness"]]}), Links(None))
    round_one, computed = render("cell.txt", kind="evidence", items=shown[address(1)], coin="ETH").split(" | ")
    assert "0.1 ETH" in round_one
    assert "0.25000000001 ETH" in computed
    assert "over 8 decimals" in computed


def test_the_cash_out_names_the_largest_recipient_and_every_mixer(home):
    land_names(home, DAY1, {20: "Uniswap", 21: "Tornado.Cash: Router", 22: "Binance"})
    sends = [tx(1, 30, 50, 1), tx(1, 20, 12, 2), tx(1, 21, 10, 3), tx(1, 22, 1, 4)]
    assert name_remarks(named_payments(dataset([1], sends), load_standings(home)), "ETH")[address(1)] == [
        f"50 ETH went to {address(30)}, its largest recipient",
        "10 ETH went to Tornado.Cash: Router, a mixer",
        "13 ETH went to Uniswap and 1 other named account",
    ]


def test_an_earlier_night_gets_a_page_of_its_own_that_names_it(reviewed):
    command("explain", address(1))
    assert f"as the night of {DAY1} saw it" in command("explain", address(1), "--date", DAY1).stdout
    now, then = (reviewed.reports / f"account-{address(1)}{night}.html" for night in ("", f"-{DAY1}"))
    assert f"As the night of {DAY1} saw it" in then.read_text()
    assert "As the night" not in now.read_text()
