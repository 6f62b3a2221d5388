"""Copies of one hash that disagree."""

import re
from datetime import timedelta
from pathlib import Path

import duckdb
import polars as pl
import pytest
from typer.testing import CliRunner

from phish_assets.cli import app
from phish_assets.errors import PhishError
from phish_assets.store import warehouse
from phish_assets.store.conflicts import refuse_conflicts, without_conflicts
from phish_assets.store.landing import land, landed, withdraw
from phish_assets.store.load import load
from phish_assets.store.warehouse import query
from phish_assets_tests.helpers import DAY1, DAY2, EPOCH, address, transactions, tx

HASH, WEI = "0x" + "ab" * 32, 2_039_544_102_972_884_610
TRUE = tx(1, 2, 0, 44, hash=HASH, value_wei=WEI)
ROUNDED = {"value_exact": False}


def import_true(home):
    return land(home, "first", DAY1, {"transactions": transactions([TRUE])})


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"from_address": address(3)}, f"the sender {address(3)} in second, but the sender {address(1)} in first"),
        ({"to_address": address(3)}, f"the receiver {address(3)} in second"),
        ({"block_time": EPOCH + timedelta(seconds=45)}, "the time 2020-01-01 00:00:45 in second"),
        ({"block_time": EPOCH + timedelta(hours=2)}, "the time 2020-01-01 02:00:00 in second"),
        ({"value_wei": 5}, f"wei 5 in second, but the amount in wei {WEI} in first"),
        ({"value_wei": WEI + 10**9}, "the amount"),
        ({"value_wei": 0, **ROUNDED}, "the amount"),
        ({"value_wei": 206 * 10**16, **ROUNDED}, "the amount"),
    ],
)
def test_a_disagreeing_copy_is_refused_with_its_hash_and_both_sources(home, change, said):
    batch = import_true(home)
    with pytest.raises(PhishError, match=f"{HASH} has .*{said}") as refusal:
        refuse_conflicts(home, "second", {"transactions": transactions([tx(5, 6, 1, 0), TRUE | change])})
    assert batch.id in str(refusal.value)


def test_rounding_is_no_conflict(home):
    changes = [
        {"block_time": EPOCH},
        {"to_address": None},
        {"value_wei": int(float(WEI))},
        {"value_wei": 2_039_540_000_000_000_000},
        {"value_wei": 204 * 10**16, **ROUNDED},
    ]
    copies = transactions([TRUE, *(TRUE | change for change in changes)])
    assert without_conflicts(home, {"transactions": copies})[0]["transactions"].equals(copies)


def test_copies_within_one_import_are_checked(home):
    with pytest.raises(PhishError, match=f"{HASH} has the amount .* in folder, but .* in another row of folder"):
        refuse_conflicts(home, "folder", {"transactions": transactions([TRUE, TRUE | {"value_wei": 5}])})


def test_a_crawl_sets_the_row_aside_until_the_other_copy_is_withdrawn(home):
    batch = import_true(home)
    load(home, DAY1)
    rows = transactions([tx(5, 6, 1, 0), TRUE | {"value_wei": 5}])
    kept, set_aside = without_conflicts(home, {"transactions": rows, "calls": rows.select("hash")})
    assert kept["transactions"].equals(rows[:1]) and kept["calls"].height == 1
    assert set_aside["hash"].to_list() == [HASH] and "in explorer, but" in set_aside["problem"].item()
    withdraw(home, batch)
    assert without_conflicts(home, {"transactions": rows})[1].is_empty()


def test_a_conflict_that_slips_in_leaves_one_row(home):
    import_true(home)
    load(home, DAY1)
    land(home, "second", DAY2, {"transactions": transactions([TRUE | {"from_address": address(3)}])})
    load(home, DAY2)
    assert query(home, "SELECT hash FROM transactions").item() == HASH


def test_an_old_store_that_loaded_a_conflict_keeps_the_first_copy(home):
    copies = {"first": TRUE, "second": TRUE | {"from_address": address(0)}}
    batches = [land(home, source, DAY1, {"transactions": transactions([row])}) for source, row in copies.items()]
    with duckdb.connect(home.warehouse) as connection:  # as release 0.1.0 loaded them
        for script in list(warehouse.migrations().values())[:4]:
            connection.execute(script.read_text())
        connection.execute("CREATE TABLE format_version AS SELECT 4 AS version")
        for batch in batches:
            rows = pl.read_parquet(batch.path("transactions")).with_columns(crawl_date=DAY1, valid_from=DAY1)
            connection.register("rows", rows).execute("INSERT INTO transaction_versions BY NAME FROM rows")
            connection.execute("INSERT INTO loaded_facts VALUES (?, 'transactions')", [batch.id])
        assert connection.sql("SELECT count(*) FROM transaction_versions").fetchall() == [(2,)]
    assert query(home, "SELECT from_address FROM transactions").item() == address(1)
    withdraw(home, next(batch for batch in landed(home) if batch.source == "first"))
    load(home, DAY1)
    assert query(home, "SELECT from_address FROM transactions").item() == address(0)


@pytest.mark.parametrize("change", [{"value_wei": 5}, {"from_address": address(2), "to_address": address(3)}])
def test_the_command_refuses_the_second_import_and_stores_nothing(home, change):
    for folder, row in (("first", TRUE), ("second", TRUE | change)):
        Path(folder).mkdir()
        transactions([row]).write_csv(f"{folder}/{address(2)}.csv")
    assert CliRunner().invoke(app, ["import", "first"]).exit_code == 0
    refusal = CliRunner().invoke(app, ["import", "second"]).exception
    assert isinstance(refusal, PhishError) and re.search(f"{HASH} has .* in second, but .* in first", str(refusal))
    assert len(landed(home)) == 1 and query(home, "SELECT value_wei FROM transactions").item() == WEI


@pytest.mark.parametrize("command", [["score", "--transactions"], ["scan"], ["trace", address(2), "--transactions"]])
def test_files_that_disagree_give_no_result_either(command):
    for folder, row in (("both/first", TRUE), ("both/second", TRUE | {"value_wei": 5})):
        Path(folder).mkdir(parents=True)
        transactions([row]).write_csv(f"{folder}/{address(2)}.csv")
    refusal = CliRunner().invoke(app, [*command, "both"]).exception
    assert isinstance(refusal, PhishError) and f"{HASH} has the amount in wei {WEI} in one row, but" in str(refusal)
