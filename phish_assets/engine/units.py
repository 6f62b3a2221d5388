"""Cuts facts into units. A transaction belongs to the history of each held account that takes part in it."""

import math
from collections.abc import Iterator

import polars as pl
from polars import col

from phish_assets.chain.token_facts import KINDS, Facts
from phish_assets.frames import among

UNIT_ROWS = 500_000  # transactions that the detectors read at once


def held_accounts(facts: Facts) -> pl.Series:
    return pl.concat([facts[kind]["address"] for kind in ("coverage", "fact_coverage")]).unique().sort()


def hashes_in(facts: Facts) -> pl.Series:
    columns = (rows["hash"] for rows in facts.values() if "hash" in rows.columns)
    return pl.concat([pl.Series("hash", [], pl.String), *columns]).drop_nulls().unique()


def buckets(accounts: pl.Series, rows: int) -> list[pl.Series]:
    """Return the accounts, who have that many transactions between them, in groups of about UNIT_ROWS."""
    size = math.ceil(len(accounts) / math.ceil(max(rows, 1) / UNIT_ROWS))
    return [accounts.slice(start, size) for start in range(0, len(accounts), max(size, 1))]


def histories_of(facts: Facts, accounts: pl.Series) -> Facts:
    """Return all that is known of the transactions in which these accounts take part."""
    return Facts({name: _chosen(facts[name], condition) for name, condition in _belonging(facts, accounts).items()})


def outside_histories(facts: Facts, accounts: pl.Series) -> Iterator[Facts]:
    """Yield the transactions in which none of the accounts takes part, some whole blocks at a time."""
    belongs = _belonging(facts, accounts)
    rest = {name: _chosen(rows, ~belongs[name]) for name, rows in facts.items() if "block_time" in rows.columns}
    times = pl.concat([Facts()["transactions"]["block_time"], *(rows["block_time"] for rows in rest.values())]).sort()
    starts = times.gather_every(UNIT_ROWS).unique(maintain_order=True).to_list()
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        within = (col("block_time") >= start) & (col("block_time") < end if end else True)
        yield Facts({name: rows.filter(within) for name, rows in rest.items()}, tokens=facts["tokens"])


def _belonging(facts: Facts, accounts: pl.Series) -> dict[str, pl.Expr]:
    """Return for each kind whether a row belongs to these accounts' histories."""
    own = {
        name: pl.any_horizontal(among(party, accounts) for party in KINDS[name].parties)
        if KINDS[name].parties
        else pl.lit(name == "tokens")
        for name in facts
    }
    hashed = [name for name, rows in facts.items() if "hash" in rows.columns and rows.height]
    if hashed in ([], ["transactions"]):
        return own
    hashes = hashes_in(Facts({name: facts[name].lazy().filter(own[name]).select("hash").collect() for name in hashed}))
    return own | {name: own[name] | among("hash", hashes) for name in hashed}


def _chosen(rows: pl.DataFrame, condition: pl.Expr) -> pl.DataFrame:
    return rows.lazy().filter(condition).collect() if rows.height > UNIT_ROWS else rows.filter(condition)
