"""The groups of normal accounts on which false alarms are counted."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.chain.facts import ANALYST
from phish_assets.features.activity import has_enough_history
from phish_assets.features.flows import Floats, Indices
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import memoize

LEAST_POPULATION = 100  # fewer accounts cannot show a false-alarm rate of 1%


def is_dismissed(dataset: Dataset) -> NDArray[np.bool_]:
    """Return which accounts only the analyst calls normal.

    They were looked at because they scored high, so they teach a model much, and say nothing of false-alarm rates.
    """
    accounts = dataset.accounts
    return (accounts["label"].eq_missing("normal") & accounts["source"].eq_missing(ANALYST)).to_numpy()


@memoize
def populations(dataset: Dataset) -> dict[str, NDArray[np.bool_]]:
    """Return which accounts are the normal ones of each source. Dismissed alerts are in no population."""
    source = dataset.accounts.select(
        pl.when(pl.col("label") == "normal", pl.col("source") != ANALYST).then("source")
    ).to_series()
    return {name: source.eq_missing(name).to_numpy() for name in source.drop_nulls().unique().sort()}


def judged_populations(
    dataset: Dataset,
    among: Indices,
    least: int = LEAST_POPULATION,
    counts: Callable[[Dataset], NDArray[np.bool_]] = has_enough_history,
) -> dict[str, Indices]:
    """Return the rows of each population whose history `counts`. Small populations join the largest one."""
    chosen = np.isin(np.arange(len(dataset)), among) & counts(dataset)
    groups = {name: np.flatnonzero(members & chosen) for name, members in populations(dataset).items()}
    names = sorted((name for name in groups if len(groups[name])), key=lambda name: -len(groups[name]))
    merged = [name for name in names if name == names[0] or len(groups[name]) < least]
    joined = {" + ".join(merged): np.concatenate([groups[name] for name in merged])} if names else {}
    return joined | {name: groups[name] for name in names if name not in merged}


def threshold_for(budget: float, populations: Iterable[Floats | list[float]]) -> float:
    """Return the lowest score above which lies at most the budget's share of each population."""
    allowed = ((scores, min(int(budget * len(scores) + 1e-9), len(scores) - 1)) for scores in populations)
    return float(max(np.sort(scores)[-1 - alarms] for scores, alarms in allowed))
