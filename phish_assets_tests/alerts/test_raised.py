"""After a label, the queue judges only a part again. It must say what judging everything says."""

import random
from itertools import pairwise

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from phish_assets.alerts.labels import STATEMENTS, state_labels
from phish_assets.alerts.raised import raised_now
from phish_assets.clock import today
from phish_assets.engine.answers import assess_store
from phish_assets.frames import among
from phish_assets.investigation.decisions import with_links
from phish_assets.store.landing import land
from phish_assets.store.load import load
from phish_assets_tests.alerts.nights import LAUNDERER, MODEL, land_histories, run_night, scam, user
from phish_assets_tests.engine.worlds import CAST, random_world
from phish_assets_tests.helpers import address, tx


def judged_whole(home, addresses):
    findings = with_links(assess_store(home, today(), addresses.to_list(), MODEL), home).findings
    return findings.filter(among("address", addresses))


def assert_labels_are_followed(home, labels):
    """Return how many of the labels changed a finding."""
    seen = [raised_now(home).findings.sort("address", "kind")]
    for account, label in labels:
        state_labels(home, pl.DataFrame([(account, label, None, None)], STATEMENTS, orient="row"), "us", confirmed=True)
        raised = raised_now(home)
        seen.append(raised.findings.sort("address", "kind"))
        assert_frame_equal(seen[-1], judged_whole(home, raised.alerts["address"]))
        is_flagged = raised.alerts["status"] != "cleared"
        assert set(raised.alerts["address"].filter(is_flagged)) == set(seen[-1]["address"])
    return sum(not before.equals(after) for before, after in pairwise(seen))


def test_a_label_reaches_the_links_of_those_who_share_a_cash_out(home):
    """Scam 5 pays least, so no link names it until it is confirmed."""
    mule = [tx(700, 20, 30, 0), tx(20, LAUNDERER, 29, 9_000)]
    land_histories(home, today(), {n: scam(n, victims=44 - 4 * n) for n in range(1, 6)} | {20: mule, 10: user(10)})
    run_night(home, today())
    labels = [(5, "phishing"), (1, "normal"), (LAUNDERER, "normal"), (LAUNDERER, None), (20, "phishing"), (1, None)]
    assert assert_labels_are_followed(home, [(address(n), label) for n, label in labels]) == len(labels)


@pytest.mark.slow
def test_any_labels_give_the_findings_of_a_whole_judgement(home):
    land(home, "world", today(), random_world(2))
    load(home, today())
    run_night(home, today())
    pick, findings = random.Random(2).choice, raised_now(home).findings
    parties = sorted({*CAST, *findings["address"], *findings["victims"].explode().drop_nulls()})
    assert assert_labels_are_followed(home, [(pick(parties), pick(["phishing", "normal", None])) for _ in range(25)])
