"""The estimator of the ATGraph paper. It reads timestamps, and so the date."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from phish_assets.features.flows import Floats, Indices
from phish_assets.features.papers import ATGRAPH_FEATURES
from phish_assets.graphs.first_order import GRAPH_FORMS
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.models.estimator import signed_log
from phish_assets.models.graph_classifier import GraphClassifier, scaling, standardised
from phish_assets.store.dataset import Dataset

if TYPE_CHECKING:
    from phish_assets.models.networks.paper import PaperNetwork

# The first of each layer's aggregators is its default.
AGGREGATORS = {"gcn": ("symmetric",), "gin": ("mean", "sum", "max"), "graphsage": ("mean", "gcn", "pool")}


@dataclass(kw_only=True)
class ATGraphClassifier(GraphClassifier):
    """`layer` is gcn, gin or graphsage; `graph` is atgraph or homogeneous."""

    layer: str = "graphsage"
    aggregator: str = ""
    graph: str = "atgraph"

    def __post_init__(self) -> None:
        super().__post_init__()
        aggregators = AGGREGATORS[self.layer]
        self.aggregator = self.aggregator or aggregators[0]
        if self.aggregator not in aggregators:
            raise ValueError(f"{self.layer} aggregates by {', '.join(aggregators)}, not by {self.aggregator}.")

    def all_graphs(self, dataset: Dataset) -> GraphSet:
        return GRAPH_FORMS[self.graph](dataset)

    def fit(self, dataset: Dataset, rows: Indices) -> Self:
        from phish_assets.models.networks.training import train

        graphs, random = self.graphs(dataset, rows), np.random.default_rng(self.seed)
        self.weights = {"scale": scaling(self._logarithms(graphs))}
        phishing = dataset.is_phishing[rows]
        self.weights |= train(self._network(), self.scaled(graphs), phishing, np.ones(len(rows)), self, random)
        return self

    def predict(self, dataset: Dataset, rows: Indices) -> Floats:
        return self._network().scores(self.weights, self.scaled(self.graphs(dataset, rows)))

    def scaled(self, graphs: GraphSet) -> GraphSet:
        return replace(graphs, node_features=standardised(self._logarithms(graphs), self.weights["scale"]))

    def _logarithms(self, graphs: GraphSet) -> NDArray[np.float32]:
        values = signed_log(graphs.node_features)
        if self.graph == "atgraph":
            # Scaled together with the accounts' zeros, all timestamps would look the same.
            timestamps = values[:, len(ATGRAPH_FEATURES)]
            timestamps[timestamps == 0] = np.nan
        return values

    def _network(self) -> "PaperNetwork":
        from phish_assets.models.networks.paper import PaperNetwork

        widths = [self.weights["scale"].shape[1]] + [self.width] * self.layers
        return PaperNetwork(self.layer, self.aggregator, widths, self.seed)
