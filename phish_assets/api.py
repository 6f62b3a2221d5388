"""The Python interface."""

from collections.abc import Sequence
from typing import Unpack

import polars as pl

from phish_assets.detectors.scoring import chosen_model, score_reading
from phish_assets.settings import configured_home
from phish_assets.sources.files import Options, parse_address, read_frame


def score(
    transactions: pl.DataFrame,
    accounts: Sequence[str] | str | None = None,
    model: str = "champion",
    **options: Unpack[Options],
) -> pl.DataFrame:
    """Score accounts from their transactions, as `phish score --transactions` does.

    `transactions` may have the columns of any format that `phish import` reads. Its `account` column says whose
    history a row belongs to; without one, name the `accounts`. Returns a row per account. The store is not
    opened, so `known_label` comes from the frame alone. Bad input raises `PhishError`.
    """
    addresses = (
        None if accounts is None else [*map(parse_address, [accounts] if isinstance(accounts, str) else accounts)]
    )
    reading = read_frame(transactions, accounts=addresses, **options)
    return score_reading(reading, addresses, chosen_model(configured_home(), model))
