"""Measures of an estimator's scores."""

import numpy as np
from numpy.typing import NDArray

from phish_assets.features.flows import Floats, Indices

Mask = NDArray[np.bool_]

RESAMPLES = 400


def classification_metrics(phishing: Mask, scores: Floats, threshold: float = 0.5) -> dict[str, float]:
    """Return the papers' measures for the phishing class, flagging a score above the threshold."""
    from sklearn import metrics

    flagged = scores > threshold
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        phishing, flagged, average="binary", zero_division=0
    )
    return {
        "accuracy": float(np.mean(flagged == phishing)),
        "precision": float(precision),
        "recall": float(recall),
        "f1": float(f1),
        "auroc": float(metrics.roc_auc_score(phishing, scores)),
        "auprc": average_precision(phishing, scores),
    }


def average_precision(phishing: Mask, scores: Floats, weights: Floats | float = 1.0) -> float:
    """Return scikit-learn's AUPRC without its checks of the input, which take most of a bootstrap's time."""
    level = np.unique(-scores, return_inverse=True)[1]
    found, flagged = (np.bincount(level, each * weights) for each in (phishing, np.ones(len(scores))))
    return float(np.sum(found * found.cumsum() / flagged.cumsum()) / found.sum())


def interval(samples: Floats | list[float]) -> tuple[float, float]:
    """Return the middle 95% of bootstrap samples."""
    low, high = np.quantile(samples, [0.025, 0.975])
    return float(low), float(high)


def auprc_gain(phishing: Mask, challenger: Floats, champion: Floats) -> tuple[float, float, float]:
    """Return the challenger's lead in AUPRC, and its interval from resampling the same accounts for both."""

    def lead(rows: Indices) -> float:
        return average_precision(phishing[rows], challenger[rows]) - average_precision(phishing[rows], champion[rows])

    random, classes = np.random.default_rng(0), (np.flatnonzero(phishing), np.flatnonzero(~phishing))
    samples = [lead(np.concatenate([random.choice(rows, len(rows)) for rows in classes])) for _ in range(RESAMPLES)]
    return lead(np.arange(len(phishing))), *interval(samples)
