"""Internal transfers, and the contracts that contracts create, from parsed fields of exports and of traces."""

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import WEI
from phish_assets.frames import among
from phish_assets.sources.files.rows.cells import EMPTY, Parsed
from phish_assets.sources.files.rows.shared import PARTIES, PLACE, coin_amount, numbered, placed

# A delegated call shows its caller's value again, and the last three belong to no transaction.
_MOVES_NOTHING = "delegate|static|callcode|reward|genesis|daofork"
_PATH = pl.col("path")


def trace_rows(parsed: Parsed, chain: Chain) -> dict[str, pl.DataFrame]:
    """Return the rows as `internal_transfers`, also those that move nothing. `path` is a trace's place in its tree."""
    fields = parsed.layout.positions
    kind = pl.concat_str(pl.col("trace_type", "call_type").fill_null("")).str.to_lowercase()
    can_move, destroys = ~kind.str.contains(_MOVES_NOTHING), kind.str.contains("suicide|destruct")
    is_creation = kind.str.contains("create") | (pl.col("receiver").is_null() & ~destroys)
    # In a self-destruct, `created` is the contract that ends, and its balance goes to the refund address.
    receiver = pl.when(destroys).then(pl.coalesce("refunded", "receiver")).otherwise(pl.coalesce("receiver", "created"))
    sender = pl.coalesce("sender", pl.when(destroys).then("created"))
    value, required = coin_amount(parsed, can_move)
    steps = _PATH.fill_null("").str.replace_all(r"\.0$", "").str.extract_all(r"\d+")
    path = pl.concat_list(steps, pl.lit("")).list.join("_") if "path" in fields else pl.lit(None, pl.String)
    has_error = ~pl.col("trace_error").str.to_lowercase().is_in([*EMPTY, "0"]).fill_null(True)
    status = pl.coalesce("failed", "reverted", ~pl.col("succeeded"), False if "trace_error" in fields else None)
    failed = pl.when(has_error | pl.col("transaction_succeeded").eq_missing(False)).then(True).otherwise(status)
    is_exact = pl.col("unrounded").any().over("file") if "eth_in" in fields else pl.col("unrounded")
    parties = {"sender": can_move & sender.is_null(), "receiver": can_move & receiver.is_null() & ~failed}
    # The trace at the root is the transaction itself, and a self-destruct in its own favour pays nobody.
    pays = can_move & path.ne_missing("") & ~(destroys & sender.eq_missing(receiver))
    typed = placed(parsed, chain, parties | required).with_columns(
        from_address=sender,
        to_address=receiver,
        created_address=pl.when(is_creation & can_move).then(receiver),
        value_wei=pl.when(pays).then(value).otherwise(0).cast(WEI),
        value_exact=pl.coalesce("exact", is_exact),
        rounded=~pl.col("unrounded") & value.is_not_null() & ("eth_in" not in fields),
        failed=failed,
        path=path,
    )
    columns = ("created_address", "value_wei", "value_exact", "rounded", "failed", "path")
    return {"internal_transfers": typed.select(*PLACE, *PARTIES, *columns).collect(engine="in-memory")}


def says_something() -> pl.Expr:
    """Return whether a trace moves value, creates a contract, or fails and so undoes those below it."""
    return (pl.col("value_wei") > 0) | pl.col("created_address").is_not_null() | pl.col("failed")


def transfers_and_creations(traces: pl.DataFrame, transactions: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return the `internal_transfers` and `creations` in the sound traces of whole transactions."""
    reverted = among("hash", transactions.filter(pl.col("failed"))["hash"].drop_nulls())
    traces = traces.with_columns(failed=pl.when(reverted).then(True).otherwise("failed"))
    failures = traces.filter(pl.col("failed")).drop_nulls("path").select("hash", above="path").unique()
    below = traces.select("hash", "path").with_row_index().join(failures, on="hash")
    undone = below.filter(_PATH.str.starts_with(pl.col("above")))["index"].unique().sort()
    traces = traces.with_columns(traces["failed"].scatter(undone, True))
    moving = traces.filter(pl.col("value_wei") > 0, pl.col("to_address").is_not_null())
    value, exact = pl.col("value_wei"), pl.col("value_exact")
    alike = [pl.when(exact).then(value), value.cast(pl.Float64).round_sig_figs(6), pl.col("failed")]
    made = traces.filter(pl.col("created_address").is_not_null(), pl.col("failed").ne_missing(True))
    return {
        "internal_transfers": numbered(moving, alike, _PATH),
        "creations": made.with_columns(address="created_address", creator="from_address"),
    }
