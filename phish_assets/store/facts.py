"""Reads facts of every kind from the warehouse, as known by a crawl date."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from typing import Any

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import KINDS, MERGED, Facts
from phish_assets.store.home import Home
from phish_assets.store.warehouse import large_query, query, reading, versions_table


def read_facts(
    home: Home, day: date, addresses: Sequence[str] | None = None, kinds: Collection[str] | None = None
) -> Facts:
    """Return all facts of these kinds, or those that the addresses take part in.

    With the latter come the other rows of the same transactions, and the `tokens` that any of the rows name.
    """
    kinds = [*MERGED, "coverage", "fact_coverage"] if kinds is None else kinds
    facts = Facts({name: Facts()[name] for name in kinds})
    with reading(home):
        held = [name for name in query(home, "SELECT DISTINCT part FROM loaded_facts")["part"] if name in kinds]
        if addresses is None:
            return Facts(facts | {name: _rows(home, day, name) for name in held})
        for name in {*held} - {"tokens"}:
            facts[name] = _rows(home, day, name, KINDS[name].parties, pl.Series(addresses, dtype=pl.String))
        hashed = [name for name in held if "hash" in KINDS[name].schema]
        hashes = _distinct(facts[name]["hash"] for name in hashed)
        for name in hashed:
            # A transaction has only one row in the first two.
            known = facts[name] if name in ("transactions", "calls") else facts[name].filter(pl.col("hash").is_null())
            others = hashes.filter(~hashes.is_in(known["hash"].implode()))
            facts[name] = pl.concat([known, _rows(home, day, name, ["hash"], others)], rechunk=False)
        if "tokens" in held:
            named = _distinct(facts[name]["token"] for name in held if "token" in KINDS[name].schema)
            facts["tokens"] = _rows(home, day, "tokens", ["token"], named)
    return facts


def look_up(
    home: Home, sql: str, schema: pl.Schema, kind: str, columns: Sequence[str], values: pl.Series, **parameters: Any
) -> pl.DataFrame:
    """Run a query that needs only those rows of a kind which have one of the `wanted` values in one of the columns.

    Where the table has tags, they find these rows, and the query sees little more than these in its place.
    """
    if not len(values):
        return schema.to_frame()
    table, tags = versions_table(kind), [f"{column}_tag" for column in columns]
    with reading(home) as connection:
        if kind in MERGED and {*tags} <= {*connection.table(table).columns}:
            found = (f"SELECT rowid FROM main.{table} WHERE {tag} IN (SELECT tag(value) FROM wanted)" for tag in tags)
            sql = f"WITH {table} AS (FROM main.{table} WHERE rowid IN ({' UNION ALL '.join(found)})) FROM ({sql})"
        connection.register("wanted", values.to_frame("value").to_arrow())
        return large_query(home, sql, schema, **parameters)


def _rows(
    home: Home, day: date, name: str, columns: Sequence[str] = (), values: pl.Series | None = None
) -> pl.DataFrame:
    """Return a kind's rows, or those that have one of the values in one of the columns."""
    schema, sql = KINDS[name].schema, f"FROM {name}_on($day)"
    if values is None:
        return conform(large_query(home, sql, schema, day=day), schema)
    sql += " WHERE " + " OR ".join(f"{column} IN (FROM wanted)" for column in columns)
    return conform(look_up(home, sql, schema, name, columns, values, day=day), schema)


def _distinct(columns: Iterable[pl.Series]) -> pl.Series:
    return pl.concat([pl.Series(dtype=pl.String), *columns]).drop_nulls().unique()
