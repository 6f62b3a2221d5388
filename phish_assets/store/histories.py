"""Reads held accounts and their histories from the warehouse, as known by a crawl date."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from phish_assets.chain.facts import TRANSACTIONS
from phish_assets.chain.token_facts import KINDS
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.facts import look_up, read_facts
from phish_assets.store.home import Home
from phish_assets.store.warehouse import large_query, named_query, query, reading


def held_accounts(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> pl.DataFrame:
    """The accounts whose history is held by a date, with their labels and `history_until`."""
    return query(home, named_query("held_accounts"), crawl_date=crawl_date, addresses=addresses)


def read_transactions(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> pl.DataFrame:
    """Their transactions, each with the `account` in whose history it stands."""
    schema = pl.Schema({"account": pl.String(), **TRANSACTIONS})
    sql, parameters = named_query("histories"), {"crawl_date": crawl_date, "addresses": addresses}
    if addresses is None:
        return large_query(home, sql, schema, **parameters)
    wanted = pl.Series(addresses, dtype=pl.String)
    return look_up(home, sql, schema, "transactions", KINDS["transactions"].parties, wanted, **parameters)


def read_internal_transfers(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> pl.DataFrame:
    """Return the internal transfers of the transactions in which these addresses had one, or all."""
    return read_facts(home, crawl_date, addresses, ["internal_transfers"])["internal_transfers"]


def read_dataset(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> Dataset:
    """The held accounts, or those of them in `addresses`, all in memory."""
    with reading(home):
        accounts = held_accounts(home, crawl_date, addresses).select(ACCOUNTS.names())
        rows = read_transactions(home, crawl_date, addresses), read_internal_transfers(home, crawl_date, addresses)
    return Dataset.of(accounts, *rows)
