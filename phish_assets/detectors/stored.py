"""Scores of the accounts in the store."""

from collections.abc import Sequence
from datetime import date
from functools import partial

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.assessment import Assessment
from phish_assets.detectors.finding import Context
from phish_assets.detectors.payment_scam import predictions
from phish_assets.detectors.scoring import chosen_model, only, score_dataset
from phish_assets.errors import PhishError
from phish_assets.models.package import Model
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.histories import held_accounts, read_transactions
from phish_assets.store.home import Home
from phish_assets.store.snapshots import Map, Snapshot, take_snapshot
from phish_assets.store.warehouse import query

ACCOUNTS_AT_ONCE = 5_000


def dataset_of_store(home: Home, crawl_date: date, addresses: Sequence[str]) -> tuple[Dataset, pl.Series]:
    """The given addresses, held or not, and up to when each history is held."""
    accounts = only(held_accounts(home, crawl_date, addresses), addresses)
    dataset = Dataset.of(conform(accounts, ACCOUNTS), read_transactions(home, crawl_date, addresses))
    return dataset, accounts["history_until"]


def score_store(home: Home, crawl_date: date, addresses: Sequence[str] | None, model: Model) -> pl.DataFrame:
    """Score the given addresses, or else every held account."""
    if addresses is None:
        return score_snapshot(take_snapshot(home, crawl_date), model)
    chunks = pl.DataFrame({"address": addresses}).unique(maintain_order=True).iter_slices(ACCOUNTS_AT_ONCE)
    datasets = (dataset_of_store(home, crawl_date, chunk["address"].to_list()) for chunk in chunks)
    return with_known_labels(home, pl.concat(score_dataset(dataset, until, model) for dataset, until in datasets))


def score_snapshot(snapshot: Snapshot, model: Model, map: Map = map) -> pl.DataFrame:
    """Only the histories that this model has not scored before are read."""
    judged = snapshot.table(partial(predictions, model=model), map)
    return Assessment.of(snapshot.accounts.with_columns(judged), Facts(), Context()).detected().scores


def night_model(home: Home, crawl_date: date) -> Model:
    """The champion of a crawl date that has been run."""
    decided = query(home, "SELECT version FROM champions WHERE crawl_date = $day", day=crawl_date)
    if decided.is_empty():
        raise PhishError(f"{crawl_date} has no champion yet. Materialize it, or run `phish run --date {crawl_date}`.")
    return chosen_model(home, decided.item())


def with_known_labels(home: Home, scores: pl.DataFrame) -> pl.DataFrame:
    """Show the store's label beside each score. A home without a store stays without one."""
    if not home.warehouse.exists():
        return scores
    labels = query(home, "SELECT address, label FROM labeled_accounts")
    joined = scores.join(labels, on="address", how="left", maintain_order="left")
    return joined.with_columns(known_label=pl.coalesce("label", "known_label")).drop("label")
