"""Held accounts and their histories, as the models read them."""

from collections.abc import Sequence
from datetime import date

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import Facts
from phish_assets.features.effects import account_effects
from phish_assets.frames import reindex_by_address
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.facts import read_facts
from phish_assets.store.home import Home
from phish_assets.store.warehouse import named_query, query, reading


def dataset_of(facts: Facts, addresses: Sequence[str] | pl.Series, chain: Chain) -> Dataset:
    """Return the addresses, held or not, each with the transactions inside the span that is held of it."""
    accounts = reindex_by_address(facts["coverage"], addresses)
    spans = accounts.lazy().select("since", "until", account="address")
    sent = facts["transactions"].lazy().with_columns(account="from_address")
    received = sent.with_columns(account=pl.coalesce("to_address", "created_address"))
    sides = pl.concat([sent, received.filter(col("account") != col("from_address"))]).join(spans, on="account")
    rows = sides.filter(col("block_time") <= col("until"), (col("block_time") >= col("since")).fill_null(True))
    transactions = rows.collect(engine="in-memory")
    return Dataset.of(conform(accounts, ACCOUNTS), transactions, account_effects(facts, transactions, chain))


def held_accounts(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> pl.DataFrame:
    """Return the accounts whose transactions are held by a date, with their labels and `history_until`."""
    wanted = {"everyone": addresses is None, "addresses": [] if addresses is None else list(addresses)}
    return query(home, named_query("held_accounts"), crawl_date=crawl_date, **wanted)


def read_dataset(home: Home, crawl_date: date, addresses: Sequence[str] | None = None) -> Dataset:
    """Return the held accounts, or those of them in `addresses`, all in memory."""
    with reading(home):
        accounts = held_accounts(home, crawl_date, addresses).select(ACCOUNTS.names())
        facts = read_facts(home, crawl_date, addresses)
    unlabelled = dataset_of(facts, accounts["address"], home.chain)
    return Dataset(accounts, unlabelled.histories, unlabelled.effects)
