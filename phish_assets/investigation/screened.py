"""What the screening of one crawl date came to."""

from dataclasses import dataclass
from datetime import date

import polars as pl
from polars import col

from phish_assets.engine.judging import judge
from phish_assets.engine.policy import load_policy
from phish_assets.investigation.losses import total_losses
from phish_assets.store.home import Home
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import query


@dataclass(frozen=True)
class Screened:
    blocks: int
    transactions: int
    kinds: pl.DataFrame  # kind, findings, victims, transactions
    losses: pl.DataFrame  # see `total_losses`


def screened_on(home: Home, day: date) -> Screened:
    """Return the counts of what was screened on a crawl date, with every finding, also those that do not stand."""
    sql = "SELECT count(*), coalesce(sum(transactions), 0)::BIGINT FROM screened_block_counts WHERE crawl_date = $day"
    blocks, transactions = query(home, sql, day=day).row(0)
    evidence, policy = query(home, "FROM kept_evidence_on($day) WHERE found_on = $day", day=day), load_policy(home, day)
    steps = judge(evidence, load_standings(home, day), policy).counted.drop_nulls("score")
    kinds = steps.group_by("kind").agg(
        findings=col("address").n_unique(),
        victims=col("victim").drop_nulls().n_unique(),
        transactions=col("hash").n_unique(),
    )
    return Screened(blocks, transactions, kinds.sort("kind"), total_losses(steps, home.chain))
