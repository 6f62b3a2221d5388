"""Verdicts on made-up scores."""

import numpy as np
import polars as pl
import pytest

from phish_assets.training.audits import AUDIT_COLUMNS
from phish_assets.training.contest import Entrant, audit_blockers, contest
from phish_assets.training.splits import held_out
from phish_assets_tests.helpers import simulated_dataset


def audits(ours=0.2, theirs=0.2, **failed):
    unseen = {"audit": "unseen_population", "population": "sales", "accounts": 400, "passed": False, "finding": "Many."}
    rows = [unseen | {"model": "behaviour", "value": ours}, unseen | {"model": "blend", "value": theirs}]
    rows += [{"audit": audit, "passed": False, "finding": finding} for audit, finding in failed.items()]
    return pl.DataFrame(rows, AUDIT_COLUMNS)


def verdict(data, candidate, champion):
    """Each is its signal and threshold. Normal accounts score as standard noise, so 2.33 flags 1% of them."""
    phishing, random = data.is_phishing[held_out(data).test], np.random.default_rng(0)
    noise = random.normal(size=len(phishing))
    entrants = [
        Entrant(name, name, threshold, noise + signal * phishing)
        for name, (signal, threshold) in {"behaviour": candidate, "blend": champion}.items()
    ]
    return contest(data, audits(), *entrants, budget=0.01)


@pytest.fixture(scope="module")
def data():
    return simulated_dataset(accounts_per_day=40)


@pytest.mark.parametrize(
    ("candidate", "champion", "expected", "why"),
    [
        ((3, 2.33), (2, 2.33), "promoted", "is clear, and"),
        ((2, 2.33), (2, 2.33), "beaten", "is no clear gain"),
        ((3, 4.5), (2, 2.33), "beaten", "is clear, but at its threshold"),
        ((3, 2.33), (2, 0), "promoted", "is clear, and"),  # the champion's recall comes of flagging half of all
    ],
)
def test_promotion_needs_a_clear_gain_and_no_loss_of_recall(data, candidate, champion, expected, why):
    found = verdict(data, candidate, champion)
    assert found.verdict == expected and why in found.why


def test_a_contest_needs_enough_accounts():
    found = verdict(simulated_dataset(), (3, 2.33), (1, 2.33))
    assert found.verdict == "held back" and "needs 100 held-out accounts" in found.why


def test_warnings_bar_nothing_unless_the_candidate_is_worse_than_the_champions_recipe():
    def blockers(*shares, **failed):
        return audit_blockers(audits(*shares, **failed), "behaviour", "blend")

    assert blockers(0.23, 0.2, date_alone="The date tells.") == []  # the standard error is 0.02
    assert blockers(0.25, 0.2) == ["Many. The champion's recipe flags 20.0%."]
    assert blockers(source_alone="The source tells.") == ["The source tells."]
