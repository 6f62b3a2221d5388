"""Assesses the accounts in files, and finds the model to do it with."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors import large
from phish_assets.detectors.assessment import Assessment
from phish_assets.detectors.finding import Context
from phish_assets.detectors.payment_scam import predictions
from phish_assets.detectors.signs import among
from phish_assets.errors import PhishError
from phish_assets.models.package import BUNDLED, Model, champion_folder
from phish_assets.models.registry import RECIPES
from phish_assets.parts import in_parts
from phish_assets.sources.files import Reading
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.home import Home

ROWS_AT_ONCE = 250_000


def assess_reading(reading: Reading, addresses: Sequence[str] | None, model: Model, context: Context) -> Assessment:
    """Assess the given addresses, or else every account whose history was read."""
    accounts, is_large = _accounts_of_reading(reading, addresses), reading.transactions.height > large.MOST_ROWS
    judged, idle, transactions, facts = [], accounts, reading.transactions, reading.facts
    for rows in in_parts(transactions, pl.col("account"), ROWS_AT_ONCE):
        members = idle.filter(among("address", rows["account"].unique()))
        if members.height:
            judged.append(predicted(*_with_histories(members, rows, facts), model))
            idle = idle.remove(among("address", members["address"]))
    if idle.height or not judged:
        judged.append(predicted(*_with_histories(idle, transactions.clear(), facts), model))
    unfound = Assessment.of(only(pl.concat(judged), accounts["address"].to_list()), facts, context, model)
    return unfound.detected(large.by_accounts(facts) if is_large and reading.coverage.height else None)


def predicted(dataset: Dataset, history_until: pl.Series, model: Model) -> pl.DataFrame:
    """Return the dataset's accounts with the payment model's predictions."""
    return dataset.accounts.with_columns(history_until=history_until).hstack(predictions(dataset, model))


def dataset_of_reading(reading: Reading, addresses: Sequence[str]) -> tuple[Dataset, pl.Series]:
    rows = reading.transactions.filter(pl.col("account").is_in(addresses))
    return _with_histories(_accounts_of_reading(reading, addresses), rows, reading.facts)


def _accounts_of_reading(reading: Reading, addresses: Sequence[str] | None) -> pl.DataFrame:
    if addresses is None and reading.coverage.is_empty() and reading.transactions.height:
        raise PhishError(
            "These transactions do not say whose history they are. Name the accounts to score, or add an "
            "`account` column."
        )
    labels = reading.labels.sort("label").unique("address", keep="last").select("address", "label")
    return only(reading.coverage, addresses).join(labels, on="address", how="left", maintain_order="left")


def _with_histories(accounts: pl.DataFrame, rows: pl.DataFrame, facts: Facts) -> tuple[Dataset, pl.Series]:
    return Dataset.of_copies(conform(accounts, ACCOUNTS), rows, facts["internal_transfers"]), accounts["until"]


def only(accounts: pl.DataFrame, addresses: Sequence[str] | None) -> pl.DataFrame:
    """A row for each address, in their order, whether or not it is among the accounts."""
    if addresses is None:
        return accounts
    wanted = pl.DataFrame({"address": list(dict.fromkeys(addresses))}, {"address": pl.String})
    return wanted.join(accounts, on="address", how="left", maintain_order="left")


def chosen_model(home: Home, name: str = "champion") -> Model:
    """`champion`, `bundled`, a nightly model's newest run by its name, or a version as a score names it."""
    if name in ("champion", "bundled"):
        return _loaded(champion_folder(home.champion) if name == "champion" else BUNDLED)
    if name in {folder.name for folder in home.champion.glob("*/")}:
        return _loaded(home.champion / name)
    recipe, _, digest = name.partition("-")
    if recipe not in RECIPES or (digest and not digest.isalnum()):
        raise PhishError(
            f"There is no model called {name}. Choose champion, bundled, {', '.join(RECIPES)} or a version."
        )
    from phish_assets.training.tracking import Tracker

    tracker = Tracker(home)
    for run in tracker.find(recipe, version=name if digest else None):
        return tracker.load_model(run.data.tags["model_uri"])
    raise PhishError(f"{name} has not been trained in {home.root}. Import labelled accounts, then `phish run`.")


@lru_cache(maxsize=4)
def _loaded(folder: Path) -> Model:
    return Model.load(folder)
