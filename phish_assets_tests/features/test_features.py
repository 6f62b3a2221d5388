"""Expected values are worked out by hand."""

import pytest

from phish_assets.features.behaviour import behaviour_features
from phish_assets.features.papers import ATGRAPH_FEATURES, account_features, atgraph_features, t2a2vec_features
from phish_assets.store.warehouse import query
from phish_assets_tests.helpers import address, dataset, tx

HOUR, DAY = 3600, 86_400


def features(rows):
    return account_features(dataset([1], rows)).row(0, named=True)


def includes(row, **expected):
    return {name: row[name] for name in expected} == pytest.approx(expected)


def test_all_of_t2a2vecs_features():
    fee = {"fee_wei": 10**15}
    rows = [
        tx(2, 1, 4, 0, **fee),
        tx(3, 1, 1, 10, **fee),
        tx(2, 1, 1, 40, **fee),
        tx(1, 4, 2, 50, **fee),
        tx(1, 4, 3, 100, **fee),
    ]
    assert t2a2vec_features(dataset([1], rows)).row(0, named=True) == pytest.approx(
        {"NTS": 2, "max_VS": 3, "min_VS": 2, "TVS": 5, "AVS": 2.5, "avg_TIS": 50}
        | {"NTR": 3, "max_VR": 4, "min_VR": 1, "TVR": 6, "AVR": 2, "avg_TIR": 20}
        | {"TETF": 0.005, "AETF": 0.001, "TDFL": 100, "TEB": 1, "UAS": 1, "UAR": 2}
    )
    assert atgraph_features(dataset([1], rows)).row(0) == (3, 2, 6, 5, 2, 2.5, 1, 2, 4, 3, 100, 1, 25)


def test_a_self_transfer_is_sent_and_received_but_one_transaction():
    row = features([tx(2, 1, 5, 0), tx(1, 1, 2, 30)])
    assert includes(row, in_degree=2, out_degree=1, in_value=7, out_value=2, balance=5, mean_gap=30, senders=2)


def test_a_failed_transaction_is_activity_that_moves_nothing():
    row = features([tx(2, 1, 4, 0), tx(3, 1, 100, 60, failed=True)])
    assert includes(row, in_degree=2, in_value=4, in_max_value=4, in_mean_value=2, lifetime=60, senders=2)


def test_a_creation_is_sent_by_its_author_and_received_by_the_contract():
    both = account_features(dataset([1, 9], [tx(1, None, 3, 0, created_address=address(9))]))
    assert both.select("out_degree", "in_degree", "balance").rows() == [(1, 0, -3), (0, 1, 3)]


def test_one_transaction_and_none_sent():
    row = features([tx(2, 1, 4, 7)])
    assert includes(row, lifetime=0, mean_gap=0, in_mean_gap=0, in_min_value=4, out_degree=0, out_min_value=0)
    assert row["total_fee"] is None


def test_an_account_without_transactions_has_zeros_and_shifts_no_other():
    table = account_features(dataset([5, 1, 6], [tx(2, 1, 4, 7)]))
    assert table["in_value"].to_list() == [0, 4, 0]
    assert behaviour_features(dataset([5], []))["receipts"].to_list() == [0]


def test_the_views_name_the_same_features_as_the_models(home):
    assert query(home, "FROM atgraph_features").columns[2:] == ATGRAPH_FEATURES
    assert query(home, "FROM t2a2vec_features").columns[2:] == t2a2vec_features(dataset([1], [])).columns


SCAM = [
    tx(2, 1, 1, 0),
    tx(3, 1, 0.5, 600),
    tx(4, 1, 0.123456789, 2 * HOUR),
    tx(1, 9, 1.6, 2.5 * HOUR),
    tx(2, 1, 1, 10 * DAY),
]


def test_behaviour_of_a_small_scam():
    assert includes(
        behaviour_features(dataset([1], SCAM)).row(0, named=True),
        distinct_senders=3,
        one_time_senders=2,
        new_senders_in_an_hour=2,
        new_senders_in_a_day=3,
        regular_sender_share=1 / 3 // 1e-6 * 1e-6,
        longest_sender_days=10,
        round_share=0.75,
        mean_digits=(1 + 1 + 6 + 1) / 4,
        repeated_amount_share=0.5,
        first_receipt_hours_held=2.5,
        shortest_hours_held=0.5,
        never_followed=round(1 / 2.623456789, 6),
        sweep_share=1,
        senders_before_first_send=3,
    )


def test_behaviour_ignores_what_only_some_collectors_keep_and_what_anyone_can_send():
    noise = [tx(1, 7, 0, -DAY, kind="call"), tx(8, 1, 50, 5, failed=True), tx(1, 1, 1, 9), tx(6, 1, 1e-9, 99 * DAY)]
    bare = [row | {"kind": None, "failed": None} for row in SCAM]
    assert behaviour_features(dataset([1], SCAM + noise)).equals(behaviour_features(dataset([1], bare)))
