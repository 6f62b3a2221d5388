"""Scores with their verdicts and reasons. The CLI, Python, Dagster and the served model all end up here."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from phish_assets.alerts.reasons import reasons
from phish_assets.errors import PhishError
from phish_assets.features.behaviour import behaviour_features
from phish_assets.models.package import BUNDLED, Model, champion_folder
from phish_assets.models.registry import RECIPES
from phish_assets.sources.facts import TIME, conform
from phish_assets.sources.files import Reading
from phish_assets.store.dataset import ACCOUNTS, LEAST_TRANSACTIONS, Dataset
from phish_assets.store.home import Home


def score_dataset(dataset: Dataset, history_until: pl.Series, model: Model) -> pl.DataFrame:
    """A row per account, in the dataset's order. An account without transactions has no score."""
    active = np.flatnonzero(dataset.activity["transactions"].to_numpy())
    scores = np.full(len(dataset), np.nan)
    if len(active):
        scores[active] = model.detector.predict(dataset, active)
    flagged, judged = scores > model.threshold, np.flatnonzero(dataset.is_judged)
    explained = pl.repeat(None, len(dataset), dtype=pl.String, eager=True)
    if len(judged) and hasattr(model.detector, "contributions"):
        contributions = model.detector.contributions(dataset, judged)
        explained.scatter(judged, reasons(behaviour_features(dataset)[judged], contributions, flagged[judged]))
    unexplained = (
        pl.when(pl.lit(dataset.is_judged))
        .then(pl.lit(f"{model.name} gives no reasons"))
        .when(pl.col("transactions") == 0)
        .then(pl.lit("no transaction of this account is held"))
        .otherwise(
            pl.format(f"a verdict needs {LEAST_TRANSACTIONS} transactions of value, and it has {{}}", "of_value")
        )
    )
    return dataset.accounts.hstack(dataset.activity).select(
        "address",
        score=pl.Series(scores, nan_to_null=True),
        verdict=pl.Series(
            np.select([~dataset.is_judged, flagged], ["too_little_history", "phishing"], "not_flagged"), dtype=pl.String
        ),
        transactions=pl.col("transactions").cast(pl.Int64),
        history_until=history_until.cast(TIME),
        complete=pl.col("complete").fill_null(False),
        known_label="label",
        model=pl.lit(model.version),
        reasons=pl.coalesce(explained, unexplained),
    )


def score_reading(reading: Reading, addresses: Sequence[str] | None, model: Model) -> pl.DataFrame:
    """Score the given addresses, or else every account whose history was read."""
    dataset, history_until = dataset_of_reading(reading, addresses)
    return score_dataset(dataset, history_until, model)


def dataset_of_reading(reading: Reading, addresses: Sequence[str] | None) -> tuple[Dataset, pl.Series]:
    if addresses is None and reading.coverage.is_empty() and not reading.transactions.is_empty():
        raise PhishError(
            "These transactions do not say whose history they are. Name the accounts to score, or add an "
            "`account` column."
        )
    held = reading.coverage.sort("until", "complete").unique("address", keep="last").sort("address")
    labels = reading.labels.sort("label").unique("address", keep="last").select("address", "label")
    accounts = only(held, addresses).join(labels, on="address", how="left", maintain_order="left")
    return Dataset.of_copies(conform(accounts, ACCOUNTS), reading.transactions), accounts["until"]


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
    from phish_assets.evaluation.tracking import Tracker

    tracker = Tracker(home)
    for run in tracker.find(recipe, version=name if digest else None):
        return tracker.load_model(run.data.tags["model_uri"])
    raise PhishError(f"{name} has not been trained in {home.root}. Import labelled accounts, then `phish run`.")


@lru_cache(maxsize=4)
def _loaded(folder: Path) -> Model:
    return Model.load(folder)
