"""The T2A2vec paper's experiments, by its research questions, with the ablation that it lacks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.model_selection import train_test_split

from phish_assets.features.papers import t2a2vec_features
from phish_assets.graphs.multidigraph import multidigraph
from phish_assets.models.classifiers import PAPER_CLASSIFIERS
from phish_assets.models.embedded import DateAlone, Line, WalkClassifier
from phish_assets.models.estimator import Estimator
from phish_assets.models.node_classifier import NodeClassifier
from phish_assets.models.t2a2vec import T2A2vec
from phish_assets.store.dataset import Dataset
from phish_assets.studies.charts import degree_distributions, f1_bars, f1_lines
from phish_assets.studies.findings import OUR_RECIPES, Findings, Section, chosen_methods, studied_rows, with_shortcuts
from phish_assets.studies.trials import Runner, Trial, summarised
from phish_assets.training.splits import Split

TRAINING_SHARES = {"D1": 0.5, "D2": 0.7, "D3": 0.8}  # nothing is tuned, so all the rest is tested on
REPEATS, FULL_REPEATS, SWEEP_REPEATS = 2, 10, 2
METRICS = ["precision", "recall", "f1", "auroc"]

DIMENSIONS = (4, 8, 16, 32, 64)
WALKS = ("amount", "time", "type", "unbiased")
LAYERS = ("gcn", "gat", "graphsage")
SHORTCUTS = {name: ["no leaves"] for name in ("line", *LAYERS)} | {
    name: ["no leaves", "fewer walks"] for name in ("deepwalk", "node2vec", "trans2vec", "t2a2vec", "embeddings_alone")
}
# RQ4, under the paper's names.
SWEEPS: dict[str, tuple[str, Sequence[Any]]] = {
    "l": ("length", (3, 5, 7, 9)),
    "r": ("walks", (5, 10, 20, 30)),
    "k": ("window", (2, 4, 6, 10)),
    **{name: (name, (0, 0.25, 0.5, 0.75, 1)) for name in ("alpha", "beta", "gamma")},
}

PAPER_RESULTS = pl.DataFrame(
    {
        "split": ["D1", "D2", "D3", "D2", "D2"],
        "method": ["t2a2vec"] * 5,
        "classifier": ["random_forest"] * 3 + ["svm", "naive_bayes"],
        "paper_f1": [0.8827, 0.9308, 0.9083, 0.7975, 0.7217],
    }
)


def methods(literal: bool) -> dict[str, list[Estimator]]:
    """Return each method, with its main classifier first."""
    return {
        "deepwalk": [WalkClassifier(literal=literal)],
        "node2vec": [WalkClassifier(p=0.25, q=0.75, literal=literal)],
        "line": [Line(literal=literal)],
        "trans2vec": [
            WalkClassifier(strategy="trans2vec", literal=literal, classifier=c)
            for c in ("random_forest", "one_class_svm")
        ],
        **{layer: [NodeClassifier(layer=layer, literal=literal)] for layer in LAYERS},
        "t2a2vec": [T2A2vec(classifier=name, literal=literal) for name in PAPER_CLASSIFIERS],
        "features_alone": [T2A2vec(use_embeddings=False)],
        "embeddings_alone": [T2A2vec(use_features=False, literal=literal)],
        "date_alone": [DateAlone()],
        **{name: [recipe.new()] for name, recipe in OUR_RECIPES.items()},
    }


def study(runner: Runner, only: Sequence[str], full: bool, literal: bool) -> Findings:
    dataset, known = runner.dataset, methods(literal)
    (names, remark), repeats = chosen_methods(known, only, need_dgl=LAYERS), FULL_REPEATS if full else REPEATS
    trials = [
        _trial(runner, estimator, split, repeat, method=name, classifier=estimator.settings.get("classifier", "own"))
        for repeat in range(repeats)
        for split in TRAINING_SHARES
        for name in names
        for estimator in known[name]
    ]
    keys = ["split", "method", "classifier"]
    table = summarised(runner.run(trials), keys, METRICS).join(
        PAPER_RESULTS, on=keys, how="left", maintain_order="left"
    )
    table, shortcuts = with_shortcuts(table, {} if literal else SHORTCUTS)
    main = table.unique(["split", "method"], keep="first", maintain_order=True)
    note = f"Means over {repeats} random splits, for the phishing class. The paper's figures are for its own data. "
    sections = [
        Section(
            "results", "Classification (RQ2)", f"{note}{_date_note(main)} {shortcuts}", table, f1_bars(main, "split")
        )
    ]
    if not only:
        sections += _describe(dataset)
    if full and "t2a2vec" in names:
        sections += _sweeps(runner, T2A2vec(literal=literal))
    return Findings("T2A2vec study", sections, remark)


def _trial(runner: Runner, estimator: Estimator, split: str, repeat: int, **labels: Any) -> Trial:
    dataset, seed = runner.dataset, FULL_REPEATS * runner.seed + repeat  # no two seeds share a split
    rows = studied_rows(dataset)
    parts = train_test_split(
        rows, train_size=TRAINING_SHARES[split], stratify=dataset.is_phishing[rows], random_state=seed
    )
    return Trial(replace(estimator, seed=seed), Split(*parts), {"split": split, **labels})


def _date_note(main: pl.DataFrame) -> str:
    f1 = dict(main.filter(split="D2").select("method", "f1").iter_rows())
    if not {"t2a2vec", "date_alone"} <= f1.keys():
        return ""
    verdict = "all of" if f1["date_alone"] >= f1["t2a2vec"] else f"{f1['date_alone'] / f1['t2a2vec']:.0%} of"
    return (
        f"On D2 the date of an account's first transaction alone gives F1 {f1['date_alone']:.3f}: "
        f"{verdict} T2A2vec's {f1['t2a2vec']:.3f}."
    )


def _describe(dataset: Dataset) -> list[Section]:
    graph = multidigraph(dataset)
    degrees = np.bincount(graph.edges.select("source", "target").to_numpy().ravel(), minlength=graph.nodes.height)
    value = pl.col("value")
    statistics = (
        t2a2vec_features(dataset)
        .cast(pl.Float64)
        .with_columns(dataset.accounts["label"])
        .drop_nulls("label")
        .sort("label")
        .unpivot(index="label", variable_name="feature")
        .group_by("feature", "label", maintain_order=True)
        .agg(mean=value.mean(), std=value.std(), median=value.median())
    )
    note = "The paper's means: normal accounts send 513.4 times and receive 78.92; illicit ones 22.91 and 34.61."
    return [
        Section("degrees", "Degree distributions (RQ1)", "", picture=degree_distributions(dataset, degrees)),
        Section("feature_statistics", "Account features (RQ1)", note, statistics),
    ]


def _sweeps(runner: Runner, base: T2A2vec) -> list[Section]:
    def swept(variants: list[tuple[Estimator, dict[str, Any]]]) -> pl.DataFrame:
        trials = [_trial(runner, d, "D2", n, **labels) for n in range(SWEEP_REPEATS) for d, labels in variants]
        return summarised(runner.run(trials), list(variants[0][1]), METRICS)

    walks: dict[str, Any] = {walk: WalkClassifier(strategy=walk, literal=base.literal) for walk in WALKS}
    walks |= {"fused": replace(base, use_features=False), "fused with features": base}
    by_dimension = swept(
        [(replace(d, dimensions=n), {"walk": w, "dimensions": n}) for w, d in walks.items() for n in DIMENSIONS]
    )
    changes = [(name, {field: value}, value) for name, (field, values) in SWEEPS.items() for value in values]
    sensitivity = swept(
        [(replace(base, **change), {"setting": name, "value": float(v)}) for name, change, v in changes]
    )
    note = f"On D2, over {SWEEP_REPEATS} splits."
    return [
        Section(
            "dimensions",
            "Walk strategy by dimension (RQ3)",
            note,
            by_dimension,
            f1_lines(by_dimension, "dimensions", line="walk"),
        ),
        Section(
            "sensitivity",
            "Sensitivity to each setting (RQ4)",
            note,
            sensitivity,
            f1_lines(sensitivity, "value", panel="setting"),
        ),
    ]
