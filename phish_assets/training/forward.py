"""The forward test: can a recipe find phishing accounts newer than all that it was trained on?

Normal accounts are scored out of fold. One threshold keeps every normal population within the false-alarm
budget, and recall is averaged over the fold models.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

import numpy as np
import polars as pl

from phish_assets.errors import PhishError
from phish_assets.features.activity import activity, can_be_flagged, first_days, has_enough_history
from phish_assets.features.flows import Floats, Indices
from phish_assets.models.estimator import Estimator, fitted
from phish_assets.models.populations import judged_populations, threshold_for
from phish_assets.models.registry import RECIPES
from phish_assets.store.dataset import DAY, Dataset
from phish_assets.training.metrics import RESAMPLES, average_precision, interval
from phish_assets.training.splits import FOLDS, LEAST_TO_TRAIN, fold_numbers, sampled, usable
from phish_assets.workers import in_threads

EARLY_DAYS = (30, 7, 1)
BASE_RATE = 1 / 300
LEAST_LATER = 100  # the default cut-off leaves this many phishing accounts to test on, if it can


@dataclass(frozen=True)
class ForwardSplit:
    cutoff: date
    earlier: Indices
    later: Indices
    normal: Indices


@dataclass(frozen=True)
class Scored:
    """`later` has a row per fold model and a column per judged phishing account; `normal` is by population."""

    later: Floats
    normal: dict[str, Floats]

    def measures(self) -> dict[str, float]:
        threshold = threshold_for(0.01, self.normal.values())
        recall = float(np.mean(self.later > threshold))
        false_alarms = max(float(np.mean(scores > threshold)) for scores in self.normal.values())
        caught = recall * BASE_RATE
        scores = np.concatenate([self.later.ravel(), *self.normal.values()])
        phishing = np.arange(len(scores)) < self.later.size
        return {
            "recall_at_1pct": recall,
            "recall_at_0.1pct": float(np.mean(self.later > threshold_for(0.001, self.normal.values()))),
            "auprc": average_precision(phishing, scores, np.where(phishing, 1 / FOLDS, 1)),
            "precision_at_1_in_300": caught / (caught + false_alarms * (1 - BASE_RATE)) if caught else 0.0,
        }

    def with_intervals(self) -> dict[str, float]:
        """Return each measure with the `_low` and `_high` end of its bootstrap interval."""
        random = np.random.default_rng(0)
        samples = [self._resampled(random).measures() for _ in range(RESAMPLES)]
        row: dict[str, float] = {}
        for measure, value in self.measures().items():
            low, high = interval([sample[measure] for sample in samples])
            row |= {measure: value, f"{measure}_low": low, f"{measure}_high": high}
        return row

    def _resampled(self, random: np.random.Generator) -> "Scored":
        normal = {name: random.choice(scores, len(scores)) for name, scores in self.normal.items()}
        return Scored(random.choice(self.later, self.later.shape[1], axis=1), normal)


def forward_split(dataset: Dataset, cutoff: date | None = None, until: date | None = None) -> ForwardSplit:
    """Phishing accounts first seen before `cutoff` train; the rest test, unless first seen from `until` on."""
    first = activity(dataset)["first"].fill_null(0).to_numpy()
    phishing = usable(dataset) & dataset.is_phishing & (first < (_seconds(until) if until else np.inf))
    normal = np.flatnonzero(usable(dataset) & ~dataset.is_phishing)
    judged = first[phishing & has_enough_history(dataset)]
    if min(len(judged), normals := (has_enough_history(dataset) & sampled(dataset))[normal].sum()) < 2 * LEAST_TO_TRAIN:
        raise PhishError(
            f"Too little data for a forward test: {len(judged)} phishing and {normals} normal "
            f"accounts have enough history, and it needs {2 * LEAST_TO_TRAIN} of each."
        )
    cutoff = cutoff or _default_cutoff(np.sort(judged))
    before = int(np.sum(judged < _seconds(cutoff)))
    if before < LEAST_TO_TRAIN or before == len(judged):
        raise PhishError(
            f"The cut-off {cutoff} leaves {before} phishing accounts to train on and {len(judged) - before} to test "
            f"on. They were first seen from {_day(judged.min())} to {_day(judged.max())}: choose a cut-off between."
        )
    late = first >= _seconds(cutoff)
    return ForwardSplit(cutoff, np.flatnonzero(phishing & ~late), np.flatnonzero(phishing & late), normal)


def forward_test(
    dataset: Dataset, split: ForwardSplit, models: list[str], on_model: Callable[[str], None] = lambda name: None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a row per model and length of history, and the share that each model flags in each group."""
    results, groups = [], []
    for name in models:
        on_model(name)
        recipe, views = RECIPES[name].new(), {"whole": dataset}
        if recipe.scores_new_accounts:
            views |= {f"first {days} day{'s' * (days > 1)}": first_days(dataset, days) for days in EARLY_DAYS}
        fits = fold_models(dataset, split, recipe)
        for history, view in views.items():
            later = split.later[has_enough_history(view)[split.later]]
            populations = judged_populations(view, split.normal)
            row: dict[str, Any] = {"model": name, "history": history}
            if len(later) and populations:
                by_model, out_of_fold = fold_scores(view, split, fits)
                scored = Scored(by_model[:, later], {key: out_of_fold[rows] for key, rows in populations.items()})
                row |= scored.with_intervals()
                if view is dataset:
                    flagged = _by_group(dataset, later, populations, scored)
                    groups.append(flagged.insert_column(0, pl.lit(name).alias("model")))
            results.append(row | {"judged": len(later), "too_little_history": len(split.later) - len(later)})
    return pl.DataFrame(results).with_columns(cutoff=split.cutoff), pl.concat(groups)


