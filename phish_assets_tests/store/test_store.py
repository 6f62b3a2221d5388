import random
import tempfile
from dataclasses import replace
from datetime import timedelta
from itertools import permutations
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from phish_assets.chain.facts import ZERO_ADDRESS, number_repeats
from phish_assets.chain.merge import versions as merged_versions
from phish_assets.chain.token_facts import KINDS
from phish_assets.errors import PhishError
from phish_assets.store import records
from phish_assets.store.checks import repeated_keys
from phish_assets.store.histories import read_dataset
from phish_assets.store.home import Home
from phish_assets.store.landing import land, landed, scan_batches, withdraw
from phish_assets.store.load import load
from phish_assets.store.locks import locked
from phish_assets.store.snapshots import take_snapshot
from phish_assets.store.warehouse import query, user_query, writing
from phish_assets_tests.helpers import (
    DAY1,
    DAY2,
    DAY3,
    EPOCH,
    address,
    transactions,
    tx,
)

pytestmark = pytest.mark.usefixtures("quick_stores")
HASH = "0x" + "ab" * 32
EXACT = 1_234_567_890_123_456_789_012  # past int64, and past a double's digits


def land_rows(home, day, rows, source="file"):
    return land(home, source, day, {"transactions": number_repeats(transactions(rows), [])})


def land_labels(home, day, source, labels):
    rows = pl.DataFrame({"address": list(labels), "label": pl.Series(labels.values(), dtype=pl.String)})
    land(home, source, day, {"labels": rows})
    load(home, day)


def merge_copies(copies):
    return merged_versions(KINDS["transactions"], copies)


def versions(home):
    return query(home, "SELECT * NOT LIKE '%_tag' FROM transaction_versions ORDER BY ALL")


def test_each_date_sees_the_richest_copy_known_by_then(home):
    land_rows(home, DAY1, [tx(1, 2, EXACT / 1e18, 0, hash=None, value_exact=False, kind=None, failed=None)])
    land_rows(home, DAY3, [tx(1, 2, 0, 0, hash=HASH, value_wei=EXACT, fee_wei=21_000)])
    load(home, DAY3)
    columns = "SELECT hash, value_wei = $exact, fee_wei, failed, crawl_date FROM transactions_on($day)"
    assert query(home, columns, exact=EXACT, day=DAY2).rows() == [(None, False, None, None, DAY1)]
    assert query(home, columns, exact=EXACT, day=DAY3).rows() == [(HASH, True, 21_000, False, DAY1)]


def test_repeats_without_a_hash_pair_one_to_one_with_hashed_rows(home):
    land_rows(home, DAY1, [tx(1, 2, 1, 0, hash=None)] * 3)
    land_rows(home, DAY1, [tx(1, 2, 1, 0)] * 2)
    load(home, DAY1)
    assert query(home, "SELECT count(*), count(hash) FROM transactions").rows() == [(3, 2)]


@pytest.mark.slow
def test_any_order_of_loading_gives_the_same_tables(tmp_path):
    batches = [
        (DAY1, [tx(1, 2, 1, 0, hash=None, value_exact=False)] * 2 + [tx(3, 1, 2, 5, hash=None)]),
        (DAY2, [tx(1, 2, 1, 0, hash=HASH, failed=None)]),
        (DAY2, [tx(1, 2, 1, 0, hash=HASH, fee_wei=7), tx(4, 1, 1, 9)]),
    ]
    tables = []
    for number, order in enumerate(permutations(batches)):
        home = Home(tmp_path / str(number))
        for day, rows in [*order, order[0]]:
            land_rows(home, day, rows)
            load(home, day)
        tables.append(versions(home))
    assert tables[0].filter(pl.col("valid_until").is_null()).height == 4
    for table in tables[1:]:
        assert_frame_equal(table, tables[0])


@given(st.data())
def test_merging_recovers_the_true_transactions_and_ignores_later_dates(data):
    small = st.integers(1, 2)
    truth = transactions([tx(*row) for row in data.draw(st.lists(st.tuples(*[small] * 4), min_size=1, max_size=8))])
    copies = []
    for day, hashed in data.draw(st.lists(st.tuples(st.sampled_from([DAY1, DAY2]), st.booleans()), min_size=1)):
        copy = truth if hashed else truth.with_columns(hash=pl.lit(None, pl.String))
        copies.append(number_repeats(copy.sample(fraction=1, shuffle=True, seed=1), []).with_columns(crawl_date=day))
    copies = pl.concat(copies)
    merged = merge_copies(copies)
    facts = ["block_time", "from_address", "to_address", "value_wei"]
    current = merged.filter(pl.col("valid_until").is_null())
    assert_frame_equal(current.select(facts), truth.select(facts), check_row_order=False)
    early = merge_copies(copies.filter(crawl_date=DAY1)).drop("valid_until")
    assert_frame_equal(merged.filter(valid_from=DAY1).drop("valid_until"), early, check_row_order=False)


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([None, 1, 2, 3]), st.integers(0, 2)), max_size=9))
@settings(max_examples=15)
def test_loading_batch_by_batch_equals_merging_all_at_once(copies):
    """A hash links slots, as when a spreadsheet cut one copy's seconds, and a slot links rows without a hash."""
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        for batch in range(4):
            rows = [
                tx(1, 2, 5, second, hash=hash and f"0x{hash:064x}") for part, hash, second in copies if part == batch
            ]
            land_rows(home, DAY1, [*rows, tx(1, 3, 1, 9, hash=HASH)], source=f"file {batch}")
            load(home, DAY1)
        withdraw(home, landed(home)[0])
        load(home, DAY1)
        kept = pl.concat(pl.read_parquet(batch.path("transactions")) for batch in landed(home))
        whole = merge_copies(kept.with_columns(crawl_date=DAY1))
        assert_frame_equal(versions(home), whole, check_row_order=False, check_column_order=False)


