"""Input too large for memory is read in parts. With tiny parts, small files must read as they do whole."""

import gzip
import random
from datetime import timedelta
from itertools import pairwise

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from phish_assets import parts
from phish_assets.engine.answers import assess_facts
from phish_assets.sources.files import read_paths, read_pieces
from phish_assets.sources.files.containers import inputs
from phish_assets.store.home import Home
from phish_assets.store.imports import land_import
from phish_assets.store.load import load
from phish_assets_tests.alerts.nights import MODEL
from phish_assets_tests.helpers import DAY1, address, all_tables, assert_same_tables, simulated_facts
from phish_assets_tests.sources.files import events
from phish_assets_tests.sources.files.exports import HISTORY, as_csv, etl, receipt, saved

ROWS = simulated_facts(accounts_per_day=1, backlog_days=30)["transactions"]
BAD_ROW = 333


def in_tiny_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 200)
    monkeypatch.setattr(inputs, "BLOCK_BYTES", 20_000)


def text(rows, **dialect):
    bad = pl.int_range(pl.len()) == BAD_ROW
    value = pl.when(bad).then(pl.lit("much")).otherwise(pl.col("value_wei").cast(pl.String))
    return rows.with_columns(value_wei=value).write_csv(**dialect).encode()


def parquet():
    pl.read_csv(text(ROWS), infer_schema=False).write_parquet("rows.parquet")
    return "rows.parquet"


FILES = {
    "csv": lambda: saved(text(ROWS), "rows.csv"),
    "title and crlf": lambda: saved(b"Export\r\n" + text(ROWS, line_terminator="\r\n", separator=";"), "rows.csv"),
    "cr, gzipped": lambda: saved(gzip.compress(text(ROWS, line_terminator="\r")), "rows.csv.gz"),
    "line ends in cells": lambda: saved(text(ROWS.with_columns(remark=pl.lit("a\n" * 40))), "rows.csv"),
    "repeats without a hash": lambda: saved(text(pl.concat([ROWS, ROWS]).drop("hash", "occurrence")), "rows.csv"),
    "a hash in two far rows": lambda: saved(
        text(pl.concat([ROWS, ROWS[:1].with_columns(value_wei=pl.col("value_wei") + 10**18)])), "rows.csv"
    ),
    "parquet": parquet,
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", FILES)
def test_parts_give_what_the_whole_gives(kind, monkeypatch, tmp_path):
    def outcome(name):
        reading, home = read_paths(path, skip_bad=True), Home(tmp_path / name)
        land_import(home, "export", DAY1, reading.copies, {})
        load(home, DAY1)
        tables = {name: rows.drop("batch", strict=False) for name, rows in all_tables(home).items()}
        accounts = [*reading.coverage["address"], address(1)]
        return (
            reading,
            tables,
            assess_facts(Home(tmp_path / "empty", unit_rows=parts.PART_ROWS), reading.facts, accounts, MODEL).scores,
        )

    path = FILES[kind]()
    whole, tables, scores = outcome("whole")
    in_tiny_parts(monkeypatch)
    parted, parted_tables, parted_scores = outcome("parted")
    assert whole.refused.height
    assert (parted.files, parted.messages) == (whole.files, whole.messages)
    assert_frame_equal(parted.transactions, whole.transactions, check_row_order=False)
    assert_same_tables(parted_tables, tables)
    assert_frame_equal(parted_scores, scores)


def test_a_file_that_breaks_off_far_down_gives_no_row(monkeypatch):
    in_tiny_parts(monkeypatch)
    saved(gzip.compress(ROWS.write_csv().encode())[:-30], "folder/broken.csv.gz")
    saved(ROWS[:3].write_csv().encode(), "folder/sound.csv")
    reading = read_paths("folder", skip_bad=True)
    assert reading.transactions.height == 3
    assert "broken.csv.gz cannot be read" in reading.messages[0]


def test_a_shuffled_dump_comes_in_pieces_of_whole_blocks_in_their_order(monkeypatch):
    def place(number):
        time = HISTORY[0]["block_time"] + timedelta(seconds=12 * (number // 4))
        return {"hash": f"0x{number:064x}", "block_number": 11_700_000 + number // 4, "block_time": time}

    numbers = random.Random(0).sample(range(200), 200)
    calls = [HISTORY[2] | place(number) | {"from_address": address(number)} for number in numbers]
    twins = [row | place(number) for row in events.TRANSFERS[:2] for number in numbers]
    saved(as_csv([etl(row) for row in calls]), "dump/transactions.csv")
    saved(as_csv([receipt(row) for row in calls]), "dump/receipts.csv")
    saved(as_csv([events.etl_log(row) for row in twins]), "dump/logs.csv")
    whole = read_paths("dump").facts
    in_tiny_parts(monkeypatch)
    pieces = list(given := read_pieces("dump"))
    blocks = [pl.concat(rows["block_number"] for rows in piece.values()) for piece in pieces]
    assert len(pieces) == len(given) > 5 and not given.messages
    assert all(earlier.max() < later.min() for earlier, later in pairwise(blocks))
    assert whole["token_transfers"]["occurrence"].sum() == 600 and whole["calls"]["failed"].count() == 200
    for kind in ("transactions", "calls", "token_transfers"):
        assert_frame_equal(pl.concat(piece[kind] for piece in pieces), whole[kind], check_row_order=False)
