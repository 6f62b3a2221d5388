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
from phish_assets.models.estimator import Estimator
from phish_assets.store.dataset import Dataset
from phish_assets.studies.charts import f1_bars
from phish_assets.studies.findings import OUR_RECIPES, Findings, Section, chosen_methods, studied_rows, with_shortcuts
from phish_assets.studies.trials import Runner, Trial, summarised
from phish_assets.training.splits import Split

OURS = {"all_features": AllFeaturesClassifier} | {name: recipe.new for name, recipe in OUR_RECIPES.items()}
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
    """Return the paper's tables. With `full`, the networks' main rows are those of the settings that a search chose."""
    methods, remark = chosen_methods(METHODS, only, need_dgl=AGGREGATORS)
    dataset, rows = runner.dataset, studied_rows(runner.dataset)
    folds = StratifiedKFold(5, shuffle=True, random_state=runner.seed).split(rows, dataset.is_phishing[rows])
    splits = [Split(rows[train], rows[test]) for train, test in folds]
    trials = [
        Trial(replace(estimator, seed=runner.seed), split, {"method": method, "graph": graph, "aggregator": aggregator})
        for method in methods
        for split in splits
        for estimator, graph, aggregator in _variants(method, literal)
    ]
    defaults = [trial for trial in trials if _has_default_aggregator(trial)]
    winners = _search_grid(runner, defaults) if full else []
    results = runner.run(trials + winners)
    is_main = pl.col("aggregator").is_null()
    if not full:
        is_main |= pl.Series([_has_default_aggregator(trial) for trial in trials])
    table = summarised(results.filter(is_main), ["graph", "method"], METRICS).drop("embed_seconds")
    order = "graph", pl.col("method").cast(pl.Enum(METHODS))
    table = table.join(PAPER_RESULTS, on=["graph", "method"], how="left").sort(order)
    table, shortcuts = with_shortcuts(table, {} if literal else SHORTCUTS)
    settings = "chosen for each fold on an inner split" if full else "fixed beforehand"
    note = f"Means over 5 folds, for the phishing class. Settings are {settings}. The paper's figures are for XBlock."
    sections = [Section("results", "Detection (Table 4)", f"{note} {shortcuts}", table, f1_bars(table, "graph"))]
    if (variants := results.drop_nulls("aggregator")).height:
        by_aggregator = summarised(variants, ["graph", "method", "aggregator"], METRICS).drop("embed_seconds")
        sections.append(Section("aggregators", "Aggregators", "Two layers of width 64.", by_aggregator.sort(order)))
    if winners:
        searched = "aggregator", "layers", "width"
        chosen = [trial.labels | {name: trial.estimator.settings[name] for name in searched} for trial in winners]
        sections.append(Section("grid", "Settings chosen (Table 3)", "A row per fold.", pl.DataFrame(chosen)))
    note = "The paper's lifetimes are not those that its Table 1 defines."
    sections.append(Section("feature_means", "Feature means (Table 5)", note, feature_means(dataset)))
    return Findings("ATGraph study", sections, remark)


def feature_means(dataset: Dataset) -> pl.DataFrame:
    columns: dict[str, Sequence[object]] = {"feature": ATGRAPH_FEATURES}
    for label, paper in PAPER_MEANS.items():
        means = atgraph_features(dataset).filter(dataset.accounts["label"] == label).mean()
        columns |= {label: means.row(0), f"paper_{label}": [float(mean) for mean in paper]}
    return pl.DataFrame(columns)


def _variants(method: str, literal: bool) -> list[tuple[Estimator, str, str | None]]:
    """Return a method's estimator for each form of graph that it reads, and for each aggregator if it has any."""
    if method in OURS:
        return [(OURS[method](), "atgraph", None)]
    if method in CLASSIFIERS:
        baseline = WholeGraphClassifier(method=method, classifier=CLASSIFIERS[method], literal=literal)
        return [(replace(baseline, graph=graph), graph, None) for graph in GRAPH_FORMS]
    network = ATGraphClassifier(layer=method, most_transactions=None) if literal else ATGraphClassifier(layer=method)
    return [
        (replace(network, graph=graph, aggregator=aggregator), graph, aggregator)
        for graph, aggregator in product(GRAPH_FORMS, AGGREGATORS[method])
    ]


def _has_default_aggregator(trial: Trial) -> bool:
    network = trial.estimator
    return isinstance(network, ATGraphClassifier) and network.aggregator == AGGREGATORS[network.layer][0]


def _search_grid(runner: Runner, contests: list[Trial]) -> list[Trial]:
    """Return each trial with the settings that win, by AUROC as in the paper, on a fifth of its training accounts."""
    inner, alive = [], []
    for contest in contests:
        rows, network = contest.split.train, contest.estimator
        assert isinstance(network, ATGraphClassifier)
        labels = runner.dataset.is_phishing[rows]
        inner.append(Split(*train_test_split(rows, test_size=0.2, stratify=labels, random_state=runner.seed)))
        grid = product(AGGREGATORS[network.layer], DEPTHS, WIDTHS)
        alive.append([replace(network, aggregator=way, layers=depth, width=width) for way, depth, width in grid])
    for epochs, survivors in HALVING if contests else ():
        heats = [
            Trial(replace(network, epochs=epochs), inner[contest], {"contest": contest})
            for contest, networks in enumerate(alive)
            for network in networks
        ]
        results = runner.run(heats).partition_by("contest")
        ranks = [np.argsort(-heat["auroc"].to_numpy(), kind="stable") for heat in results]
        alive = [[networks[place] for place in rank[:survivors]] for networks, rank in zip(alive, ranks, strict=True)]
    return [
        Trial(best, contest.split, contest.labels | {"aggregator": None})
        for contest, (best,) in zip(contests, alive, strict=True)
    ]
