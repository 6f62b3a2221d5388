"""Reads what screenings have stored: findings, what a date's screening came to, and watched accounts' approvals."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl
from polars import col

from phish_assets.detectors import address_poisoning
from phish_assets.detectors.finding import FINDINGS, Context, summarised
from phish_assets.detectors.lookalikes import ALL_TIME, Span
from phish_assets.store.home import Home
from phish_assets.store.warehouse import named_query, query, reading

STANDING_NIGHTS = 30
MOST_UNPAID = (
    10_000  # of the look-alikes that nobody paid and that touch no followed account; mainnet has far more a day
)


def kept_findings(
    home: Home, day: date, addresses: Sequence[str] | None = None, context: Context | None = None
) -> pl.DataFrame:
    """Return the kept FINDINGS that stand on a date, or all that accuse or hurt some addresses.

    A finding stands for STANDING_NIGHTS after its last evidence. Of the look-alikes that were only planted, those stand
    that touch an account which the home follows, and the MOST_UNPAID newest.
    """
    if not home.warehouse.exists():
        return FINDINGS.to_frame()
    with reading(home):
        if addresses is None:
            since = day - timedelta(days=STANDING_NIGHTS - 1)
            accused = query(home, named_query("screening_standing"), since=since, day=day, most=MOST_UNPAID)
        else:
            since = date.min
            accused = query(home, named_query("screening_involved"), addresses=list(addresses), day=day)
        if accused.is_empty():
            return FINDINGS.to_frame()
        steps = kept_steps(home, context or Context(home.chain), day, since, accused=accused["address"])
    return summarised(steps)


def kept_steps(
    home: Home,
    context: Context,
    day: date,
    since: date = date.min,
    span: Span = ALL_TIME,
    accused: pl.Series | None = None,
) -> pl.DataFrame:
    """Return the steps of evidence, each with its `kind`, that were stored up to a crawl date.

    They can be limited to those stored `since` a date, to a `span` of block times, and to some `accused` addresses.
    """
    parameters = {"since": since, "day": day, "first": span[0], "last": span[1], "anyone": accused is None}
    wanted = "crawl_date BETWEEN $since AND $day AND block_time BETWEEN $first AND $last"
    with reading(home) as connection:
        connection.register("accused", pl.Series("address", accused, pl.String).to_frame().to_arrow())

        def rows(table: str, condition: str, *parties: str) -> pl.DataFrame:
            involved = " OR ".join(f"{party} IN (FROM accused)" for party in parties)
            sql = f"SELECT * EXCLUDE crawl_date FROM {table} WHERE ({condition}) AND ($anyone OR {involved})"
            return connection.sql(sql, params=parameters).pl()

        steps = rows("screened_steps", wanted, "address")
        payments = rows("lookalike_payments", wanted, "lookalike")
        # A new loss may follow an older plant.
        paid = f"crawl_date <= $day AND pair IN (SELECT pair FROM lookalike_payments WHERE {wanted})"
        plants = rows("planted_lookalikes", f"{wanted} OR {paid}", "lookalike", "imitated")
    poisoning = address_poisoning.poisoning_steps(plants, payments, context)
    if accused is not None:
        poisoning = poisoning.filter(col("address").is_in(accused.implode()))
    poisoning = poisoning.with_columns(kind=pl.lit(address_poisoning.KIND))
    return pl.concat([poisoning, steps.select(poisoning.columns)])


@dataclass(frozen=True)
class Screened:
    """What the screening of one crawl date came to."""

    blocks: int
    transactions: int
    kinds: pl.DataFrame  # kind, findings, victims, transactions
    losses: pl.DataFrame  # see `losses_by_asset`


def screened_on(home: Home, day: date, context: Context | None = None) -> Screened:
    """Return the counts of what was screened on a crawl date, with every finding, also those that do not stand."""
    sql = "SELECT count(*), coalesce(sum(transactions), 0)::BIGINT FROM screened_block_counts WHERE crawl_date = $day"
    blocks, transactions = query(home, sql, day=day).row(0)
    steps = kept_steps(home, context or Context(home.chain), day, since=day)
    kinds = steps.group_by("kind").agg(
        findings=col("address").n_unique(),
        victims=col("victim").drop_nulls().n_unique(),
        transactions=col("hash").n_unique(),
    )
    return Screened(blocks, transactions, kinds.sort("kind"), losses_by_asset(steps))


def losses_by_asset(steps: pl.DataFrame) -> pl.DataFrame:
    """Return each `asset` lost (null for the coin), the exact `amount` in base units, and how many `victims`."""
    # One theft accuses its caller, its contract and its receivers.
    lost = steps.drop_nulls("amount").unique(["hash", "victim", "counterparty", "asset", "amount"])
    by_asset = (
        lost.group_by("asset")
        .agg("amount", victims=col("victim").n_unique())
        .sort("victims", "asset", descending=[True, False])
    )
    totals = [str(sum(map(int, amounts))) for amounts in by_asset["amount"].to_list()]
    return by_asset.with_columns(amount=pl.Series(totals, dtype=pl.String))
