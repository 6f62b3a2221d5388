"""The shapes in which every source hands over what it learnt."""

from collections.abc import Sequence
from typing import TypeVar

import polars as pl

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

ZERO_ADDRESS = "0x" + "0" * 40
GENESIS = "genesis"  # the sender of the balances that block 0 allocated
EXPLORER = "explorer"  # the source name of crawled histories
ANALYST = "analyst"  # the source whose labels beat every other
WEI = pl.Decimal(38, 0)
TIME = pl.Datetime("us")  # always UTC

TRANSACTIONS = pl.Schema(
    {
        "hash": pl.String(),
        "block_number": pl.Int64(),
        "block_time": TIME,
        "from_address": pl.String(),
        "to_address": pl.String(),  # null on a contract creation
        "created_address": pl.String(),
        "value_wei": WEI,  # as sent, even if the transaction failed
        "value_exact": pl.Boolean(),  # false if the amount went through a float
        "fee_wei": WEI,
        "kind": pl.String(),  # transfer, call or create
        "failed": pl.Boolean(),
        "occurrence": pl.Int32(),  # see number_repeats
    }
)

# Whose own history a source delivered. Both ends of the span are inclusive.
COVERAGE = pl.Schema(
    {
        "address": pl.String(),
        "since": TIME,  # null: from the account's beginning
        "until": TIME,  # null: the source holds no row of this account
        "until_block": pl.Int64(),
        "complete": pl.Boolean(),  # false if the source cut the history short
    }
)

LABELS = pl.Schema(
    {
        "address": pl.String(),
        "label": pl.String(),  # phishing or normal; null takes back what this source said before
        "note": pl.String(),
        "stated_at": TIME,  # orders one source's statements within a crawl date
    }
)

# Exchanges, services and other accounts that a list knows by name.
NAMES = pl.Schema(
    {
        "address": pl.String(),
        "name": pl.String(),  # null takes back what this source said before
        "service": pl.Boolean(),  # run by a known business, so many strangers pay it for honest reasons
    }
)

SCHEMAS = {"transactions": TRANSACTIONS, "coverage": COVERAGE, "labels": LABELS, "names": NAMES}


def conform(frame: Frame, schema: pl.Schema) -> Frame:
    """Exactly the schema's columns, in its types. What a source does not know is null."""
    present = frame.collect_schema()
    missing = [pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in present]
    typed = frame.with_columns(missing).select(pl.col(name).cast(dtype) for name, dtype in schema.items())
    return typed if present else typed.clear()


def rounded_value() -> pl.Expr:
    """The amount to about six significant digits, so that exact wei and float ETH agree.

    Steps on a log scale, unlike decimal places, have no edge at the round amounts that people send.
    """
    return (pl.col("value_wei").cast(pl.Float64).log1p() * 1e6).round().cast(pl.Int64).alias("rounded_value")


def number_repeats(rows: pl.DataFrame, history: Sequence[str]) -> pl.DataFrame:
    """Set `occurrence`: 1, 2, ... for look-alike rows without a hash, since real transactions do repeat.

    `history` names the columns that tell one listing of one account from another, such as file and account.
    """
    if not rows["hash"].has_nulls():
        return rows.with_columns(occurrence=pl.lit(None, pl.Int32))
    unhashed = pl.col("hash").is_null()
    alike = [*history, "block_time", "from_address", "to_address", rounded_value(), unhashed]
    position = pl.int_range(1, pl.len() + 1, dtype=pl.Int32).over(alike, order_by=["value_wei", "failed", "fee_wei"])
    return rows.with_columns(occurrence=pl.when(unhashed).then(position))
