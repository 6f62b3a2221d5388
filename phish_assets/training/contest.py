"""Whether a candidate should replace the champion, judged on accounts that neither trained on."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.stats import binom

from phish_assets.features.activity import can_be_flagged, has_enough_history
from phish_assets.features.flows import Floats
from phish_assets.models.package import Model
from phish_assets.models.populations import judged_populations, threshold_for
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk
from phish_assets.training.audits import WARNINGS
from phish_assets.training.metrics import auprc_gain
from phish_assets.training.splits import class_counts, held_out

LEAST_HELD_OUT = 100  # accounts of each class


@dataclass(frozen=True)
class Entrant:
    """A model with its scores for `held_out(dataset).test`. `name` is its recipe's."""

    name: str
    version: str
    threshold: float
    scores: Floats

    @classmethod
    def of(cls, model: Model, dataset: Dataset) -> "Entrant":
        return cls(model.name, model.version, model.threshold, _held_out_scores(dataset, model)["score"].to_numpy())


@cached_on_disk
def _held_out_scores(dataset: Dataset, model: Model) -> pl.DataFrame:
    return pl.DataFrame({"score": model.estimator.predict(dataset, held_out(dataset).test)})


@dataclass(frozen=True)
class Verdict:
    verdict: str
    why: str
    gain: float = 0.0  # in AUPRC


def contest(dataset: Dataset, audits: pl.DataFrame, candidate: Entrant, champion: Entrant, budget: float) -> Verdict:
    """Return `promoted` if the candidate deserves it, else `beaten` or `held back`, with the reasons."""
    test, blockers = held_out(dataset).test, audit_blockers(audits, candidate.name, champion.name)
    judged = has_enough_history(dataset)[test]
    counts, phishing = class_counts(dataset, test[judged]), dataset.is_phishing[test]
    if min(counts) < LEAST_HELD_OUT:
        few = (
            f"A contest needs {LEAST_HELD_OUT} held-out accounts a class, not {counts[0]} phishing, {counts[1]} normal."
        )
        return Verdict("held back", " ".join([few, *blockers]))
    gain, low, high = auprc_gain(phishing[judged], candidate.scores[judged], champion.scores[judged])
    lead = f"{candidate.name}'s lead in AUPRC, {gain:+.4f} ({low:+.4f} to {high:+.4f}),"
    if low <= 0:
        return Verdict("beaten", " ".join([f"{lead} is no clear gain.", *blockers]), gain)
    ours = np.mean(candidate.scores[judged & phishing] > candidate.threshold)
    theirs = np.mean(champion.scores[judged & phishing] > _threshold_within(budget, champion, dataset))
    recall = f"at its threshold it finds {ours:.1%} of the phishing accounts, against the champion's {theirs:.1%}."
    if ours < theirs:
        return Verdict("beaten", " ".join([f"{lead} is clear, but {recall}", *blockers]), gain)
    if blockers:
        return Verdict("held back", " ".join(blockers), gain)
    return Verdict("promoted", f"{lead} is clear, and {recall}", gain)


def audit_blockers(audits: pl.DataFrame, name: str, champion_recipe: str) -> list[str]:
    """Return what the audits hold against a recipe.

    On a population that it never saw, it may raise no more false alarms than the champion's recipe does, give or
    take two standard errors.
    """
    if name not in audits["model"]:
        return [f"{name} has not been audited."]
    bearing = audits.filter(pl.col("model").is_null() | (pl.col("model") == name))
    failed = bearing.filter(~pl.col("passed"), ~pl.col("audit").is_in(WARNINGS))
    theirs = pl.col("value_right")
    noise = ((theirs * (1 - theirs)).clip(0.01) / pl.col("accounts")).sqrt()
    worse = bearing.join(audits.filter(model=champion_recipe), on="population").filter(
        pl.col("value") > theirs + 2 * noise
    )
    pairs = worse.select("finding", theirs).iter_rows()
    return [*failed["finding"], *(f"{finding} The champion's recipe flags {share:.1%}." for finding, share in pairs)]


def _threshold_within(budget: float, champion: Entrant, dataset: Dataset) -> float:
    """Return the champion's threshold, raised if it clearly breaks the budget here: recall bought so is no merit."""
    test = held_out(dataset).test
    populations = judged_populations(dataset, test, counts=can_be_flagged).values()
    normal = [champion.scores[np.searchsorted(test, rows)] for rows in populations]
    broken = [each for each in normal if np.sum(each > champion.threshold) > binom.ppf(0.975, len(each), budget)]
    return threshold_for(budget, broken) if broken else champion.threshold
