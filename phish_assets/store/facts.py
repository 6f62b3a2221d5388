"""Reads facts of every kind from the warehouse, as known by a crawl date."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import KINDS, MERGED, Facts
from phish_assets.store.home import Home
from phish_assets.store.warehouse import large_query, query, reading


def read_facts(
    home: Home, day: date, addresses: Sequence[str] | None = None, kinds: Collection[str] | None = None
) -> Facts:
    """Return all facts of these kinds, or those that the addresses take part in.

    With the latter come the other rows of the same transactions, and the `tokens` that any of the rows name.
    """
    kinds = [*MERGED, "coverage", "fact_coverage"] if kinds is None else kinds
    facts = Facts({name: KINDS[name].schema.to_frame() for name in kinds})
    with reading(home) as connection:
        held = [name for name in query(home, "SELECT DISTINCT part FROM loaded_facts")["part"] if name in kinds]

        def add(name: str, conditions: list[str], **values: pl.Series) -> None:
            for table, column in values.items():
                connection.register(table, column.to_frame("value").to_arrow())
            sql = " UNION ALL ".join(f"FROM {name}_on($day) WHERE {condition}" for condition in conditions)
            rows = conform(large_query(home, sql, KINDS[name].schema, day=day), KINDS[name].schema)
            facts[name] = pl.concat([facts[name], rows], rechunk=False)

        if addresses is None:
            for name in held:
                add(name, ["true"])
            return facts
        asked, hashed = pl.Series(addresses, dtype=pl.String), [name for name in held if "hash" in KINDS[name].schema]
        # A scan for each column is four times as quick as one for any of them.
        for name in held:
            if parties := KINDS[name].parties:
                legs = [f"{party} IN (FROM asked){_none_of(parties[:at])}" for at, party in enumerate(parties)]
                add(name, legs, asked=asked)
        found = {name: facts[name]["hash"] for name in hashed}
        for name in hashed:
            hashes = _distinct(found.values())
            if name in ("transactions", "calls"):  # a transaction has only one row in each
                hashes = hashes.filter(~hashes.is_in(found[name].implode()))
            if len(hashes):
                add(name, [f"hash IN (FROM hashes){_none_of(KINDS[name].parties)}"], hashes=hashes)
        if "tokens" in held:
            named = _distinct(facts[name]["token"] for name in held if "token" in KINDS[name].schema)
            add("tokens", ["token IN (FROM named)"], named=named)
    return facts


def _distinct(columns: Iterable[pl.Series]) -> pl.Series:
    return pl.concat([pl.Series(dtype=pl.String), *columns]).drop_nulls().unique()


def _none_of(parties: Sequence[str]) -> str:
    return "".join(f" AND NOT EXISTS (FROM asked WHERE value = {party})" for party in parties)