def test_further_copies_of_hashed_rows_give_what_merging_all_at_once_gives(home):
    """Such rows are compared with the store's own, and the earlier files are read only for those that differ."""
    pick = random.Random(0).choice
    for number, day in enumerate([DAY2, DAY2, DAY3, DAY1, DAY3]):
        rows = [
            tx(1, 2, 5, n // 3, hash=f"0x{n:024x}{n:040x}", fee_wei=pick([None, 7, 7]), failed=pick([None, False]))
            for n in (pick(range(200)) for _ in range(100))
        ]
        land_rows(home, day, rows, source=f"file {number}")
        load(home, DAY3)
    whole = merge_copies(scan_batches(landed(home), "transactions").collect())
    assert_frame_equal(versions(home), whole, check_row_order=False, check_column_order=False)
    tags = "SELECT bool_and(hash_tag = tag(hash) AND created_address_tag = tag(NULL::VARCHAR)), max(hash_tag) > 0"
    assert query(home, f"{tags} FROM transaction_versions").row(0) == (True, True)


def test_no_mix_of_copies_repeats_a_key_or_stops_a_snapshot(home):
    """Each of many senders has a few random copies, which may contradict each other in every column."""
    pick = random.Random(0).choice
    for day in (DAY2, DAY1, DAY2, DAY3):
        rows = [
            tx(sender + pick([0, 0, 1]), to := pick([1, 2, None]), pick([0, 1, 1.0000001, 10**12]), pick([0, 1]))
            | {"hash": pick([None, f"0x{sender}a", f"0x{sender}b"]), "value_exact": pick([True, False])}
            | {"created_address": None if to else pick([None, address(3), address(4)])}
            for sender in list(range(5, 300)) * 2
        ]
        held = pl.DataFrame({"address": map(address, range(300)), "until": EPOCH + timedelta(1), "complete": True})
        land(home, "file", day, {"transactions": number_repeats(transactions(rows), []), "coverage": held})
        load(home, DAY3)
        snapshot = take_snapshot(home, DAY3)
    assert [repeated_keys(home, day, "transactions") for day in (DAY1, DAY2, DAY3)] == [0, 0, 0]
    assert snapshot.dataset().histories.equals(read_dataset(home, DAY3).histories)


def test_a_repeated_key_is_counted(home):
    land_rows(home, DAY1, [tx(1, 2, 5, 0), tx(1, 2, 5, 1, hash=None), tx(1, 2, 5, 2)])
    load(home, DAY1)
    assert repeated_keys(home, DAY1, "transactions") == 0
    with writing(home) as connection:
        connection.execute("INSERT INTO transaction_versions FROM transaction_versions ORDER BY block_time LIMIT 2")
    assert repeated_keys(home, DAY1, "transactions") == 2


def test_withdrawing_a_batch_leaves_the_store_as_if_it_had_never_come(home):
    land_rows(home, DAY2, [tx(1, 2, 1, 0, hash=HASH)])
    load(home, DAY2)
    before = versions(home)
    mistake = land_rows(home, DAY1, [tx(1, 2, 1, 0, hash=HASH, fee_wei=5), tx(7, 8, 1, 0)])
    load(home, DAY2)
    assert versions(home).height == 2
    withdraw(home, mistake)
    load(home, DAY2)
    assert_frame_equal(versions(home), before)


def test_a_lost_landing_file_is_named_and_no_row_is_dropped(home):
    batch = land_rows(home, DAY1, [tx(1, 2, 1, 0)])
    load(home, DAY1)
    batch.path("transactions").unlink()
    with pytest.raises(PhishError, match=r"transactions\.parquet was loaded but is gone"):
        load(home, DAY1)
    assert versions(home).height == 1


def test_facts_that_the_tables_would_reject_never_land(home):
    with pytest.raises(PhishError, match="1 rows of transactions lack a time"):
        land_rows(home, DAY1, [tx(1, 2, 1, 0), tx(1, 2, 1, 0, block_time=None)])
    assert landed(home) == []


def dismiss(home, day, *addresses):
    stated_at = pl.lit(day).cast(pl.Datetime)
    records.LABELS.append(
        home, pl.DataFrame({"address": addresses, "label": "normal"}).with_columns(stated_at=stated_at)
    )


def test_label_precedence_and_dates(home):
    one, two = address(1), address(2)
    land_labels(home, DAY1, "sample", {one: "normal", two: "normal", ZERO_ADDRESS: "normal"})
    land_labels(home, DAY2, "list", {one: "phishing", two: "phishing"})
    land_labels(home, DAY3, "list", {one: "phishing", two: None})
    dismiss(home, DAY3, one)

    def labels(day):
        return query(home, "SELECT label, source, crawl_date FROM labeled_accounts_on($d) ORDER BY address", d=day)

    assert labels(DAY1).rows() == [("normal", "sample", DAY1)] * 2
    assert labels(DAY2).rows() == [("phishing", "list", DAY2)] * 2
    assert labels(DAY3).rows() == [("normal", "analyst", DAY3), ("normal", "sample", DAY1)]


def test_each_list_keeps_its_source_and_no_name_hides_a_sanction(home):
    names = {"name": ["Mixer", "Sanctioned"], "service": [True, False], "source": [None, "ofac"]}
    land(home, "folder", DAY1, {"names": pl.DataFrame({"address": address(1), **names})})
    land(home, "ofac", DAY2, {"names": pl.DataFrame({"address": [address(1)]})})
    load(home, DAY2)
    assert query(home, "FROM known_accounts_on($day)", day=DAY1).rows() == [(address(1), "Mixer", False, True)]
    assert query(home, "FROM known_accounts").rows() == [(address(1), "Mixer", True, False)]


def test_an_analyst_who_agrees_takes_no_account_out_of_its_population(home):
    land(home, "file", DAY1, {"coverage": pl.DataFrame({"address": [address(1), address(2)], "complete": True})})
    land_labels(home, DAY1, "sample", {address(1): "normal"})
    dismiss(home, DAY2, address(1), address(2))
    assert read_dataset(home, DAY2).accounts["source"].to_list() == ["sample", "analyst"]


def test_a_history_is_only_what_lies_inside_the_span_held(home):
    rows = transactions([tx(2, 1, 1, -5), tx(2, 1, 2, 0), tx(1, 1, 3, 0), tx(2, 1, 4, 5)])
    coverage = pl.DataFrame({"address": address(1), "since": EPOCH, "until": EPOCH, "complete": True})
    land(home, "file", DAY1, {"transactions": rows, "coverage": coverage})
    load(home, DAY1)
    dataset = read_dataset(home, DAY1)
    assert dataset.accounts["address"].to_list() == [address(1)]
    assert dataset.histories.select("value", "sent", "received").rows() == [(2, False, True), (3, True, True)]
    assert len(read_dataset(home, DAY1, [address(2)])) == 0


@pytest.mark.parametrize(("second_starts", "complete"), [(10, True), (11, False)])
def test_a_gap_between_two_exports_is_not_a_whole_history(home, second_starts, complete):
    for first, last, whole in ((0, 10, False), (second_starts, 20, True)):
        span = {"since": EPOCH + timedelta(first), "until": EPOCH + timedelta(last), "complete": whole}
        land(home, "file", DAY1, {"coverage": pl.DataFrame({"address": address(1), **span})})
    load(home, DAY1)
    assert query(home, "SELECT complete FROM coverage").item() is complete


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM transaction_versions",
        "SELECT 1; DROP VIEW transactions",
        "COPY transactions TO 'out.csv'",
        "EXPLAIN ANALYZE DELETE FROM transaction_versions",
        "FROM read_text('home/locks/warehouse.holder')",
    ],
)
def test_a_typed_query_changes_nothing_and_reads_no_file(home, statement):
    land_rows(home, DAY1, [tx(1, 2, 1, 0)])
    load(home, DAY1)
    with pytest.raises(PhishError):
        user_query(home, statement)
    assert user_query(home, "SELECT count(*) FROM transactions").item() == 1


def test_a_held_lock_is_waited_for_then_named(home):
    home = replace(home, lock_timeout_seconds=0.1)
    with locked(home, "warehouse"), pytest.raises(PhishError, match=r"warehouse lock, held by process \d+"):
        query(home, "SELECT 1")


def test_creations_without_a_hash_are_told_apart_by_their_contracts(home):
    for contract in (8, 9, 8):
        land_rows(home, DAY1, [tx(1, None, 0, 0, hash=None, created_address=address(contract))])
    load(home, DAY1)
    assert query(home, "SELECT created_address FROM transactions ORDER BY 1").rows() == [(address(8),), (address(9),)]
