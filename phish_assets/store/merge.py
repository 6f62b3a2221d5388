"""The old name of `chain.merge`."""

from collections.abc import Sequence

import polars as pl

from phish_assets.chain.merge import merge_rows


def merge_copies(copies: pl.DataFrame, within: Sequence[str] = ()) -> pl.DataFrame:
    return merge_rows("transactions", copies, within)
