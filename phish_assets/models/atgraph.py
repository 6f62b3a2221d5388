"""The detector of the ATGraph paper. It reads timestamps, and so the date."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from phish_assets.features.flows import Floats, Indices
from phish_assets.graphs.first_order import GRAPH_FORMS
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.models.detector import signed_log
from phish_assets.models.graph_classifier import GraphClassifier, scaling
from phish_assets.store.dataset import Dataset

if TYPE_CHECKING:
    from phish_assets.models.networks.paper import PaperNetwork

# The first of each layer's aggregators is its default.
AGGREGATORS = {"gcn": ("symmetric",), "gin": ("mean", "sum", "max"), "graphsage": ("mean", "gcn", "pool")}


@dataclass(kw_only=True)
class ATGraphDetector(GraphClassifier):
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
        scale = scaling(signed_log(graphs.node_features))
        learnt = train(self._network(scale), graphs, dataset.is_phishing[rows], np.ones(len(rows)), self, random)
        self.weights = {"scale": scale, **learnt}
        return self

    def predict(self, dataset: Dataset, rows: Indices) -> Floats:
        return self._network(self.weights["scale"]).scores(self.weights, self.graphs(dataset, rows))

    def _network(self, scale: NDArray[np.float32]) -> "PaperNetwork":
        from phish_assets.models.networks.paper import PaperNetwork

        return PaperNetwork(self.layer, self.aggregator, self.layers, self.width, scale, self.seed)
