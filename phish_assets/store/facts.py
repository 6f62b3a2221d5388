"""Reads facts of every kind from the warehouse, as known by a crawl date."""

from collections.abc import Collection, Sequence
from datetime import date

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import KINDS, MERGED, Facts
from phish_assets.store.home import Home
from phish_assets.store.warehouse import large_query, reading


def read_facts(
    home: Home, day: date, addresses: Sequence[str] | None = None, kinds: Collection[str] | None = None
) -> Facts:
    """Return all facts of these kinds, or those that the addresses take part in.

    With the latter come the other rows of the same transactions, and the `tokens` that any of the rows name.
    """
    kinds = [*MERGED, "coverage", "fact_coverage"] if kinds is None else kinds
    with reading(home):
        if addresses is None:
            return Facts({name: _select(home, day, name) for name in kinds})
        facts = Facts(
            {name: _select(home, day, name, KINDS[name].parties, addresses) for name in {*kinds} - {"tokens"}}
        )
        hashed = [name for name in facts if "hash" in KINDS[name].schema]
        hashes = _values(facts, hashed, "hash")
        for name in hashed:
            if name in ("transactions", "calls"):  # a transaction has one row in each
                missing = hashes.filter(~hashes.is_in(facts[name]["hash"].implode()))
                facts[name] = pl.concat([facts[name], _select(home, day, name, ["hash"], missing.to_list())])
            else:
                unhashed = facts[name].filter(pl.col("hash").is_null())
                facts[name] = pl.concat([unhashed, _select(home, day, name, ["hash"], hashes.to_list())])
        if "tokens" in kinds:
            named = _values(facts, [name for name in facts if "token" in KINDS[name].schema], "token")
            facts["tokens"] = _select(home, day, "tokens", ["token"], named.to_list())
    return facts


def _values(facts: Facts, kinds: list[str], column: str) -> pl.Series:
    return pl.concat([pl.Series(dtype=pl.String), *(facts[name][column] for name in kinds)]).drop_nulls().unique()


def _select(
    home: Home, day: date, name: str, columns: Sequence[str] = (), values: Sequence[str] | None = None
) -> pl.DataFrame:
    """Return a kind's rows, or those that have one of the values in one of the columns."""
    schema, sql = KINDS[name].schema, f"FROM {name}_on($day)"
    if values is None:
        return conform(large_query(home, sql, schema, day=day), schema)
    if not len(values):
        return schema.to_frame()
    wanted = " OR ".join(f"{column} IN (SELECT unnest($values::VARCHAR[]))" for column in columns)
    return conform(large_query(home, f"{sql} WHERE {wanted}", schema, day=day, values=list(values)), schema)
