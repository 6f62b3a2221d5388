"""Reads facts of every kind from the warehouse, as known by a crawl date."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from typing import Any

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import KINDS, MERGED, Facts
from phish_assets.store.home import Home
from phish_assets.store.warehouse import large_query, query, reading, versions_table

_ONE_ROW_EACH = ("transactions", "calls")  # for a transaction, found by the same parties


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
        details = [name for name in held if "hash" in KINDS[name].schema and name not in _ONE_ROW_EACH]
        detailed = _distinct(facts[name]["hash"] for name in details)
        for name in {*held} & {*_ONE_ROW_EACH}:
            found = facts[name]["hash"].filter(facts[name]["hash"].is_in(detailed.implode()))
            others = _rows(home, day, name, ["hash"], detailed.filter(~detailed.is_in(found.implode())))
            facts[name] = pl.concat([facts[name], others], rechunk=False)
        hashes = _distinct([detailed, facts["transactions"]["hash"], facts["calls"]["hash"]]) if details else detailed
        for name in details:
            unhashed = facts[name].filter(pl.col("hash").is_null())
            facts[name] = pl.concat([unhashed, _rows(home, day, name, ["hash"], hashes)], rechunk=False)
        if "tokens" in held:
            named = _distinct(facts[name]["token"] for name in held if "token" in KINDS[name].schema)
            facts["tokens"] = _rows(home, day, "tokens", ["token"], named)
    return facts


def parties_of(
    home: Home, day: date, hashes: pl.Series, tokens: pl.Series, known: pl.Series | None = None
) -> pl.Series:
    """Return everyone who takes part in these transactions, or in one that names one of these tokens.

    Of the hashes whose sender and receiver are `known`, only the others are looked up.
    """
    with reading(home):
        held = query(home, "SELECT DISTINCT part FROM loaded_facts")["part"]
        kinds = [name for name in held if name in MERGED and "hash" in KINDS[name].schema]
        naming = [(name, _rows(home, day, name, ["token"], tokens)) for name in kinds if "token" in KINDS[name].schema]
        hashes = _distinct([hashes, *(rows["hash"] for _, rows in naming)])
        unknown = hashes if known is None else hashes.filter(~hashes.is_in(known.implode()))
        wanted = {name: unknown if name in _ONE_ROW_EACH else hashes for name in kinds}
        found = [*naming, *((name, _rows(home, day, name, ["hash"], wanted[name])) for name in kinds)]
    return _distinct(rows[party] for name, rows in found for party in KINDS[name].parties)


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
