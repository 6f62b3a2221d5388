"""Scores of the accounts in the store."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from phish_assets.alerts.scoring import chosen_model, only, score_dataset
from phish_assets.errors import PhishError
from phish_assets.models.package import Model
from phish_assets.sources.facts import conform
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.home import Home
from phish_assets.store.snapshots import held_accounts, open_snapshot, read_transactions
from phish_assets.store.warehouse import query


def dataset_of_store(home: Home, crawl_date: date, addresses: Sequence[str] | None) -> tuple[Dataset, pl.Series]:
    """The given addresses, held or not, or else every held account; and up to when each history is held."""
    accounts = only(held_accounts(home, crawl_date, addresses), addresses)
    return Dataset.of(conform(accounts, ACCOUNTS), read_transactions(home, crawl_date, addresses)), accounts[
        "history_until"
    ]


def score_store(home: Home, crawl_date: date, addresses: Sequence[str] | None, model: Model) -> pl.DataFrame:
    return with_known_labels(home, score_dataset(*dataset_of_store(home, crawl_date, addresses), model))


def night_model(home: Home, crawl_date: date) -> Model:
    """The champion of a crawl date that has been run."""
    decided = query(home, "SELECT version FROM champions WHERE crawl_date = $day", day=crawl_date)
    if decided.is_empty():
        raise PhishError(f"{crawl_date} has no champion yet. Materialize it, or run `phish run --date {crawl_date}`.")
    return chosen_model(home, decided.item())


def score_night(home: Home, crawl_date: date) -> pl.DataFrame:
    dataset = open_snapshot(home, crawl_date)
    held = only(held_accounts(home, crawl_date), dataset.accounts["address"].to_list())
    return score_dataset(dataset, held["history_until"], night_model(home, crawl_date))


def with_known_labels(home: Home, scores: pl.DataFrame) -> pl.DataFrame:
    """Show the store's label beside each score. A home without a store stays without one."""
    if not home.warehouse.exists():
        return scores
    labels = query(home, "SELECT address, label FROM labeled_accounts")
    joined = scores.join(labels, on="address", how="left", maintain_order="left")
    return joined.with_columns(known_label=pl.coalesce("label", "known_label")).drop("label")
