"""Measures each sign's precision on the real sets, and what the one scale of scores gains.

python benchmarks/sign_figures.py HOME [--keep FOLDER] [--write]

HOME has the real sets imported. The accounts are its normal ones, and the phishing ones first seen from 2021 on.
The detectors see no label, and the payment model is refitted without the account that it scores.
`--keep` saves the slow steps' results in a folder and reads them from there. `--write` replaces the bundled figures.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars import col
from scipy.optimize import brentq

from phish_assets.clock import today
from phish_assets.detectors.payment_scam.detector import SCAM_LIKE
from phish_assets.detectors.registry import LINKED, built_in
from phish_assets.engine.answers import store_evidence
from phish_assets.engine.assessment import Assessment
from phish_assets.engine.calibration import BUNDLED_FIGURES, Figures, log_odds
from phish_assets.engine.choosing import chosen_model
from phish_assets.engine.flags import labelled_addresses
from phish_assets.engine.judging import judge
from phish_assets.engine.policy import Policy
from phish_assets.features.activity import can_be_flagged
from phish_assets.investigation.decisions import with_links
from phish_assets.models.estimator import fitted
from phish_assets.models.populations import threshold_for
from phish_assets.models.registry import RECIPES
from phish_assets.store.home import Home
from phish_assets.store.snapshots import take_snapshot
from phish_assets.store.standings import load_standings
from phish_assets.training.bundle import BUNDLED_RECIPE
from phish_assets.training.forward import forward_split
from phish_assets.training.metrics import RESAMPLES, interval
from phish_assets.training.splits import FOLDS, fold_numbers

CUTOFF = date(2021, 1, 1)


def model_scores(home: Home) -> pl.DataFrame:
    """Return each account with its `fold`, and the `score` of a model that saw neither it nor any later phishing."""
    dataset = take_snapshot(home, today()).dataset()
    split, folds, scores = forward_split(dataset, CUTOFF), fold_numbers(dataset), np.zeros(len(dataset))
    tested = np.union1d(split.later, split.normal)
    for fold in range(FOLDS):
        taught, rows = (
            np.union1d(split.earlier, split.normal[folds[split.normal] != fold]),
            tested[folds[tested] == fold],
        )
        scores[rows] = fitted(RECIPES[BUNDLED_RECIPE].new(), dataset, taught).predict(dataset, rows)
    accounts = dataset.accounts.select("address", "label", "source")
    return accounts.with_columns(fold=folds, score=scores, can_be_flagged=can_be_flagged(dataset))[tested]


def sign_scores(home: Home) -> pl.DataFrame:
    """Return each `address` and `sign` with the `score` that its detector gave, before any calibration."""
    standings, declared = load_standings(home), Policy(shifts=())
    blind = standings.without_labels(labelled_addresses(standings))
    evidence, predictions = store_evidence(home, today(), chosen_model(home, "bundled"))
    judgement = judge(evidence, blind, declared)
    linked = with_links(Assessment.of(predictions, judgement, blind), home, policy=declared).findings
    links = linked.filter(kind=LINKED).select("address", "score", sign="kind")
    steps = pl.concat([judgement.steps.drop_nulls("score").select(links.columns), links])
    return steps.group_by("address", "sign").agg(col("score").max())


def kept(make: Callable[[Home], pl.DataFrame], home: Home, folder: Path | None) -> pl.DataFrame:
    if folder is None:
        return make(home)
    if not (path := folder / f"{make.__name__}.parquet").exists():
        make(home).write_parquet(path, mkdir=True)
    return pl.read_parquet(path)


def phishing_weight(accounts: pl.DataFrame) -> float:
    """Return by how much phishing accounts must outweigh normal ones for the model's high scores to be precisions."""
    high = accounts.filter("can_be_flagged", col("score") > 0.5)
    scores, phishing = high["score"].to_numpy(), (high["label"] == "phishing").sum()
    return float(brentq(lambda weight: times_odds(scores, 1 / weight).sum() - phishing, 0.01, 100))


def times_odds(share: Any, factor: float) -> Any:
    return share * factor / (share * factor + 1 - share)


def precision(prior: float, flags: pl.DataFrame, weight: float) -> float:
    """Return the posterior mean. The counts stay as they are, so that weighing makes no sample look larger."""
    right, start = int((flags["label"] == "phishing").sum()), times_odds(prior, 1 / weight)
    return float(times_odds(Figures(prior, start).after(right, flags.height - right), weight))


def counted_flags(accounts: pl.DataFrame, by_sign: pl.DataFrame, threshold: float) -> pl.DataFrame:
    """Most links lead to accounts that the model flags anyway, which says little of a link that stands alone."""
    known = accounts.select("address", "label", by_model=col("can_be_flagged") & (col("score") > threshold))
    return by_sign.join(known, "address").remove("by_model", sign=LINKED)


