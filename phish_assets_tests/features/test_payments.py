"""What counts as a payment, what is known of the balance, and what cannot sway the bundled model."""

import numpy as np
import polars as pl
import pytest

from phish_assets.features.activity import can_be_flagged, has_enough_history
from phish_assets.features.behaviour import behaviour_features
from phish_assets.features.payments import payments
from phish_assets.models.package import BUNDLED, Model
from phish_assets.store.dataset import DAY, EFFECTS, Dataset
from phish_assets_tests.helpers import EPOCH, address, dataset, tx

ACCOUNTS = range(1, 61)
SPENDER = [tx(2, 1, 0.05, 0), *(tx(1, 10 + day, 1, day * DAY) for day in range(2, 9))]


def with_internal(plain, *moves):
    """The first account also gets these internal transfers, each (ETH to it, seconds after EPOCH)."""
    start = pl.Series([EPOCH]).dt.epoch("s").item()
    rows = [{"time": start + second, "received": eth > 0, "value": abs(eth)} for eth, second in moves]
    effects = pl.DataFrame([{"owner": 0, "kind": "internal", **row} for row in rows], EFFECTS)
    return Dataset(plain.accounts, plain.histories, effects)


def balance_features(histories):
    return behaviour_features(histories).select("sweep_share", "kept_share", "unseen_income_eth").row(0)


def random_rows(random):
    """Histories with typed and computed amounts, of which some spend more than they were seen to get."""
    rows = []
    for account in ACCOUNTS:
        seconds = np.cumsum(10 ** random.uniform(1, random.uniform(3, 7), random.integers(2, 30))).astype(int)
        peers, sends = random.integers(2, 40), random.uniform(0.05, 0.5)
        for second in seconds.tolist():
            eth = round(10 ** random.uniform(-1, 1), random.choice([1, 2, 8, 14]))
            parties = (account, 1000 + int(random.integers(peers)))
            rows.append(tx(*(parties if random.random() < sends else parties[::-1]), eth, second))
    return rows


@pytest.fixture(scope="module")
def model():
    return Model.load(BUNDLED)


def scores(model, histories):
    return model.estimator.predict(histories, np.arange(len(histories)))


@pytest.mark.parametrize(
    "extra", [tx(9, 1, 1e-18, 50), tx(9, 1, 0.0099, 50), tx(9, 1, 5, 50, failed=True), tx(1, 1, 5, 50)]
)
def test_dust_failures_and_self_transfers_never_make_a_history_long_enough(extra):
    real = [tx(sender, 1, 0.01, sender) for sender in range(2, 7)]
    for check, least in ((can_be_flagged, 3), (has_enough_history, 5)):
        assert check(dataset([1], real[:least])).tolist() == [True]
        assert check(dataset([1], real[: least - 1] + [extra] * 9)).tolist() == [False]


def test_an_account_that_sent_more_than_arrived_has_no_balance():
    plain = dataset([1], SPENDER)
    assert payments(plain)["balance"].is_null().all()
    assert balance_features(plain) == (None, None, pytest.approx(6.95))


def test_internal_transfers_make_the_balance_known_and_are_no_payments():
    funded = with_internal(dataset([1], SPENDER), (100, DAY), (-3.05, 20 * DAY))
    assert payments(funded)["balance"].to_list() == pytest.approx([0.05, *(100.05 - sent for sent in range(1, 8))])
    assert balance_features(funded) == pytest.approx((0, 90 / 100.05, 0), abs=1e-6)


def test_internal_transfers_that_explain_too_little_leave_the_balance_unknown():
    assert balance_features(with_internal(dataset([1], SPENDER), (2, DAY))) == (None, None, pytest.approx(4.95))


def test_dust_that_adds_up_is_income_that_was_seen():
    rows = [*(tx(2, 1, 0.005, second) for second in range(100)), tx(1, 3, 0.49, 200)]
    assert payments(dataset([1], rows))["balance"].to_list() == pytest.approx([0.01])


def test_a_contract_has_a_balance_only_with_its_internal_transfers():
    contract = dataset([1], [tx(9, None, 0, 0, created_address=address(1)), tx(2, 1, 4, 10)])
    assert balance_features(contract) == (None, None, 0)
    assert balance_features(with_internal(contract, (-3, 10))) == (None, 0.25, 0)


def test_a_history_that_was_cut_short_has_no_balance():
    whole = dataset([1], [tx(2, 1, 4, 0), tx(1, 3, 3.9, 10)])
    assert balance_features(whole) == pytest.approx((1, 0.025, 0))
    assert balance_features(Dataset(whole.accounts.with_columns(complete=False), whole.histories)) == (None, None, 0)


def test_spending_unseen_income_is_not_flagged(model):
    plain = dataset([1], SPENDER)
    assert scores(model, plain) < model.threshold
    assert scores(model, with_internal(plain, (100, DAY))) < model.threshold


@pytest.mark.parametrize("seed", range(3))
def test_under_a_hundredth_of_an_eth_in_any_form_changes_no_score(model, seed):
    random = np.random.default_rng(seed)
    rows, padding = random_rows(random), []
    for account in ACCOUNTS:
        for eth in random.dirichlet(np.ones(random.choice([1, 2, 8, 30]))) * 0.00999:
            parties = (account, 1000 + int(random.integers(80)))[:: random.choice([1, -1])]  # known or strangers
            padding.append(tx(*parties, round(eth, 12), int(random.choice([1, -1]) * 10 ** random.uniform(1, 8))))
    assert scores(model, dataset(ACCOUNTS, rows + padding)).tolist() == scores(model, dataset(ACCOUNTS, rows)).tolist()


@pytest.mark.parametrize("rounded", [pl.col("value").round_sig_figs(6), pl.col("value").round(6)])
def test_rounding_to_six_digits_hardly_moves_a_score(model, rounded):
    exact = dataset(ACCOUNTS, random_rows(np.random.default_rng(0)))
    moved = scores(model, Dataset(exact.accounts, exact.histories.with_columns(rounded))) - scores(model, exact)
    assert np.quantile(np.abs(moved), 0.9) < 0.001


def test_what_gathers_between_sends_and_who_only_passes_by():
    first = [tx(2, 1, 1, 0), tx(3, 1, 2.345, 3600), tx(1, 9, 3.345, 7200), tx(1, 2, 0.1, 7300)]
    second = [tx(4, 1, 5, DAY), tx(1, 9, 0.5, 2 * DAY)]
    features = behaviour_features(dataset([1], first + second)).row(0, named=True)
    expected = {
        "most_senders_between_sends": 2,
        "senders_between_sends": 1.5,
        "passed_on_share": 0.5,
        "send_after_send_share": 1 / 3,
        "passing_senders": 2,  # the first sender got something back
        "passing_round_share": 0.5,
        "passing_gap_hours": 23,
        "days_after_last_receipt": 1,
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected, abs=1e-5)
