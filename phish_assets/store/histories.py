"""Reads held accounts and their histories from the warehouse, as known by a crawl date."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import polars as pl

from phish_assets.chain.facts import TRANSACTIONS
from phish_assets.chain.token_facts import KINDS
from phish_assets.features.effects import EFFECT_FACTS, account_effects
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.facts import look_up, read_facts
from phish_assets.store.home import Home
from phish_assets.store.warehouse import large_query, named_query, query, reading


def held_accounts(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> pl.DataFrame:
    """The accounts whose history is held by a date, with their labels and `history_until`."""
    return query(home, **_of_addresses(named_query("held_accounts"), addresses), crawl_date=crawl_date)


def read_transactions(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> pl.DataFrame:
    """Their transactions, each with the `account` in whose history it stands."""
    schema = pl.Schema({"account": pl.String(), **TRANSACTIONS})
    asked = _of_addresses(named_query("histories"), addresses)
    asked.update(schema=schema, crawl_date=crawl_date)
    if addresses is None:
        return large_query(home, **asked)
    wanted = pl.Series(addresses, dtype=pl.String)
    return look_up(home, kind="transactions", columns=KINDS["transactions"].parties, values=wanted, **asked)


def read_effects(
    home: Home, crawl_date: date, transactions: pl.DataFrame, addresses: Sequence[str] | None = None
) -> pl.DataFrame:
    """Return the effects of the accounts whose `transactions` these are: some addresses, or all that are held."""
    loaded = query(home, "SELECT DISTINCT part FROM loaded_facts")["part"]
    kinds = [*EFFECT_FACTS, "coverage", "fact_coverage"] if loaded.is_in(EFFECT_FACTS).any() else []
    # Some accounts' transactions lead to the other rows of those transactions, such as what a payer got back.
    facts = read_facts(home, crawl_date, addresses, [*kinds, "transactions"] if kinds and addresses else kinds)
    return account_effects(facts, transactions, home.chain)


def read_dataset(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> Dataset:
    """The held accounts, or those of them in `addresses`, all in memory."""
    with reading(home):
        accounts = held_accounts(home, crawl_date, addresses).select(ACCOUNTS.names())
        rows = read_transactions(home, crawl_date, addresses)
        effects = read_effects(home, crawl_date, rows, addresses)
    return Dataset.of(accounts, rows, effects)


def _of_addresses(sql: str, addresses: Sequence[str] | None) -> dict[str, Any]:
    """Return the arguments that run a query for some addresses or all. An OR would keep its filter from the scans."""
    if addresses is None:
        return {"sql": sql.replace("address IN $addresses", "true")}
    return {"sql": sql, "addresses": list(addresses)}
