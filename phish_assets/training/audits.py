"""Tests of whether a good score would mean anything."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from phish_assets.features.activity import activity, has_enough_history
from phish_assets.features.behaviour import THEMES, behaviour_features
from phish_assets.features.flows import Indices
from phish_assets.features.papers import account_features
from phish_assets.features.profile import Profile
from phish_assets.models.estimator import Estimator, fitted
from phish_assets.models.package import BUNDLED, read_profile
from phish_assets.models.populations import judged_populations, populations, threshold_for
from phish_assets.models.registry import RECIPES
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk, memoize
from phish_assets.training.splits import held_out, sampled
from phish_assets.training.training import normal_profile
from phish_assets.workers import in_threads

GIVEAWAY_AUROC = 0.98  # above this, one fact all but states the label
MOST_DATE_AUROC = 0.8  # above this, a model that reads the date is flattered
MOST_UNSEEN_FALSE_ALARMS = 0.05  # five times the budget: past that, an analyst's queue is mostly noise
MOST_UNFAMILIAR = 0.25
SHUFFLED_ACCOUNTS = 2000  # to train on; a model that reads the labels needs no more to show it

# These bar no promotion by themselves: no candidate reads the date, and on an unseen population it need only be
# no worse than the champion's recipe.
WARNINGS = {"date_alone", "unseen_population"}

AUDIT_COLUMNS = pl.Schema(
    {
        "audit": str,
        "model": str,
        "passed": bool,
        "value": float,
        "limit": float,
        "finding": str,
        "population": str,
        "accounts": int,
    }
)


@dataclass(frozen=True)
class Audit:
    """`model` is None for an audit of the data, which bears on every model. It passes if `value <= limit`."""

    audit: str
    model: str | None
    value: float
    limit: float
    finding: str
    population: str | None = None
    accounts: int | None = None


def run_audits(dataset: Dataset, models: list[str]) -> pl.DataFrame:
    """Return the audits of the data, and of each of these models. Each is run once per dataset."""
    return pl.concat(
        [_of_data(dataset, read_profile(BUNDLED)), *(_of_model(dataset, name, RECIPES[name].new()) for name in models)]
    )


@cached_on_disk
def _of_data(dataset: Dataset, ordinary: Profile) -> pl.DataFrame:
    shortcuts = [audit(dataset) for audit in (date_alone, source_alone, best_single_feature)]
    return _table([*shortcuts, ordinary_normals(dataset, ordinary)])


@cached_on_disk
def _of_model(dataset: Dataset, name: str, recipe: Estimator) -> pl.DataFrame:
    with ThreadPoolExecutor(1) as thread:
        shuffled = thread.submit(shuffled_labels, dataset, name, recipe)
        unseen = unseen_population(dataset, name, recipe)
    return _table([shuffled.result(), *unseen])


def _table(audits: list[Audit]) -> pl.DataFrame:
    return pl.DataFrame([{**asdict(audit), "passed": audit.value <= audit.limit} for audit in audits], AUDIT_COLUMNS)


def date_alone(dataset: Dataset) -> Audit:
    auroc = _auroc_from(dataset, activity(dataset)["first"].to_numpy())
    finding = f"The date of an account's first transaction alone predicts the label with AUROC {auroc:.3f}."
    if auroc > MOST_DATE_AUROC:
        finding += " The classes were not sampled from the same days, which flatters any model that reads the date."
    return Audit("date_alone", None, auroc, MOST_DATE_AUROC, finding)


def source_alone(dataset: Dataset) -> Audit:
    collectors = dataset.accounts["collector"].fill_null("").to_dummies().to_numpy()
    auroc = _auroc_from(dataset, collectors)
    finding = f"The source of an account's history alone predicts the label with AUROC {auroc:.3f}."
    return Audit("source_alone", None, auroc, GIVEAWAY_AUROC, finding)


def best_single_feature(dataset: Dataset) -> Audit:
    rows = np.flatnonzero(sampled(dataset))
    features = pl.concat([account_features(dataset), behaviour_features(dataset)], how="horizontal")[rows]
    phishing = dataset.is_phishing[rows]
    # AUROC is the share of (phishing, normal) pairs in the right order, which mean ranks give for all columns.
    ranks = features.select(pl.all().cast(pl.Float64).fill_null(-np.inf).rank()).filter(phishing).mean().row(0)
    aurocs = 0.5 + np.abs((np.array(ranks) - (phishing.sum() + 1) / 2) / (~phishing).sum() - 0.5)
    best = int(aurocs.argmax())
    finding = f"The best single feature, {features.columns[best]}, predicts the label with AUROC {aurocs[best]:.3f}."
    return Audit("best_single_feature", None, float(aurocs[best]), GIVEAWAY_AUROC, finding)


def ordinary_normals(dataset: Dataset, ordinary: Profile) -> Audit:
    """Return how many ordinary accounts lie outside our normal ones' range, where a model says nothing sound.

    Features of tokens and approvals are left out: few accounts have them, and which do depends on the collector.
    """
    ours = normal_profile(dataset, held_out(dataset).train).percentiles
    outside = {
        name: ordinary.share_below(name, ours[name][5]) + ordinary.share_above(name, ours[name][95])
        for name in (ours.keys() & ordinary.percentiles.keys()) - {*THEMES["assets"]}
    }
    worst = max(sorted(outside), key=outside.__getitem__)
    likeness = "unlike" if outside[worst] > MOST_UNFAMILIAR else "like"
    finding = (
        f"This store's normal accounts are {likeness} ordinary ones: {outside[worst]:.0%} of ordinary accounts lie "
        f"outside their middle 90% in {worst}, the feature that differs most (median {ours[worst][50]:.3g} here, "
        f"{ordinary.median(worst):.3g} among ordinary accounts)."
    )
    return Audit("ordinary_normals", None, outside[worst], MOST_UNFAMILIAR, finding)


def shuffled_labels(dataset: Dataset, name: str, recipe: Estimator) -> Audit:
    """With labels dealt at random, a model that beats chance has seen its test accounts' labels."""
    shuffled = _shuffled(dataset)
    split = held_out(shuffled)
    phishing = shuffled.is_phishing[split.test]
    scores = fitted(recipe, shuffled, split.train).predict(shuffled, split.test)
    auroc = float(roc_auc_score(phishing, scores)) if 0 < phishing.sum() < len(phishing) else 0.5
    noise = np.sqrt((len(phishing) + 1) / (12 * max(1, phishing.sum() * (~phishing).sum())))
    finding = f"With shuffled labels {name} has AUROC {auroc:.3f}; chance is 0.5, give or take {noise:.3f}."
    return Audit("shuffled_labels", name, auroc, float(0.5 + 4 * noise), finding)


