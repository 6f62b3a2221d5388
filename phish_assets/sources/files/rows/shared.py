"""What the typed rows of every kind share: where they stand in a file and in the chain, and why one is refused."""

from collections.abc import Mapping
from datetime import UTC, timedelta

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import GENESIS, TIME
from phish_assets.clock import now
from phish_assets.sources.files.rows.cells import Parsed

_CLOCK_ERROR = timedelta(hours=1)
_TYPES: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(["account", "hash", "sender", "receiver", "created", "refunded", "kind", "unit"], pl.String),
    **dict.fromkeys(["input", "selector", "function", "method", "trace_error", "trace_type", "call_type"], pl.String),
    **dict.fromkeys(["token_name", "symbol", "standard", "quantity", "whole_units", "token_id"], pl.String),
    **dict.fromkeys(["block", "time", "chain", "nonce", "log_index", "decimals"], pl.Int64),
    **dict.fromkeys(["gas_used", "gas_price", "paid_gas_price", "blob_gas_used", "blob_gas_price"], pl.Int64),
    **dict.fromkeys(["fee_wei", "fee_eth"], pl.Int128),
    **dict.fromkeys(["failed", "succeeded", "transaction_succeeded", "reverted", "exact", "removed"], pl.Boolean),
}
PLACE = ("file", "line", "blank", "cause", "hash", "block_number", "block_time")
PARTIES = ("account", "unit", "from_address", "to_address")


def placed(parsed: Parsed, chain: Chain, required: Mapping[str, pl.Expr | None]) -> pl.LazyFrame:
    """Return the rows with the columns of PLACE and PARTIES, and with every field that the file lacks as null.

    A row needs a value in each `required` field, or only where that field's condition holds. A row that is `blank`
    holds no fact, though it may name an account whose history is empty.
    """
    headings, present = parsed.layout.headings, parsed.rows.columns
    causes: list[pl.Expr] = [
        pl.when(pl.col(name).is_null(), True if where is None else where).then(
            pl.lit(f"{headings[name]} has no value.")
        )
        for name, where in {**required, "time": None}.items()
        if name in headings
    ]
    block_time = (pl.col("time") * 1_000_000).cast(TIME)
    if "time" in headings:
        is_future = pl.col("time") > (now() + _CLOCK_ERROR).replace(tzinfo=UTC).timestamp()
        when = pl.when(is_future).then(block_time).dt.strftime("%F %T")
        causes.append(pl.format("{} is in the future: {} UTC.", pl.lit(headings["time"]), when))
    if "chain" in headings:  # 0 is a transaction that was signed for any chain
        other = pl.when(~pl.col("chain").is_in([0, chain.id])).then("chain")
        causes.append(pl.format(f"it is from chain {{}}, not from {chain.name} (see PHISH_CHAIN_ID).", other))
    blank = pl.all_horizontal(
        pl.col("cause", *{"hash", "time", "sender", "receiver", *required} & {*present}).is_null()
    )
    return (
        parsed.rows.lazy()
        .with_columns(pl.lit(None, dtype).alias(name) for name, dtype in _TYPES.items() if name not in present)
        .with_columns(
            blank=blank,
            cause=pl.when(~blank).then(pl.coalesce("cause", *causes)),
            # Some XBlock sets hold 0 for an unknown block.
            block_number=pl.when((pl.col("block") > 0) | (pl.col("sender") == GENESIS)).then("block"),
            block_time=block_time,
            from_address="sender",
            to_address="receiver",
        )
    )


def coin_amount(parsed: Parsed, where: pl.Expr | None = None) -> tuple[pl.Expr, dict[str, pl.Expr | None]]:
    """Return a payment's amount in wei, and what `placed` must require for it."""
    name = next(name for name in ("wei", "amount", "eth", "eth_in") if name in parsed.layout.positions)
    if name != "eth_in":
        return pl.col(name), {name: where}
    # A transfer to oneself may fill both columns, so they are not added.
    value = pl.max_horizontal("eth_in", "eth_out")
    return value, dict.fromkeys(["eth_in", "eth_out"], value.fill_null(0) == 0)


def sound(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that are neither refused nor blank."""
    return rows.filter(pl.col("cause").is_null(), blank=False) if rows["cause"].count() or rows["blank"].any() else rows


def with_files(decoded: Mapping[str, pl.DataFrame], rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return facts that were decoded from the rows, each with a `file` that holds its transaction."""
    decoded = {kind: facts for kind, facts in decoded.items() if facts.height}
    if rows["file"].min() == rows["file"].max():
        return {kind: facts.with_columns(file=pl.lit(rows["file"][0], pl.UInt32)) for kind, facts in decoded.items()}
    files = rows.select("hash", "file").unique("hash", keep="first")
    return {kind: facts.join(files, on="hash", maintain_order="left") for kind, facts in decoded.items()}


def numbered(rows: pl.DataFrame, alike: list[pl.Expr], place: pl.Expr) -> pl.DataFrame:
    """Return transfers with `occurrence`: 1, 2, ... among the identical ones of a transaction.

    Rows that know their `place` in it, such as a log's index, are numbered by that. Others are counted in each
    listing of each account, since every listing holds all of them once.
    """
    listing = [pl.when(place.is_null()).then(name) for name in ("file", "account")]
    unhashed_time = pl.when(pl.col("hash").is_null()).then("block_time")
    content = [*listing, unhashed_time, pl.col("hash"), pl.col("from_address"), pl.col("to_address"), *alike]
    digest = pl.struct(part.alias(str(number)) for number, part in enumerate(content)).hash()
    twins = rows.select(digest=digest, place=place).with_row_index().filter(pl.col("digest").is_duplicated())
    number = pl.coalesce(pl.col("place").rank("dense"), pl.int_range(1, pl.len() + 1)).over("digest")
    ones = pl.repeat(1, rows.height, dtype=pl.Int32, eager=True)
    return rows.with_columns(occurrence=ones.scatter(twins["index"], twins.select(number).to_series()))
