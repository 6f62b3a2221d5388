"""An exchange pulls from its customers' deposit addresses. It shows by the gas money that comes before."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl
from polars import col

from phish_assets.chain.effects import Consent
from phish_assets.chain.tokens import DUST_USD
from phish_assets.detectors.detector import Unit, Window
from phish_assets.detectors.expressions import with_nearest
from phish_assets.frames import among

LOOKBACK = timedelta(hours=1)  # how long before a pull a top-up counts in blocks
GAS_MONEY_USD = (0.025, 250)  # less would pay for no approval
SWEEPER_SHARE = 0.8  # of the owners whose gas it paid; exchanges in the 2022 crawl reach 0.99, thieves 0.61
LEAST_DEPOSITS = 3  # that one other wallet must have funded, to be an exchange's gas station
_LAST_PAYMENTS = 3  # that are looked at, since a poisoner's dust often follows a top-up

is_gas_money = col("asset").is_null() & col("usd").is_between(*GAS_MONEY_USD)


def observe_top_ups(window: Window) -> Iterator[pl.DataFrame]:
    """Yield who paid gas money to an owner in the hour before a pull from it."""
    within = col("block_time").is_between(window.first - LOOKBACK, window.last)
    # Routers and pools are paid all day, but by calls, and they get something back.
    moves = window.moves.filter(within, ~col("traded")).select(
        "hash", "block_time", "from_address", "to_address", "asset", "usd", "signed"
    )
    unsigned = moves.filter(~col("signed"), col("asset").is_not_null(), col("usd").fill_null(DUST_USD) >= DUST_USD)
    pulls = unsigned.filter(col("block_time") >= window.first).collect()
    owners = pulls.lazy().select(to_address="from_address").unique()
    paid = moves.filter(is_gas_money).join(owners, on="to_address", how="semi").collect()
    yield _top_ups(pulls, paid, LOOKBACK)


def observe_held_top_ups(unit: Unit) -> Iterator[pl.DataFrame]:
    """Yield the top-ups in the history of a puller, however long before a pull they came."""
    pulls = unit.effects.filter(consent=Consent.APPROVAL.value)
    if pulls.is_empty():
        return
    paid = unit.effects.filter(is_gas_money, "happened").filter(among("to_address", pulls["from_address"]))
    by_held = paid.filter(among("from_address", unit.accounts))
    for party in ("sender", "to_address"):
        yield _top_ups(pulls.with_columns(account=party), by_held.with_columns(account="from_address"), None, "account")
    to_held = paid.filter(among("to_address", unit.accounts))
    yield _top_ups(pulls.with_columns(account="from_address"), to_held, LOOKBACK)


def _top_ups(pulls: pl.DataFrame, paid: pl.DataFrame, within: timedelta | None, *same: str) -> pl.DataFrame:
    """Return the last payments to each pull's owner. `caller` is that owner, and `count` the seconds between."""
    key, fields = ["caller", *same], ["address", "paid_at"]
    paid = paid.select(*same, "block_time", address="from_address", caller="to_address", paid_at="block_time")
    paid = paid.unique().sort("paid_at", "address")
    pulls = pulls.select("hash", "block_time", "^account$", caller="from_address", counterparty="to_address")
    earlier = (paid.with_columns(col(fields).shift(back).over(key)) for back in range(_LAST_PAYMENTS))
    pairs = pl.concat(with_nearest(pulls, payments, *key) for payments in earlier)
    waited = col("block_time") - col("paid_at")
    pairs = pairs.filter(waited <= within) if within else pairs.drop_nulls("address")
    return pairs.with_columns(sign=pl.lit("gas_top_up"), count=waited.dt.total_seconds())


def with_sweeps(pulls: pl.DataFrame, evidence: pl.DataFrame) -> pl.DataFrame:
    """Add whether each pull's owner was `topped_up`, and whether the pull is a `sweep`. Pulls have `approved_at`."""
    top_ups = evidence.filter(sign="gas_top_up").select(
        "hash", victim="caller", funder="address", paid_at=col("block_time") - pl.duration(seconds="count")
    )
    key = ["hash", "victim", "counterparty"]
    # The gas is for the approval, so dust that came after it explains nothing.
    funded = pulls.join(top_ups, on=["hash", "victim"]).remove(col("paid_at") > col("approved_at"))
    owners = pulls.group_by("caller").agg(owners=col("victim").n_unique())
    by_taker = (col("funder") == col("caller")) | (col("funder") == col("counterparty"))
    paid_for = col("victim").n_unique().over("caller", "funder")
    pays_most = (paid_for >= SWEEPER_SHARE * col("owners")) & (by_taker | (paid_for >= LEAST_DEPOSITS))
    funded = funded.join(owners, on="caller").with_columns(pays_most=pays_most)
    just_paid = by_taker & (col("block_time") - col("paid_at") <= LOOKBACK)
    marks = funded.group_by(key).agg(topped_up=True, sweep=just_paid.any())
    return pulls.join(marks, on=key, how="left").with_columns(
        col("topped_up").fill_null(False),
        sweep=col("sweep").fill_null(False) | among("caller", funded.filter("pays_most")["caller"]),
    )