def fold_models(dataset: Dataset, split: ForwardSplit, recipe: Estimator) -> list[Estimator]:
    """Return a model for each fold, fitted on the earlier phishing accounts and the other folds' normal ones."""
    folds = fold_numbers(dataset)[split.normal]
    return in_threads(
        lambda fold: fitted(recipe, dataset, np.union1d(split.earlier, split.normal[folds != fold])), range(FOLDS)
    )


def fold_scores(dataset: Dataset, split: ForwardSplit, models: list[Estimator]) -> tuple[Floats, Floats]:
    """Return each model's scores of the later phishing accounts, and each normal account's score out of fold.

    The first has a row per model, and both have a place for every account. It is 0 for one that cannot be flagged.
    """
    later, normal = (rows[can_be_flagged(dataset)[rows]] for rows in (split.later, split.normal))
    by_model, out_of_fold = np.zeros((len(models), len(dataset))), np.zeros(len(dataset))
    for fold, model in enumerate(models):
        left_out = normal[fold_numbers(dataset)[normal] == fold]
        scores = model.predict(dataset, np.concatenate([later, left_out]))
        by_model[fold, later], out_of_fold[left_out] = np.split(scores, [len(later)])
    return by_model, out_of_fold


def _by_group(dataset: Dataset, later: Indices, populations: dict[str, Indices], scored: Scored) -> pl.DataFrame:
    """At the 1% threshold, `flagged` is recall for phishing accounts and the false-alarm rate for normal ones."""
    threshold = threshold_for(0.01, scored.normal.values())
    traits = activity(dataset).select(
        senders=_band(pl.col("payers"), [5, 15]),
        transactions=_band(pl.col("payments"), [10, 50]),
        age_in_days=_band((pl.col("last") - pl.col("first")) // DAY, [7, 90]),
    )
    parts = [("phishing", "later phishing", later, np.mean(scored.later > threshold, axis=0))]
    parts += [("normal", name, rows, scored.normal[name] > threshold) for name, rows in populations.items()]
    accounts = pl.concat(
        traits[rows].with_columns(label=pl.lit(label), population=pl.lit(name), flagged=flagged.astype(float))
        for label, name, rows, flagged in parts
    )
    return (
        accounts.unpivot(index=["label", "flagged"], variable_name="by", value_name="group")
        .group_by("by", "group", "label")
        .agg(accounts=pl.len(), flagged=pl.col("flagged").mean())
        .sort("by", pl.col("label") == "normal", pl.col("group").str.extract(r"^(\d+)").cast(pl.Int32), "group")
    )


def _band(count: pl.Expr, limits: list[int]) -> pl.Expr:
    low, high = limits
    few, some, many = (pl.lit(text) for text in (f"0 to {low}", f"{low + 1} to {high}", f"{high + 1} or more"))
    return pl.when(count <= low).then(few).when(count <= high).then(some).otherwise(many)


def _default_cutoff(first_seen: Indices) -> date:
    """Return the last New Year with enough phishing accounts after it and most before; else leave the last fifth."""
    new_year = _day(first_seen[-min(LEAST_LATER, len(first_seen))]).replace(month=1, day=1)
    if np.mean(first_seen < _seconds(new_year)) >= 0.5:
        return new_year
    return _day(first_seen[len(first_seen) * 4 // 5])


def _seconds(day: date) -> int:
    return int(datetime.combine(day, time.min, UTC).timestamp())


def _day(seconds: float) -> date:
    return datetime.fromtimestamp(seconds, UTC).date()
