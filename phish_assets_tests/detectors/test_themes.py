import pytest

import phish_assets
from phish_assets.detectors.payment_scam import THEMES_BY_NAME
from phish_assets.features.behaviour import behaviour_features
from phish_assets.wording import exact_eth, percent
from phish_assets_tests.helpers import address, dataset, transactions, tx

DAY = 86_400


def said(rows, theme):
    return THEMES_BY_NAME[theme].sentence(behaviour_features(dataset([1], rows)).row(0, named=True))


def test_unseen_income_makes_no_claim_about_the_balance():
    sends = [tx(1, 30 + n, 2, (n + 1) * DAY) for n in range(7)]
    assert said([tx(20, 1, 14, 0), *sends], "cash_out").startswith("1 of 7 sends took over 90% of the balance")
    for theme in ("cash_out", "holding"):
        sentence = said([tx(20, 1, 1, 0), *sends], theme)
        assert sentence.endswith("it sent 13 ETH more than was seen to arrive, so some of its income is unseen")
        assert "balance" not in sentence and "unspent" not in sentence


def test_rounding_never_says_all_of_what_is_not_all():
    rows = [tx(100 + n, 1, 1, n) for n in range(300)] + [tx(99, 1, "0.250000001234", 400)]
    rows[0] = tx(98, 1, "0.123456", 0)
    assert said(rows, "roundness") == "over 99% of payments received (over 99% by value) were round amounts"
    assert [percent(share) for share in (0, 0.001, 0.5, 1)] == ["0%", "under 1%", "50%", "100%"]
    assert exact_eth(0.250000001234) == "0.250000001234 ETH"


@pytest.mark.parametrize("nothing", [{"eth": "1e-18"}, {"eth": "0.009"}, {"eth": 5, "failed": True}])
def test_dust_and_failed_payments_are_no_history(nothing):
    rows = [tx(20, 1, 1, 0), tx(21, 1, 2, 60), *(tx(40 + n, 1, second=99 + n, **nothing) for n in range(9))]
    (row,) = phish_assets.score(transactions(rows), address(1)).to_dicts()
    assert (row["verdict"], row["reasons"][-8:]) == ("too_little_history", "it has 2")
