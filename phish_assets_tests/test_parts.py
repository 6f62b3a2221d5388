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