def measure(accounts: pl.DataFrame, by_sign: pl.DataFrame, threshold: float) -> dict[str, Figures]:
    """Return the figures of the signs of each kind that finds any of these phishing accounts.

    A sign that never fired gets none, unless it is declared stronger than all of its kind that did. Then it takes the
    best of theirs: a stronger sign stands in for a weaker one, and must not lower the score.
    """
    weight, flags = phishing_weight(accounts), counted_flags(accounts, by_sign, threshold)
    by_model = flags.filter(sign=SCAM_LIKE.name)["score"].to_numpy()
    figures = {SCAM_LIKE.name: Figures(usual := round(by_model.mean(), 4), usual, len(by_model))}
    declared = {kind: {sign.name: sign.score for sign in one.signs if sign.score} for kind, one in built_in().items()}
    for scores in [*declared.values(), {LINKED: None}]:
        of_kind = flags.filter(col("sign").is_in(list(scores)))
        if "phishing" not in of_kind["label"]:
            continue
        fired = {}
        for (sign,), own in of_kind.sort("sign").group_by("sign", maintain_order=True):
            usual = round(own["score"].mean(), 4)
            fired[sign] = Figures(usual, round(precision(usual, own, weight), 4), own.height)
        strongest, best = max(one.usual for one in fired.values()), max(one.precision for one in fired.values())
        stronger = {sign: score for sign, score in scores.items() if sign not in fired and score > strongest}
        figures |= fired | {sign: Figures(score, max(score, best)) for sign, score in stronger.items()}
    return figures


def shown_scores(
    accounts: pl.DataFrame, by_sign: pl.DataFrame, figures: dict[str, Figures], threshold: float
) -> pl.DataFrame:
    """Return the accounts with the score that `phish score` would give: the highest finding's, or else the model's."""
    moved = tuple((sign, log_odds(one.precision) - log_odds(one.usual)) for sign, one in figures.items())
    highest = (
        Policy(shifts=moved)
        .apply(by_sign.remove(sign=SCAM_LIKE.name))
        .group_by("address")
        .agg(found=col("score").max())
    )
    flagged = pl.when("can_be_flagged", col("score") > threshold).then("score")
    return accounts.join(highest, "address", "left").with_columns(
        score=pl.coalesce(pl.max_horizontal("found", flagged), "score")
    )


def print_recall(title: str, scored: pl.DataFrame) -> None:
    phishing, normal = scored.filter(label="phishing")["score"].to_numpy(), scored.filter(label="normal")
    pooled, random = normal["score"].to_numpy(), np.random.default_rng(0)

    def recall(found: Any, *populations: Any) -> float:
        return float(np.mean(found > threshold_for(0.001, populations)))

    low, high = interval(
        [recall(*(random.choice(one, len(one)) for one in (phishing, pooled))) for _ in range(RESAMPLES)]
    )
    strictest = recall(phishing, *(rows["score"].to_numpy() for rows in normal.partition_by("source")))
    print(f"| {title} | {recall(phishing, pooled):.2f} ({low:.2f} to {high:.2f}) | {strictest:.2f} |")


def main(home: Home, folder: Path | None, write: bool) -> None:
    accounts, by_sign = kept(model_scores, home, folder), kept(sign_scores, home, folder)
    threshold = chosen_model(home, "bundled").threshold
    figures = measure(accounts, by_sign, threshold)
    phishing = accounts.filter(label="phishing").height
    weighed = phishing * phishing_weight(accounts)
    print(f"{phishing:,} phishing and {accounts.height - phishing:,} normal accounts.")
    print(
        f"Scores are precisions where {weighed / (weighed + accounts.height - phishing):.0%} of accounts are phishing."
    )
    print("\n| Sign | Phishing | Normal | Declared | Score |\n|---|---|---|---|---|")
    for sign, one in figures.items():
        right = counted_flags(accounts, by_sign, threshold).filter(sign=sign, label="phishing").height
        print(f"| `{sign}` | {right} | {one.flags - right} | {one.usual:.2f} | {one.precision:.3f} |")
    print("\n| Recall at 0.1% false alarms | Of all normal accounts | Of each population |\n|---|---|---|")
    print_recall("The payment model alone", accounts)
    print_recall("With the signs' declared scores", shown_scores(accounts, by_sign, {}, threshold))
    folds = (
        shown_scores(
            accounts.filter(fold=fold), by_sign, measure(accounts.remove(fold=fold), by_sign, threshold), threshold
        )
        for fold in range(FOLDS)
    )
    print_recall("On one scale, measured on the other folds", pl.concat(folds))
    if write:
        lines = (f' "{sign}": {json.dumps(asdict(one))}' for sign, one in figures.items())
        BUNDLED_FIGURES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    main(Home(arguments.home), arguments.keep, arguments.write)
