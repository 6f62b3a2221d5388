"""What a kind of fact is, and the basic kinds: transactions, coverage, labels and names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import polars as pl

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

ZERO_ADDRESS = "0x" + "0" * 40
GENESIS = "genesis"  # the sender of the balances that block 0 allocated
EXPLORER = "explorer"  # the source name of crawled histories
ANALYST = "analyst"  # the source whose labels beat every other
WEI = pl.Decimal(38, 0)
TIME = pl.Datetime("us")  # always UTC


@dataclass(frozen=True, eq=False)
class Kind:
    """The declaration of a kind of fact. If it has a `group`, its copies are merged by `chain.merge`.

    A kind without one is a source's statement, such as a label: each is kept, and a view decides between them.
    """

    schema: pl.Schema
    description: str = ""  # of its asset
    shown: Sequence[str] = ()  # the columns of its preview
    required: Sequence[str] = ()  # a row that lacks one of these columns never lands
    faults: Mapping[str, pl.Expr] = field(default_factory=dict)  # nor does one that has one of these
    parties: Sequence[str] = ()  # the columns with the accounts that take part
    group: Sequence[str] = ()  # columns that all look-alikes share; the store replaces rows a group at a time
    key: Sequence[pl.Expr] = ()  # rows with the same key are copies of one fact; it is unknown if any part is null
    alike: Sequence[pl.Expr] = ()  # rows without a key pair one to one with those that agree in this and the group
    order: Sequence[pl.Expr] = ()  # look-alikes with a key pair in this order
    twins: Sequence[pl.Expr] = ()  # orders look-alikes without a key; if all null, `occurrence` does
    notation: Sequence[pl.Expr] = ()  # `twins` can only be compared between rows that agree in this
    priority: Sequence[pl.Expr] = ()  # each column comes from the first copy, in this order, that knows it
    picks: Mapping[str, pl.Expr] = field(default_factory=dict)  # aggregations for the columns that do not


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
        "kind": pl.String(),  # of phishing, as a finding names it; null if the source does not say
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


def conform(frame: Frame, schema: pl.Schema) -> Frame:
    """Exactly the schema's columns, in its types. What a source does not know is null."""
    present = frame.collect_schema()
    if present == schema:
        return frame
    if isinstance(frame, pl.DataFrame) and all(present.get(name) == dtype for name, dtype in schema.items()):
        return frame[schema.names()]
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


_UNHASHED, _CONTRACT = pl.col("hash").is_null(), pl.col("created_address")
_EXACT_WEI = pl.when("value_exact").then("value_wei").first(ignore_nulls=True)

BASIC_KINDS = {
    "transactions": Kind(
        TRANSACTIONS,
        "Payments of ETH, calls and contract creations: one row per transaction, the richest copy known by the date.",
        shown=["block_time", "kind", "value_wei", "from_address"],
        faults={
            "lack a time, a sender or an amount": pl.any_horizontal(
                pl.col("block_time", "from_address", "value_wei", "value_exact").is_null()
            ),
            "have neither a hash nor an occurrence number": _UNHASHED & pl.col("occurrence").is_null(),
        },
        parties=["from_address", "to_address", "created_address"],
        group=["from_address", "block_time"],
        key=[pl.col("hash")],
        alike=[pl.col("to_address"), rounded_value()],
        order=[pl.col("value_wei")],
        # Look-alike creations from separate imports are each the first of their file, yet name different contracts.
        twins=[_CONTRACT],
        notation=[_CONTRACT.is_null()],
        priority=[_UNHASHED, ~pl.col("value_exact"), pl.col("kind").is_null()],
        picks={
            "value_wei": _EXACT_WEI.fill_null(pl.col("value_wei").first()),
            "value_exact": pl.col("value_exact").any(),
            "occurrence": pl.when(_UNHASHED.all()).then(pl.col("number").first()),
        },
    ),
    "coverage": Kind(COVERAGE, required=["address", "complete"], parties=["address"]),
    "labels": Kind(
        LABELS,
        required=["address"],
        faults={"are neither phishing nor normal": ~pl.col("label").is_in(["phishing", "normal"])},
    ),
    "names": Kind(NAMES, required=["address"]),
}