@memoize
def _shuffled(dataset: Dataset) -> Dataset:
    """Return the held-out accounts and some of the others, with their labels dealt anew. The rest are emptied."""
    split, random, order = held_out(dataset), np.random.default_rng(0), np.arange(len(dataset))
    taught = random.permutation(split.train[sampled(dataset)[split.train]])[:SHUFFLED_ACCOUNTS]
    rows = np.union1d(taught, split.test)
    order[rows] = random.permutation(rows)
    kept = dataset.with_rows(lambda table: table.filter(pl.col("owner").is_in(rows)))
    return replace(kept, accounts=dataset.accounts.with_columns(pl.col("label", "source").gather(order)))


def unseen_population(dataset: Dataset, name: str, recipe: Estimator, budget: float = 0.01) -> list[Audit]:
    """Leave each normal population wholly out, set the threshold on the others' hold-out, count false alarms."""
    split, left_out = held_out(dataset), _populations_to_leave_out(dataset)

    def audit(population: str) -> Audit | None:
        members = left_out[population]
        others = judged_populations(dataset, np.setdiff1d(split.test, members)).values()
        if not others:
            return None
        estimator = fitted(recipe, dataset, np.setdiff1d(split.train, members))
        threshold = threshold_for(budget, (estimator.predict(dataset, rows) for rows in others))
        judged = members[has_enough_history(dataset)[members]]
        share = float(np.mean(estimator.predict(dataset, judged) > threshold))
        finding = (
            f"Trained without the normal accounts of {population}, {name} flags {share:.1%} of those {len(judged):,} "
            f"at a threshold that flags {budget:.0%} of the other normal accounts."
        )
        return Audit("unseen_population", name, share, MOST_UNSEEN_FALSE_ALARMS, finding, population, len(judged))

    return [found for found in in_threads(audit, left_out) if found]


def _populations_to_leave_out(dataset: Dataset) -> dict[str, Indices]:
    judged = judged_populations(dataset, np.arange(len(dataset)))
    if len(judged) > 1:
        empty = np.zeros(len(dataset), dtype=bool)  # a merged population has no source of its own
        return {
            name: np.union1d(rows, np.flatnonzero(populations(dataset).get(name, empty)))
            for name, rows in judged.items()
        }
    ((name, rows),) = judged.items()
    by_age = rows[np.argsort(activity(dataset)["first"].to_numpy()[rows], kind="stable")]
    return {f"{name}'s newest third": by_age[-(len(rows) // 3) :]}


def _auroc_from(dataset: Dataset, fact: NDArray[np.number]) -> float:
    rows = np.flatnonzero(sampled(dataset))
    tree = DecisionTreeClassifier(max_leaf_nodes=16, min_samples_leaf=5, random_state=0)
    features, phishing = fact[rows].reshape(len(rows), -1), dataset.is_phishing[rows]
    folds = StratifiedKFold(shuffle=True, random_state=0)
    scores = cross_val_predict(tree, features, phishing, cv=folds, method="predict_proba")[:, 1]
    return float(roc_auc_score(phishing, scores))
