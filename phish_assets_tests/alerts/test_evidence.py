import polars as pl
import pytest

from phish_assets.chain.facts import conform
from phish_assets.detectors.payment_scam import THEMES_BY_NAME
from phish_assets.features.behaviour import THEMES, behaviour_features
from phish_assets.features.profile import Profile
from phish_assets.pages.evidence import evidence, named_payments
from phish_assets.pages.links import Links
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.standings import load_standings
from phish_assets_tests.alerts.nights import DAY, MODEL
from phish_assets_tests.helpers import address, transactions, tx

HISTORY = [
    tx(20, 1, 0.123, 0),
    tx(21, 1, 3, 5 * DAY),
    tx(22, 1, 1.234567891, 5 * DAY + 60),
    tx(23, 1, 0.5, 5 * DAY + 120),
    tx(1, 30, 0.25, 6 * DAY),
    tx(21, 1, 1, 7 * DAY),
    tx(1, 31, 5.6, 8 * DAY),
    tx(24, 1, 0.7, 9 * DAY),
    tx(25, 1, 99, 10 * DAY, failed=True),
    tx(26, 1, "1e-9", 11 * DAY),
]
# By theme, the amounts of the payments that show it.
SHOWN = {
    "senders": [1.234567891, 0.7],
    "regulars": [1, 1.234567891],
    "burst": [3, 0.5],
    "roundness": [3, 1.234567891],
    "amounts": [3, pytest.approx(0.85, abs=0.151)],  # either of the two around the median
    "rhythm": [0.123, 0.7],
    "holding": [3, 0.25],
    "cash_out": [5.6, 0.25],
    "recipients": [5.6],
}


def dataset_of(rows):
    accounts = conform(pl.DataFrame({"address": [address(1)]}), ACCOUNTS)
    return Dataset.of(accounts, transactions(rows).with_columns(account=pl.lit(address(1))))


def shown(home, rows, theme):
    paid = named_payments(dataset_of(rows), load_standings(home))
    themes = pl.DataFrame({"address": [address(1)], "themes": [[theme]]})
    return [payment["eth"] for payment in evidence(paid, themes, Links(None))[address(1)]]


@pytest.mark.parametrize("theme", [theme for theme in THEMES if theme != "assets"])
def test_each_theme_has_its_evidence_and_its_measures(home, theme):
    assert shown(home, HISTORY, theme) == SHOWN[theme]
    assert THEMES_BY_NAME[theme].title
    assert (
        len(
            THEMES_BY_NAME[theme].against_usual(behaviour_features(dataset_of(HISTORY)).row(0, named=True), MODEL.usual)
        )
        == 2
    )


def test_amounts_are_described_by_the_shape_that_most_have():
    def said(rows):
        return THEMES_BY_NAME["roundness"].sentence(behaviour_features(dataset_of(rows)).row(0, named=True))

    assert said(HISTORY[1:4]) == "67% of payments received (74% by value) were round amounts"
    assert said([HISTORY[0], HISTORY[2]]).startswith("50% of payments received (91% by value) had over 8 decimals")


def test_a_reason_about_an_absence_still_shows_a_payment(home):
    assert shown(home, HISTORY[:4], "cash_out") == [3]


@pytest.mark.parametrize(
    ("senders", "standing"),
    [(91, "higher than 90% of normal accounts"), (50, "as is usual"), (9999, "higher than 99% of normal accounts")],
)
def test_a_value_is_placed_among_normal_accounts(senders, standing):
    usual = Profile({"distinct_senders": [float(n) for n in range(101)]})
    (one,) = THEMES_BY_NAME["senders"].against_usual({"distinct_senders": senders, "one_time_sender_share": 1.0}, usual)
    assert (one.usual, one.usual_range, one.standing) == ("50", "10 to 90", standing)
