"""What the own history of a pull's caller, contract or receiver adds to the pull."""

from collections.abc import Iterator

import polars as pl
from polars import col

from phish_assets.chain.effects import BY_OWNER, Consent
from phish_assets.chain.tokens import DUST_USD
from phish_assets.detectors.approval_theft.takings import is_of_unknown_worth
from phish_assets.detectors.detector import Unit
from phish_assets.frames import among


def observe_parties(unit: Unit) -> Iterator[pl.DataFrame]:
    """Yield each held party to a pull, with the `count` of transactions that it sent.

    A further row has the `hash` of each pull in which a receiver took part: it went on to use the token, or paid
    the caller.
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
    lives = sent.group_by(address="from_address").agg(count=pl.len())
    first = held.group_by("address").agg(col("block_time").min()).join(lives, on="address", how="left")
    stamp = {"sign": pl.lit("own_history"), "account": col("address")}
    yield first.with_columns(col("count").fill_null(0), **stamp)
    # Dust and counterfeits can be sent to anyone, and a message to a thief is no dealing.
    got = pulls.filter(is_of_unknown_worth).select("hash", "block_time", "asset", "sender", address="to_address")
    sent = sent.filter(among("from_address", got["address"]))
    last_calls = sent.group_by(address="from_address", asset="to_address").agg(last_call=col("block_time").max())
    yield (
        got.join(last_calls, on=["address", "asset"]).filter(col("last_call") > col("block_time")).with_columns(**stamp)
    )
    paid = unit.effects.filter(among("to_address", got["sender"]))
    paid = paid.filter(col("usd") >= DUST_USD, "happened", consent=Consent.TRANSACTION.value)
    paid = paid.select(address="from_address", sender="to_address")
    yield got.join(paid, on=["address", "sender"], how="semi").with_columns(**stamp)
