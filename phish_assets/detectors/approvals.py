"""Who allowed whom to move their tokens, and which of those approvals still stand."""

from datetime import timedelta

import polars as pl

from phish_assets.chain.grants import GRANTS as GRANTS
from phish_assets.chain.grants import grants as grants
from phish_assets.chain.grants import open_approvals as open_approvals
from phish_assets.chain.token_facts import Facts
from phish_assets.frames import among

LOOKBACK = timedelta(hours=1)  # how far back a pull in whole blocks is held against its preludes
PLAIN_PULL = 0.8  # the highest score of a pull that could also be a sweep
GAS_MONEY = (1e13, 1e17)  # wei; less would pay for no approval

col = pl.col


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
