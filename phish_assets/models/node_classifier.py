"""The T2A2vec paper's GNN baselines, which classify nodes of the whole transaction network."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl

from phish_assets.features.flows import Floats, Indices
from phish_assets.features.papers import t2a2vec_features
from phish_assets.graphs.neighbours import neighbours
from phish_assets.models.estimator import Estimator, signed_log
from phish_assets.models.graph_classifier import scaling, standardised
from phish_assets.store.dataset import Dataset


@dataclass(kw_only=True)
class NodeClassifier(Estimator):
    """Two `layer`s (gcn, gat or graphsage) over the 18 features. Accounts that are not held have only a degree.

    `literal` keeps the leaves that `Neighbours` otherwise drops.
    """

    layer: str
    width: int = 32
    epochs: int = 60
    learning_rate: float = 0.02
    literal: bool = False

    scores_new_accounts: ClassVar[bool] = False

    def fit(self, dataset: Dataset, rows: Indices) -> Self:
        from phish_assets.models.networks.nodes import score_nodes

        graph = neighbours(dataset, leaves=self.literal)
        known = signed_log(t2a2vec_features(dataset).cast(pl.Float32).fill_null(0).to_numpy())
        features = np.zeros((graph.nodes, known.shape[1] + 2), dtype=np.float32)
        features[: graph.held, :-2], features[: graph.held, -2] = standardised(known, scaling(known[rows])), 1
        features[:, -1] = np.log1p(np.diff(graph.starts))
        settings = {name: value for name, value in self.settings.items() if name != "literal"}
        self._scores = score_nodes(graph, features, rows, dataset.is_phishing[rows], **settings)
        return self

    def predict(self, dataset: Dataset, rows: Indices) -> Floats:
        return self._scores[rows]
