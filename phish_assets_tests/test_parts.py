import random

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phish_assets import parts


@given(st.lists(st.lists(st.integers(0, 30), max_size=150), max_size=5))
def test_parts_lose_nothing_keep_their_order_and_split_no_key(batches):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(parts, "PART_ROWS", 40)
        rows, added = pl.DataFrame(schema={"key": pl.String}), []
        for numbers in batches:
            added += (keys := [f"{number:040}" for number in numbers])
            rows = parts.stacked(rows, pl.DataFrame({"key": keys}, rows.schema))
        assert rows["key"].to_list() == added
        split = list(parts.in_parts(rows.with_row_index(), pl.col("key"), 25))
        assert sorted(row for part in split for row in part.rows()) == list(enumerate(added))
        assert sum(part["key"].n_unique() for part in split) == len(set(added))
        assert all(part["index"].is_sorted() for part in split)
        assert all(part.height < 25 + part["key"].unique_counts().max() for part in split)


@pytest.mark.parametrize(("size", "share"), [(0, 0.5), (30, 0.05), (400, 0.05), (400, 0.5)])
def test_each_part_gets_its_own_rows_in_order_however_they_are_strewn(size, share):
    draw = random.Random(size).random
    parts_of_rows = [{part for part in range(21) if draw() < share} for _ in range(size)]
    rows = pl.DataFrame({"text": [f"{row:040}" for row in range(len(parts_of_rows))]}, {"text": pl.String})
    pairs = [(row, part) for row, own in enumerate(parts_of_rows) for part in own] * 2
    places = pl.DataFrame(pairs[::-1], {"row": pl.UInt32, "part": pl.UInt32}, orient="row")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(parts, "PART_ROWS", 200)
        found = [part["text"].to_list() for part in parts.partitioned(rows, places, range(22))]
        kept = parts.filtered(rows, pl.Series([0 in own for own in parts_of_rows], dtype=pl.Boolean))
    assert found == [[f"{row:040}" for row, own in enumerate(parts_of_rows) if part in own] for part in range(22)]
    assert kept["text"].to_list() == found[0]
