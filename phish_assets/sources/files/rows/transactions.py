"""Transactions from parsed fields, whichever format they came from, with their receipts and what they call."""

import polars as pl

from phish_assets.chain.calls import decode_calls
from phish_assets.chain.chains import Chain
from phish_assets.chain.delegations import decode_authorizations
from phish_assets.chain.facts import GENESIS, WEI, rounded_value
from phish_assets.chain.merge import is_repeated
from phish_assets.sources.files.rows.cells import Parsed
from phish_assets.sources.files.rows.shared import PARTIES, PLACE, coin_amount, placed, sound, with_files

_FROM_RECEIPTS = ("created", "gas_used", "paid_gas_price", "blob_gas_used", "blob_gas_price", "succeeded")


def receipt_rows(parsed: Parsed, chain: Chain) -> dict[str, pl.DataFrame]:
    """Return the `receipts`."""
    rows = placed(parsed, chain, {"hash": None}).select(*PLACE, *_FROM_RECEIPTS)
    return {"receipts": rows.collect(engine="in-memory")}


def transaction_rows(parsed: Parsed, chain: Chain) -> dict[str, pl.DataFrame]:
    """Return the `transactions`, and the `calls`, `call_actions` and `delegations` that the sound ones hold."""
    fields = parsed.layout.positions
    value, required = coin_amount(parsed)
    is_creation, method = pl.col("receiver").is_null(), pl.col("method")
    # Etherscan calls a plain payment "Transfer", and also a call of a token's transfer(), which carries no ETH.
    is_named = ~method.str.normalize("NFKC").str.contains(r"(?i)^\s*transfer[\s.]*$")
    # Where it knows no name, it writes the selector.
    selector = pl.coalesce("selector", method.str.to_lowercase().str.extract(r"^(0x[0-9a-f]{8})$"))
    data = pl.coalesce("input", pl.when(selector.str.len_bytes() == 10).then(selector))
    is_call = pl.coalesce(
        data.str.len_bytes() > 2,
        pl.when(is_named | (value > 0)).then(is_named),
        pl.when(pl.col("function") != "").then(True),
    )
    kind = pl.coalesce("kind", pl.when(is_call).then(pl.lit("call")).when(~is_call).then(pl.lit("transfer")))
    rows = placed(parsed, chain, {"sender": None} | required).select(
        *PLACE,
        *PARTIES,
        "nonce",
        "gas_used",
        *fields.keys() & {"authorizations"},
        input=data,
        method=pl.coalesce(pl.col("function").replace("", None), pl.when(is_named).then(method)),
        gas_price=pl.coalesce("paid_gas_price", "gas_price"),
        rounded=~pl.col("unrounded") & ("wei" in fields or parsed.layout.format.unit == "wei"),
        created_address=pl.when(is_creation).then("created"),
        value_wei=value.cast(WEI),
        value_exact=pl.col("unrounded") & pl.col("exact").fill_null(True),
        fee_wei=pl.coalesce("fee_wei", "fee_eth", _gas_fee()).cast(WEI, strict=False),
        kind=pl.when(is_creation)
        .then(pl.lit("create"))
        .when(pl.col("sender") == GENESIS)
        .then(pl.lit("transfer"))
        .otherwise(kind),
        failed=pl.col("error").fill_null(False) if "error" in fields else pl.coalesce("failed", ~pl.col("succeeded")),
    )
    typed = rows.collect(engine="in-memory")
    return {"transactions": typed.drop("input", "method", "gas_used", "authorizations", strict=False)} | _decoded(typed)


def _decoded(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    usable = [pl.col("hash").is_not_null(), pl.col("cause").is_null()]
    calls = rows.filter(*usable, (pl.col("input").str.len_bytes() > 2) | pl.col("method").is_not_null())
    decoded = with_files(decode_calls(calls), calls) if calls.height else {}
    if "authorizations" in rows.columns:
        listed = pl.col("authorizations")
        is_filled = listed.list.len() > 0 if rows.schema["authorizations"] == pl.List else listed != "[]"
        signed = rows.filter(*usable, is_filled).rename({"authorizations": "authorization_list"})
        decoded |= with_files(decode_authorizations(signed), signed) if signed.height else {}
    return decoded


def with_receipts(rows: pl.DataFrame, receipts: pl.DataFrame) -> pl.DataFrame:
    """Return transactions, calls or their actions with the status, gas and created contract that receipts give."""
    once = sound(receipts).select("hash", *_FROM_RECEIPTS).unique("hash", keep="first")
    joined = rows.rename({"gas_used": "own_gas"}, strict=False).join(once, on="hash", how="left", maintain_order="left")
    given = {
        "failed": pl.coalesce("failed", ~pl.col("succeeded")),
        "gas_used": pl.coalesce("own_gas", "gas_used"),
        "fee_wei": pl.coalesce("fee_wei", _gas_fee().cast(WEI, strict=False)),
        "created_address": pl.coalesce("created_address", pl.when(pl.col("to_address").is_null()).then("created")),
    }
    return joined.select(given.get(name, pl.col(name)).alias(name) for name in rows.columns)


def with_clashes_refused(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows, with a file's different payments that share a hash refused: the store would keep only one."""
    keys = rows["hash"].hash() ^ rows["file"].cast(pl.UInt64)
    if not (twice := is_repeated(keys)).any():
        return rows
    repeated = (twice & rows["hash"].is_not_null() & rows["cause"].is_null()).arg_true()
    payment = pl.struct("from_address", "to_address", rounded_value()).hash()
    payments = rows[repeated].select(payment=payment, key=keys[repeated], index=repeated)
    clashes = payments.filter(pl.col("payment").min().over("key") != pl.col("payment").max().over("key"))["index"]
    cause = "another row has the same hash but other parties or another amount, as token and internal transfers do."
    return rows.with_columns(rows["cause"].scatter(clashes, cause)) if clashes.len() else rows


def creations(transactions: pl.DataFrame) -> pl.DataFrame:
    """Return the contracts that transactions created. Without a receipt, the sender's nonce gives the address."""
    made = transactions.filter(pl.col("to_address").is_null(), pl.col("failed").ne_missing(True))
    known = made.select("created_address", "from_address", "nonce").iter_rows()
    addresses = pl.Series([address or _contract_address(*origin) for address, *origin in known], dtype=pl.String)
    return made.with_columns(address=addresses, creator="from_address").drop_nulls("address")


def _contract_address(creator: str, nonce: int | None) -> str | None:
    if nonce is None or creator == GENESIS:
        return None
    import rlp
    from eth_hash.auto import keccak

    return "0x" + keccak(rlp.encode([bytes.fromhex(creator[2:]), nonce]))[-20:].hex()


def _gas_fee() -> pl.Expr:
    gas = pl.col("gas_used").cast(pl.Int128) * pl.coalesce("paid_gas_price", "gas_price")
    blobs = pl.col("blob_gas_used").cast(pl.Int128) * pl.col("blob_gas_price")
    return gas + blobs.fill_null(0)
