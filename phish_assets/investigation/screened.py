"""What the screening of one crawl date came to."""

from dataclasses import dataclass
from datetime import date

import polars as pl
from polars import col

from phish_assets.engine.judging import judge
from phish_assets.engine.policy import load_policy
from phish_assets.store.home import Home
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import query


@dataclass(frozen=True)
class Screened:
    """What the screening of one crawl date came to."""

    blocks: int
    transactions: int
    kinds: pl.DataFrame  # kind, findings, victims, transactions
    losses: pl.DataFrame  # see `losses_by_asset`


def screened_on(home: Home, day: date) -> Screened:
    """Return the counts of what was screened on a crawl date, with every finding, also those that do not stand."""
    sql = "SELECT count(*), coalesce(sum(transactions), 0)::BIGINT FROM screened_block_counts WHERE crawl_date = $day"
    blocks, transactions = query(home, sql, day=day).row(0)
    evidence, policy = query(home, "FROM kept_evidence_on($day) WHERE found_on = $day", day=day), load_policy(home, day)
    steps = policy.apply(judge(evidence, load_standings(home, day), policy).steps).drop_nulls("score")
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
