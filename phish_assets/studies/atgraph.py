"""The ATGraph paper's experiments: five methods on two forms of graph, by 5-fold cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedKFold, train_test_split

from phish_assets.features.papers import ATGRAPH_FEATURES, atgraph_features
from phish_assets.graphs.first_order import GRAPH_FORMS
from phish_assets.models.all_features import AllFeaturesClassifier
from phish_assets.models.atgraph import AGGREGATORS, ATGraphClassifier
from phish_assets.models.embedded import WholeGraphClassifier
from phish_assets.models.registry import RECIPES
from phish_assets.store.dataset import Dataset
from phish_assets.studies.charts import f1_bars
from phish_assets.studies.findings import Findings, Section, chosen_methods, studied_rows, with_shortcuts
from phish_assets.studies.trials import Runner, Trial, summarised
from phish_assets.training.splits import Split

# Every registered model takes part, but for the papers' own: each of those has its study.
OURS = {"all_features": AllFeaturesClassifier} | {
    n: r.new for n, r in RECIPES.items() if n not in ("atgraph", "t2a2vec")
}
SHORTCUTS = {"graph2vec": ["short documents"]} | {layer: ["thinned graphs"] for layer in AGGREGATORS}
CLASSIFIERS = {"sf": "random_forest", "graph2vec": "unscaled_svm"}
METHODS = [*CLASSIFIERS, *AGGREGATORS, *OURS]
METRICS = ["accuracy", "precision", "recall", "f1", "auroc"]

# Table 3, and the rounds of successive halving over it: how many epochs each gets, and how many go on.
DEPTHS, WIDTHS = (2, 3, 4), (16, 32, 64, 128)
HALVING = ((2, 9), (6, 3), (20, 1))

# Table 4: F1 and AUROC. Table 5: the means of normal and phishing accounts, in the order of ATGRAPH_FEATURES.
PAPER_RESULTS = pl.DataFrame(
    {
        "graph": ["atgraph"] * 5 + ["homogeneous"] * 5,
        "method": METHODS[:5] * 2,
        "paper_f1": [0.7737, 0.8143, 0.9816, 0.9804, 0.9878, 0.5805, 0.6342, 0.9086, 0.9494, 0.9851],
        "paper_auroc": [0.7779, 0.8150, 0.9816, 0.9802, 0.9876, 0.5777, 0.6323, 0.9097, 0.9500, 0.9852],
    }
)
PAPER_MEANS = {
    "normal": [76, 23, 18_676, 14_157, 1922, 1045, 580, 217, 6056, 4189, 134_158_600, 4519, 788_229],
    "phishing": [23, 8, 138, 162, 40, 45, 27, 28, 90, 120, 75_671_864, -23, 541_912],
}


def study(runner: Runner, only: Sequence[str], full: bool, literal: bool) -> Findings:
    dataset, (methods, remark) = runner.dataset, chosen_methods(METHODS, only, need_dgl=AGGREGATORS)
    rows = studied_rows(dataset)
    folds = StratifiedKFold(5, shuffle=True, random_state=runner.seed).split(rows, dataset.is_phishing[rows])
    splits = [Split(rows[train], rows[test]) for train, test in folds]
    trials = [trial for method in methods for split in splits for trial in _trials(method, split, literal)]
    trials = [replace(trial, estimator=replace(trial.estimator, seed=runner.seed)) for trial in trials]
    if full:
        contests = [
            trial for trial in trials if trial.labels["main"] and isinstance(trial.estimator, ATGraphClassifier)
        ]
        replaced = {id(trial) for trial in contests}
        trials = [replace(t, labels=t.labels | {"main": False}) if id(t) in replaced else t for t in trials]
        winners = _search_grid(runner, contests)
        trials += winners
    results = runner.run(trials)
    table = summarised(results.filter("main"), ["graph", "method"], METRICS).drop("embed_seconds")
    order = "graph", pl.col("method").cast(pl.Enum(METHODS))
    table = table.join(PAPER_RESULTS, on=["graph", "method"], how="left").sort(order)
    table, shortcuts = with_shortcuts(table, {} if literal else SHORTCUTS)
    settings = "chosen for each fold on an inner split" if full else "fixed beforehand"
    note = f"Means over 5 folds, for the phishing class. Settings are {settings}. The paper's figures are for XBlock."
    sections = [Section("results", "Detection (Table 4)", f"{note} {shortcuts}", table, f1_bars(table, "graph"))]
    if (variants := results.drop_nulls("aggregator")).height:
        by_aggregator = summarised(variants, ["graph", "method", "aggregator"], METRICS).drop("embed_seconds")
        sections.append(Section("aggregators", "Aggregators", "Two layers of width 64.", by_aggregator.sort(order)))
    if full and winners:
        chosen = [t.labels | {k: t.estimator.settings[k] for k in ("aggregator", "layers", "width")} for t in winners]
        sections.append(
            Section("grid", "Settings chosen (Table 3)", "A row per fold.", pl.DataFrame(chosen).drop("main"))
        )
    note = "The paper's lifetimes are not those that its Table 1 defines."
    sections.append(Section("feature_means", "Feature means (Table 5)", note, feature_means(dataset)))
    return Findings("ATGraph study", sections, remark)


def feature_means(dataset: Dataset) -> pl.DataFrame:
    columns: dict[str, Sequence[object]] = {"feature": ATGRAPH_FEATURES}
    for label, paper in PAPER_MEANS.items():
        means = atgraph_features(dataset).filter(dataset.accounts["label"] == label).mean()
        columns |= {label: means.row(0), f"paper_{label}": [float(mean) for mean in paper]}
    return pl.DataFrame(columns)


def _trials(method: str, split: Split, literal: bool) -> list[Trial]:
    labels = {"method": method, "aggregator": None, "main": True}
    if method in OURS:
        return [Trial(OURS[method](), split, labels | {"graph": "atgraph"})]
    if method in CLASSIFIERS:
        baseline = WholeGraphClassifier(method=method, classifier=CLASSIFIERS[method], literal=literal)
        return [Trial(replace(baseline, graph=graph), split, labels | {"graph": graph}) for graph in GRAPH_FORMS]
    networks = [
        ATGraphClassifier(layer=method, aggregator=a, graph=g) for g in GRAPH_FORMS for a in AGGREGATORS[method]
    ]
    return [
        Trial(
            replace(network, most_transactions=None) if literal else network,
            split,
            labels
            | {
                "graph": network.graph,
                "aggregator": network.aggregator,
                "main": network.aggregator == AGGREGATORS[method][0],
            },
        )
        for network in networks
    ]


def _search_grid(runner: Runner, contests: list[Trial]) -> list[Trial]:
    """Each trial with the settings that win, by AUROC as in the paper, on a fifth of its training accounts."""
    inner, alive = [], []
    for contest in contests:
        rows, network = contest.split.train, contest.estimator
        assert isinstance(network, ATGraphClassifier)
        inner.append(
            Split(
                *train_test_split(
                    rows, test_size=0.2, stratify=runner.dataset.is_phishing[rows], random_state=runner.seed
                )
            )
        )
        grid = product(AGGREGATORS[network.layer], DEPTHS, WIDTHS)
        alive.append([replace(network, aggregator=a, layers=depth, width=width) for a, depth, width in grid])
    for epochs, survivors in HALVING if contests else ():
        heats = [
            Trial(replace(n, epochs=epochs), inner[i], {"contest": i}) for i, group in enumerate(alive) for n in group
        ]
        ranks = [
            np.argsort(-heat["auroc"].to_numpy(), kind="stable") for heat in runner.run(heats).partition_by("contest")
        ]
        alive = [[group[i] for i in rank[:survivors]] for group, rank in zip(alive, ranks, strict=True)]
    return [Trial(best, c.split, c.labels | {"aggregator": None}) for c, (best,) in zip(contests, alive, strict=True)]
