"""Reads held accounts and their histories from the warehouse, as known by a crawl date."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from phish_assets.chain.facts import TRANSACTIONS
from phish_assets.parts import collected
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.home import Home
from phish_assets.store.warehouse import named_query, query, reading


def held_accounts(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> pl.DataFrame:
    """The accounts whose history is held by a date, with their labels and `history_until`."""
    return query(home, named_query("held_accounts"), crawl_date=crawl_date, addresses=addresses)


def read_transactions(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> pl.DataFrame:
    """Their transactions, each with the `account` in whose history it stands."""
    with reading(home) as connection:
        rows = connection.sql(named_query("histories"), params={"crawl_date": crawl_date, "addresses": addresses})
        batches = map(pl.DataFrame, rows.to_arrow_reader(250_000))
        return collected(batches, pl.Schema({"account": pl.String(), **TRANSACTIONS}))


def read_dataset(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> Dataset:
    """The held accounts, or those of them in `addresses`, all in memory."""
    accounts = held_accounts(home, crawl_date, addresses).select(ACCOUNTS.names())
    return Dataset.of(accounts, read_transactions(home, crawl_date, addresses))
