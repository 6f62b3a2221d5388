"""Someone who wants privacy mixes their own money. A launderer mixes what many others, or sales, brought in."""

import polars as pl
from polars import col

from phish_assets.chain.protocols import MIXER_DEPOSITS
from phish_assets.chain.tokens import coin_usd
from phish_assets.detectors.detector import EVIDENCE, Sign, Unit
from phish_assets.features.money import DUST
from phish_assets.frames import among

LAUNDERING = Sign("mixed_takings", "The account put into a mixer what several others, or sales, brought in.", 0.6)

MIN_MIXED_USD = 2_500  # 1 ETH
MIN_SENDERS = 3
MIN_MIXED_SHARE = 0.25  # of all that it sent; the 2022 crawl's normal accounts reach 0.04


def mixer_deposits(unit: Unit) -> pl.DataFrame:
    """Return each deposit of an account that launders, with the number of `senders` who paid that account."""
    facts, sender, receiver = unit.facts, col("from_address"), col("to_address")
    if not facts["calls"]["selector"].is_in(MIXER_DEPOSITS).any():
        return EVIDENCE.to_frame()
    usd = coin_usd(unit.chain)
    is_payment = (col("value_wei").cast(pl.Float64) >= DUST * 1e18) & col("failed").ne_missing(True)
    whole_histories = facts["coverage"].filter("complete")["address"]
    deposits = facts["calls"].filter(among("selector", MIXER_DEPOSITS), is_payment, among(sender, whole_histories))
    depositors = deposits["from_address"]
    payments = facts["transactions"].filter(among(sender, depositors) | among(receiver, depositors), is_payment)
    payments = payments.unique(["hash", "block_time", "from_address", "to_address"])
    income = payments.group_by(from_address=receiver).agg(received=usd.sum(), senders=sender.n_unique())
    totals = payments.group_by(sender).agg(sent=usd.sum()).join(income, "from_address", "left").fill_null(0)

    mixed = usd.sum().over(sender)
    is_much = (mixed >= MIN_MIXED_USD) & (mixed >= MIN_MIXED_SHARE * col("sent"))
    is_not_its_own = (col("senders") >= MIN_SENDERS) | (mixed > 1.5 * col("received"))
    laundered = deposits.join(totals, "from_address").filter(is_much, is_not_its_own)
    return laundered.select(
        "hash",
        "block_time",
        "senders",
        sign=pl.lit(LAUNDERING.name),
        address=sender,
        counterparty=receiver,
        role=pl.lit("launderer"),
    )
