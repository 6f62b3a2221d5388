"""Scores with their verdicts and reasons. The CLI, Python, Dagster and the served model all end up here."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from phish_assets.chain.facts import TIME, conform
from phish_assets.detectors.reasons import EXPLAINED, reasons
from phish_assets.errors import PhishError
from phish_assets.features.behaviour import behaviour_features
from phish_assets.models.package import BUNDLED, Model, champion_folder
from phish_assets.models.registry import RECIPES
from phish_assets.sources.files import Reading
from phish_assets.store.dataset import ACCOUNTS, LEAST_TRANSACTIONS, Dataset
from phish_assets.store.home import Home

ROWS_AT_ONCE = 250_000


def score_dataset(dataset: Dataset, history_until: pl.Series, model: Model) -> pl.DataFrame:
    """A row per account, in the dataset's order."""
    return score_rows(dataset.accounts.with_columns(history_until=history_until), predictions(dataset, model), model)


def score_rows(accounts: pl.DataFrame, judged: pl.DataFrame, model: Model) -> pl.DataFrame:
    """The columns of `phish score`."""
    return judged.hstack(accounts.select("address", "history_until", "complete", "label")).select(
        "address",
        "score",
        "verdict",
        "transactions",
        pl.col("history_until").cast(TIME),
        pl.col("complete").fill_null(False),
        known_label="label",
        model=pl.lit(model.version),
        reasons="reasons",
    )


def predictions(dataset: Dataset, model: Model) -> pl.DataFrame:
    """What follows from each account's history alone. An account without transactions has no score."""
    return dataset.table(f"predictions_{model.version}", lambda: _judge(dataset, model))


def _judge(dataset: Dataset, model: Model) -> pl.DataFrame:
    active = np.flatnonzero(dataset.activity["transactions"].to_numpy())
    scores = np.full(len(dataset), np.nan)
    if len(active):
        scores[active] = model.detector.predict(dataset, active)
    flagged, judged = scores > model.threshold, np.flatnonzero(dataset.has_enough_history)
    explained = pl.DataFrame(schema={"owner": pl.UInt32, **EXPLAINED})
    if len(judged) and hasattr(model.detector, "contributions"):
        contributions = model.detector.contributions(dataset, judged)
        explained = reasons(behaviour_features(dataset)[judged], contributions, flagged[judged])
        explained = explained.with_columns(owner=pl.Series(judged, dtype=pl.UInt32))
    unexplained = (
        pl.when(pl.lit(dataset.has_enough_history))
        .then(pl.lit(f"{model.name} gives no reasons"))
        .when(pl.col("transactions") == 0)
        .then(pl.lit("no transaction of this account is held"))
        .otherwise(
            pl.format(f"a verdict needs {LEAST_TRANSACTIONS} transactions of value, and it has {{}}", "of_value")
        )
    )
    verdicts = np.select([~dataset.has_enough_history, flagged], ["too_little_history", "phishing"], "not_flagged")
    return dataset.activity.hstack(dataset.per_account(explained)).select(
        "themes",
        score=pl.Series(scores, nan_to_null=True),
        verdict=pl.Series(verdicts, dtype=pl.String),
        transactions=pl.col("transactions").cast(pl.Int64),
        reasons=pl.coalesce("reasons", unexplained),
    )


def score_reading(reading: Reading, addresses: Sequence[str] | None, model: Model) -> pl.DataFrame:
    """Score the given addresses, or else every account whose history was read, some histories at a time."""
    accounts = _accounts_of_reading(reading, addresses)
    if reading.rows.height <= ROWS_AT_ONCE:
        return score_dataset(*_with_histories(accounts, reading.transactions), model)
    scores, idle = [], accounts
    for rows in reading.rows.parts(ROWS_AT_ONCE):
        members = idle.join(rows, left_on="address", right_on="account", how="semi")
        if members.height:
            scores.append(score_dataset(*_with_histories(members, rows), model))
            idle = idle.join(members, on="address", how="anti")
    scores.append(score_dataset(*_with_histories(idle, rows.clear()), model))
    return only(pl.concat(scores), accounts["address"].to_list())


def dataset_of_reading(reading: Reading, addresses: Sequence[str]) -> tuple[Dataset, pl.Series]:
    rows = reading.rows.scan().filter(pl.col("account").is_in(addresses)).collect()
    return _with_histories(_accounts_of_reading(reading, addresses), rows)


def _accounts_of_reading(reading: Reading, addresses: Sequence[str] | None) -> pl.DataFrame:
    if addresses is None and reading.coverage.is_empty() and reading.rows.height:
        raise PhishError(
            "These transactions do not say whose history they are. Name the accounts to score, or add an "
            "`account` column."
        )
    labels = reading.labels.sort("label").unique("address", keep="last").select("address", "label")
    return only(reading.coverage, addresses).join(labels, on="address", how="left", maintain_order="left")


def _with_histories(accounts: pl.DataFrame, rows: pl.DataFrame) -> tuple[Dataset, pl.Series]:
    return Dataset.of_copies(conform(accounts, ACCOUNTS), rows), accounts["until"]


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
