"""What the own history of a pull's caller, contract or receiver adds to the pull."""

from collections.abc import Iterator

import polars as pl
from polars import col

from phish_assets.chain.effects import BY_OWNER
from phish_assets.detectors.approval_theft.resale import FIRST_DAYS
from phish_assets.detectors.detector import Unit
from phish_assets.frames import among


def observe_parties(unit: Unit) -> Iterator[pl.DataFrame]:
    """Yield each held party to a pull, with the `count` of transactions that it sent and whether it was `new`.

    A further row has the `hash` of each pull in which a receiver took part: it dealt with the token or the caller.
    """
    pulls = unit.effects.filter(~among("consent", BY_OWNER), col("sender").is_not_null())
    permits = unit.facts["call_actions"].filter(action="permit")
    permits = permits.select("block_time", "contract", sender="caller", to_address="receiver")
    parties = pl.concat(
        rows.select("block_time", address=party)
        for rows in (pulls, permits)
        for party in ("sender", "contract", "to_address")
    )
    held = parties.filter(among("address", unit.facts["coverage"]["address"]))
    if held.is_empty():
        return
    sent = unit.facts["transactions"].filter(among("from_address", held["address"].unique()))
    lives = sent.group_by(address="from_address").agg(count=pl.len(), born=col("block_time").min())
    first = held.group_by("address").agg(col("block_time").min()).join(lives, on="address", how="left")
    is_new = (col("block_time") - col("born") <= FIRST_DAYS).fill_null(True)
    stamp = {"sign": pl.lit("own_history"), "account": col("address")}
    yield first.with_columns(col("count").fill_null(0), way=pl.when(is_new).then(pl.lit("new")), **stamp)
    asked = pulls.filter(col("consent").is_not_null() | (col("to_address") != col("sender")))
    dealt = sent.select(address="from_address", other="to_address").unique()
    for other in ("asset", "sender"):
        got = asked.select("hash", "block_time", address="to_address", other=other)
        yield got.join(dealt, on=["address", "other"], how="semi").with_columns(**stamp)
