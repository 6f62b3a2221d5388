"""Flags whoever is paid over 1,000 ETH at once. It shows the shape of a plugin: most such payments are honest."""

import polars as pl
from polars import col

from phish_assets.detectors.detector import Detector, Sign, Unit
from phish_assets.detectors.standings import Standings

LIMIT_WEI = 1_000 * 10**18
PAID_MUCH = Sign("large_gift_received", "It was paid over 1,000 ETH in one transaction.", score=0.5)


def observe(unit: Unit) -> pl.DataFrame:
    """Return the evidence, which is kept. It is data, and depends on each transaction alone."""
    paid = unit.facts["transactions"].filter(
        col("value_wei") > pl.lit(LIMIT_WEI, pl.Decimal(38, 0)),
        col("failed").ne_missing(True),
        col("to_address") != col("from_address"),
    )
    return paid.select(
        "hash",
        "block_time",
        sign=pl.lit(PAID_MUCH.name),
        address="to_address",
        role=pl.lit("receiver"),
        victim="from_address",
        amount=col("value_wei").cast(pl.String),
    )


def judge(evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    """Return the steps of the findings, under today's lists. Exchanges are paid this much every day."""
    accused = evidence.remove(col("address").is_in(standings.services.implode()))
    return accused.with_columns(shows=pl.lit("was paid over 1,000 ETH at once"))


DETECTOR = Detector("large_gift", [PAID_MUCH], judge, observe)
