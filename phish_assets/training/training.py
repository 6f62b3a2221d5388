"""Turns a recipe into a model."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from phish_assets.code_version import code_version
from phish_assets.features.activity import can_be_flagged
from phish_assets.features.behaviour import behaviour_features
from phish_assets.features.flows import Floats, Indices
from phish_assets.features.profile import Profile
from phish_assets.models.estimator import Estimator, fitted
from phish_assets.models.package import Model
from phish_assets.models.populations import judged_populations, threshold_for
from phish_assets.models.registry import RECIPES
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import dataset_digest, fingerprint
from phish_assets.training.splits import FOLDS, fold_numbers, held_out
from phish_assets.workers import in_threads

BUDGET = 0.01  # the share of each normal population that a model may flag, unless the caller says otherwise


def recipe_version(name: str) -> str:
    """Return the version of the code that makes a model. It is also the `code_version` of the model's asset."""
    return code_version(RECIPES[name].estimator, fit_recipe)


def model_version(name: str, dataset: Dataset, budget: float = BUDGET) -> str:
    """Name a model by all that determines it, so that equal stores agree and an unchanged night is noticed."""
    parts = dataset_digest(dataset), recipe_version(name), RECIPES[name].promotable and budget
    return f"{name}-{fingerprint(*parts)[:10]}"


def train_model(name: str, dataset: Dataset, budget: float = BUDGET) -> Model:
    """Fit on all but the hold-out. A model that may become champion gets its threshold from the false-alarm
    budget, on out-of-fold scores; the others flag above 0.5, as in the papers."""
    learnt = fit_recipe(RECIPES[name].new(), dataset, budget if RECIPES[name].promotable else None)
    return Model(name, model_version(name, dataset, budget), *learnt)


def fit_recipe(recipe: Estimator, dataset: Dataset, budget: float | None) -> tuple[Estimator, float, Profile]:
    """Return the fitted estimator, its threshold, and what is usual for the normal accounts that it saw."""
    rows, threshold = held_out(dataset).train, 0.5
    with ThreadPoolExecutor(1) as beside_the_folds:
        whole = beside_the_folds.submit(fitted, recipe, dataset, rows)
        if budget:
            scores = out_of_fold_scores(recipe, dataset, rows)
            populations = judged_populations(dataset, rows, counts=can_be_flagged).values()
            threshold = threshold_for(budget, (scores[members] for members in populations))
        return whole.result(), threshold, normal_profile(dataset, rows)


def out_of_fold_scores(recipe: Estimator, dataset: Dataset, rows: Indices) -> Floats:
    """Return, for each of `rows`, the score of a model that did not train on it, and NaN for other accounts."""
    scores, folds = np.full(len(dataset), np.nan), fold_numbers(dataset)[rows]

    def score_fold(fold: int) -> None:
        left_out = rows[folds == fold]
        scores[left_out] = fitted(recipe, dataset, rows[folds != fold]).predict(dataset, left_out)

    in_threads(score_fold, range(FOLDS))
    return scores


def normal_profile(dataset: Dataset, rows: Indices) -> Profile:
    """Return the behaviour of the normal accounts among `rows`, each population counting equally."""
    populations = judged_populations(dataset, rows).values()
    weights = np.concatenate([np.full(len(members), 1 / len(members)) for members in populations])
    return Profile.of(behaviour_features(dataset)[np.concatenate(list(populations))], weights)
