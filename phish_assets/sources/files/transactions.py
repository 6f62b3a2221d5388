"""From parsed fields to the store's transaction columns, whichever format they came from."""

import polars as pl

from phish_assets.chain.facts import GENESIS, TIME, WEI, rounded_value
from phish_assets.sources.files.cells import Parsed

_TYPES: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(["account", "hash", "created", "kind", "unit"], pl.String),
    **dict.fromkeys(["block", "chain", "gas_used", "gas_price", "paid_gas_price"], pl.Int64),
    **dict.fromkeys(["blob_gas_used", "blob_gas_price"], pl.Int64),
    **dict.fromkeys(["fee_wei", "fee_eth"], pl.Int128),
    **dict.fromkeys(["input", "method", "failed", "succeeded", "exact"], pl.Boolean),
}
_FROM_RECEIPTS = ("created", "gas_used", "paid_gas_price", "blob_gas_used", "blob_gas_price", "succeeded")


def receipt_rows(parsed: Parsed) -> pl.DataFrame:
    rows = _with_all_fields(parsed.rows.lazy(), parsed.rows.columns)
    blank = pl.all_horizontal(pl.col("cause", *parsed.layout.positions).is_null())
    cause = pl.coalesce("cause", pl.when(pl.col("hash").is_null()).then(pl.lit("it has no transaction hash.")))
    return rows.filter(~blank).select("file", "line", "hash", *_FROM_RECEIPTS, cause=cause).collect()


def transaction_rows(parsed: Parsed) -> pl.DataFrame:
    """Return the columns of TRANSACTIONS but `occurrence`, with `file`, `line`, `cause`, `unit` and `account`.

    A row that is `blank` holds no transaction, though it may name an account whose history is empty.
    """
    fields, headings = parsed.layout.positions, parsed.layout.headings
    rows = _with_all_fields(parsed.rows.lazy(), parsed.rows.columns)
    amount = next(name for name in ("wei", "amount", "eth", "eth_in") if name in fields)
    value, empty = pl.col(amount), {headings[amount]: pl.col(amount).is_null()}
    if amount == "eth_in":
        # A transfer to oneself may fill both columns, so they are not added.
        value = pl.max_horizontal("eth_in", "eth_out")
        empty = {headings[name]: pl.col(name).is_null() & (value.fill_null(0) == 0) for name in ("eth_in", "eth_out")}
    empty = {headings[name]: pl.col(name).is_null() for name in ("sender", "time")} | empty
    blank = pl.all_horizontal(pl.col("cause", "hash", "time", "sender", "receiver", amount).is_null())
    causes = [pl.when(is_empty).then(pl.lit(f"{heading} has no value.")) for heading, is_empty in empty.items()]
    if "chain" in fields:
        causes.append(pl.when(pl.col("chain") > 1).then(pl.format("it is from chain {}, not from mainnet.", "chain")))
    is_genesis, is_creation = pl.col("sender") == GENESIS, pl.col("receiver").is_null()
    transactions = rows.select(
        "file",
        "line",
        "account",
        "unit",
        "hash",
        gas_price=pl.coalesce("paid_gas_price", "gas_price"),
        blank=blank,
        rounded_wei=~pl.col("unrounded") & (amount == "wei" or parsed.layout.format.unit == "wei"),
        cause=pl.when(~blank).then(pl.coalesce("cause", *causes)),
        # Some XBlock sets hold 0 for an unknown block.
        block_number=pl.when((pl.col("block") > 0) | is_genesis).then("block"),
        block_time=(pl.col("time") * 1_000_000).cast(TIME),
        from_address="sender",
        to_address="receiver",
        created_address=pl.when(is_creation).then("created"),
        value_wei=value.cast(WEI),
        value_exact=pl.col("unrounded") & pl.col("exact").fill_null(True),
        fee_wei=pl.coalesce("fee_wei", "fee_eth", _gas_fee()).cast(WEI, strict=False),
        kind=pl.when(is_creation)
        .then(pl.lit("create"))
        .when(is_genesis)
        .then(pl.lit("transfer"))
        .otherwise(_kind(value)),
        failed=pl.col("error").fill_null(False) if "error" in fields else pl.coalesce("failed", ~pl.col("succeeded")),
    )
    return transactions.collect(engine="in-memory")


def with_receipts(rows: pl.DataFrame, receipts: pl.DataFrame) -> pl.DataFrame:
    """Return the transactions with the fee, status and created contract that their receipts give."""
    once = receipts.select("hash", *_FROM_RECEIPTS).unique("hash", keep="first")
    joined = rows.join(once, on="hash", how="left", maintain_order="left")
    return joined.with_columns(
        fee_wei=pl.coalesce("fee_wei", _gas_fee().cast(WEI, strict=False)),
        failed=pl.coalesce("failed", ~pl.col("succeeded")),
        created_address=pl.coalesce("created_address", pl.when(pl.col("to_address").is_null()).then("created")),
    ).drop(_FROM_RECEIPTS)


def with_clashes_refused(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows, with different payments that share a hash refused: the store would keep only one."""
    repeated = pl.col("hash").is_not_null() & pl.col("hash").hash().is_duplicated()
    payment = pl.struct("from_address", "to_address", rounded_value())
    clashes = (
        rows.lazy()
        .with_row_index()
        .filter(repeated, pl.col("cause").is_null())
        .filter(payment.n_unique().over("file", "hash") > 1)
        .select("index")
        .collect(engine="in-memory")
    )
    if clashes.is_empty():
        return rows
    cause = "another row has the same hash but other parties or another amount, as token and internal transfers do."
    return rows.with_columns(rows["cause"].scatter(clashes["index"], cause))


def _with_all_fields(rows: pl.LazyFrame, present: list[str]) -> pl.LazyFrame:
    return rows.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in _TYPES.items() if name not in present)


def _gas_fee() -> pl.Expr:
    gas = pl.col("gas_used").cast(pl.Int128) * pl.coalesce("paid_gas_price", "gas_price")
    blobs = pl.col("blob_gas_used").cast(pl.Int128) * pl.col("blob_gas_price")
    return gas + blobs.fill_null(0)


def _kind(value: pl.Expr) -> pl.Expr:
    # Etherscan calls a plain payment "Transfer", and also a call of a token's transfer(), which carries no ETH.
    is_call = pl.coalesce("input", pl.when(pl.col("method") | (value > 0)).then("method"))
    return pl.coalesce("kind", pl.when(is_call).then(pl.lit("call")).when(~is_call).then(pl.lit("transfer")))
