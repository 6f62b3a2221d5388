"""Who allowed whom to move their tokens, and which of those approvals still stand."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from phish_assets.chain.facts import TIME, ZERO_ADDRESS, conform
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import PERMIT2
from phish_assets.frames import among

LOOKBACK = timedelta(hours=1)  # how far back a pull in whole blocks is held against its preludes
PLAIN_PULL = 0.8  # the highest score of a pull that could also be a sweep
GAS_MONEY = (1e13, 1e17)  # wei; less would pay for no approval

GRANTS = pl.Schema(
    {
        "owner": pl.String(),
        "token": pl.String(),
        "spender": pl.String(),
        "kind": pl.String(),  # approve, approve_all or permit2
        "amount": pl.String(),  # in base units; 0 revokes
        "token_id": pl.String(),
        "expires": TIME,
        "hash": pl.String(),
        "block_time": TIME,
    }
)

col = pl.col


def grants(facts: Facts) -> pl.DataFrame:
    """Return every approval and revocation that logs or call data show, oldest first."""
    logged = facts["approvals"].lazy().with_columns(place="log_index")
    asked = (
        facts["call_actions"]
        .lazy()
        .filter(col("action").is_in(["approve", "approve_all", "permit"]), col("failed").ne_missing(True))
        .join(logged, on=["hash", "token", "owner"], how="anti")
        .join(facts["calls"].lazy().select("hash", "nonce"), on="hash", how="left")
        .with_columns(
            spender="receiver",
            kind=pl.when(contract=PERMIT2)
            .then(pl.lit("permit2"))
            .otherwise(col("action").replace("permit", "approve")),
            place=col("nonce").fill_null(0) * 2**16 + col("position"),
        )
    )
    both = pl.concat([logged, asked], how="diagonal_relaxed").drop_nulls(["owner", "token"])
    return conform(both.sort("block_time", "block_number", "place"), GRANTS).collect()


def open_approvals(facts: Facts, owners: Sequence[str] | None = None) -> pl.DataFrame:
    """Return the approvals that, as far as the facts show, are not revoked, expired or used up. Newest first."""
    given = grants(facts)
    if owners is not None:
        given = given.filter(col("owner").is_in(owners))
    # An NFT has one approved spender at a time, and loses it when it changes hands.
    slot = pl.struct("owner", "token", "kind", pl.coalesce("token_id", "spender"))
    newest = given.filter(slot.is_last_distinct(), col("amount") != "0", col("spender") != ZERO_ADDRESS)
    known_until = max((rows["block_time"].max() for rows in _timed(facts)), default=None)  # type: ignore[type-var]
    newest = newest.remove(col("expires") < pl.lit(known_until, TIME)).with_row_index()
    outflows = facts["token_transfers"].join(
        facts["calls"].select("hash", by="from_address", at="to_address"), "hash", "left"
    )
    later = newest.join(outflows, left_on=["owner", "token"], right_on=["from_address", "token"], suffix="_moved")
    # A pull may log what is left of the allowance, and must not count against that again.
    is_later = (col("block_time_moved") >= col("block_time")) & (col("hash_moved") != col("hash"))
    later = later.filter(is_later, col("kind") != "approve_all")
    by_spender = pl.any_horizontal(col("by", "at", "to_address") == col("spender"))
    allowed, spent = (
        col("amount").first().cast(pl.Float64),
        col("amount_moved").filter(by_spender).cast(pl.Float64).sum(),
    )
    # In call data, the approval of one NFT has its id where an amount would stand.
    gone = (col("token_id_moved") == pl.coalesce("token_id", "amount")).any()
    used = later.group_by("index").agg(used=gone | (col("token_id").is_null().all() & (spent >= allowed)))
    return newest.join(used.filter("used"), on="index", how="anti").sort("index", descending=True).drop("index")


def preludes(facts: Facts, owners: pl.Series | None = None) -> pl.DataFrame:
    """Return the payments that could be gas money: an exchange pays it to a deposit address just before a sweep."""
    gas_money = col("value_wei").cast(pl.Float64).is_between(*GAS_MONEY) & col("failed").ne_missing(True)
    to_owner = col("to_address").is_not_null() if owners is None else among("to_address", owners)
    paid = facts["transactions"].lazy().filter(to_owner, gas_money)
    return paid.select("block_time", owner="to_address", funder="from_address").collect()


def unexcused(steps: pl.DataFrame, preludes: pl.DataFrame) -> pl.DataFrame:
    """Return the steps, which have a `kind`, without the plain pulls whose taker had just paid the owner's gas."""
    plain = steps.filter(kind="approval_theft").filter(col("score").max().over("hash") <= PLAIN_PULL)
    pairs = plain.join(preludes, left_on="victim", right_on="owner", suffix="_funded")
    sweeps = pairs.filter(
        (col("block_time") - col("block_time_funded")).is_between(timedelta(0), LOOKBACK),
        (col("funder") == col("address")) | (col("funder") == col("counterparty")),
    )
    return steps.join(sweeps, on=["kind", "hash", "victim"], how="anti")


def _timed(facts: Facts) -> list[pl.DataFrame]:
    return [rows for rows in facts.values() if "block_time" in rows.columns and rows["block_time"].count()]
