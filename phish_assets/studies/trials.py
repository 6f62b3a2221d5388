"""The unit of a study's work: one method, fitted and tested on one split. Trials run anywhere, in any order."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phish_assets.models.estimator import Estimator
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import StoredDataset, cached_on_disk, derived_file
from phish_assets.store.snapshots import open_dataset
from phish_assets.training.metrics import classification_metrics
from phish_assets.training.splits import Split


@dataclass(frozen=True)
class Trial:
    """`labels` say which row of which table the result belongs to."""

    estimator: Estimator
    split: Split
    labels: dict[str, Any]


@dataclass(frozen=True)
class Runner:
    """Results are kept beside the dataset, so an interrupted study resumes.

    `on_progress` gets done and total. `seed` draws the splits, and starts each method.
    """

    dataset: StoredDataset
    executor: Executor
    on_progress: Callable[[int, int], None]
    seed: int = 0

    def run(self, trials: Sequence[Trial]) -> pl.DataFrame:
        """Return a row per trial: its labels, its metrics, `seconds` and `embed_seconds`."""
        files = {derived_file(self.dataset, trial_result, trial.estimator, trial.split): trial for trial in trials}
        pending = [trial for path, trial in files.items() if not path.exists()]
        futures = [self.executor.submit(run_trial, self.dataset.folder, trial) for trial in pending]
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            self.on_progress(done, len(futures))
        results = pl.concat([trial_result(self.dataset, trial.estimator, trial.split) for trial in trials])
        return pl.DataFrame([trial.labels for trial in trials], infer_schema_length=None).hstack(results)


def run_trial(folder: Path, trial: Trial) -> None:
    trial_result(open_dataset(folder), trial.estimator, trial.split)


@cached_on_disk
def trial_result(dataset: Dataset, estimator: Estimator, split: Split) -> pl.DataFrame:
    embedding = estimator.embedding_seconds(dataset)
    started = time.perf_counter()
    scores = replace(estimator).fit(dataset, split.train).predict(dataset, split.test)
    seconds = {"seconds": time.perf_counter() - started, "embed_seconds": embedding or np.nan}
    return pl.DataFrame(classification_metrics(dataset.is_phishing[split.test], scores) | seconds).fill_nan(None)


def summarised(results: pl.DataFrame, by: Sequence[str], metrics: Sequence[str]) -> pl.DataFrame:
    """Return means over folds or repeats, with the spread of F1. `seconds` is one fit and test, embedding included."""
    return results.group_by(by, maintain_order=True).agg(
        pl.col(metrics).mean(),
        f1_std=pl.col("f1").std(),
        seconds=(pl.col("seconds") + pl.col("embed_seconds").fill_null(0)).mean(),
        embed_seconds=pl.col("embed_seconds").mean(),
    )
