"""The scikit-learn classifiers that sit on top of embeddings."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self
from zipfile import ZIP_DEFLATED

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM
from sklearn.tree import DecisionTreeClassifier

from phish_assets.features.flows import Floats


class ShortMLP(MLPClassifier):
    """Trains for `max_iter` epochs by design, so stopping there deserves no warning."""

    def fit(self, features: NDArray[Any], phishing: NDArray[np.bool_]) -> Self:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            super().fit(features, phishing)
        return self


class PhishingBoundary:
    """trans2vec's classifier: a one-class SVM around the phishing accounts."""

    def fit(self, features: NDArray[Any], phishing: NDArray[np.bool_]) -> Self:
        self.decision_function = OneClassSVM(nu=0.1).fit(features[phishing]).decision_function
        return self


PAPER_CLASSIFIERS: dict[str, Callable[[int], Any]] = {
    "random_forest": lambda seed: RandomForestClassifier(random_state=seed, n_jobs=-1),
    "logistic_regression": lambda seed: make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "svm": lambda seed: make_pipeline(StandardScaler(), SVC()),
    "naive_bayes": lambda seed: GaussianNB(),
    "decision_tree": lambda seed: DecisionTreeClassifier(random_state=seed),
}

_CLASSIFIERS = PAPER_CLASSIFIERS | {
    "one_class_svm": lambda seed: PhishingBoundary(),
    "unscaled_svm": lambda seed: SVC(),  # scaling would raise an embedding's faintest directions to its strongest
}

_TRUSTED_TYPES = ["numpy.dtype", "sklearn.tree._tree.Tree"]


def new_classifier(name: str, seed: int) -> Any:
    return _CLASSIFIERS[name](seed)


def phishing_scores(classifier: Any, features: NDArray[Any]) -> Floats:
    if hasattr(classifier, "predict_proba"):
        # A forest's threads add up their votes in any order.
        return np.asarray(classifier.predict_proba(features)[:, 1]).round(12)
    return np.asarray(expit(classifier.decision_function(features)))


def save_skops(estimators: list[Any], folder: Path) -> None:
    import skops.io

    skops.io.dump(estimators, folder / "estimators.skops", compression=ZIP_DEFLATED, compresslevel=1)


def load_skops(folder: Path) -> list[Any]:
    import skops.io

    return list(skops.io.load(folder / "estimators.skops", trusted=_TRUSTED_TYPES))
