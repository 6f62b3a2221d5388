"""Full-batch node classification."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from phish_assets.features.flows import Floats, Indices
from phish_assets.graphs.neighbours import Neighbours
from phish_assets.models.atgraph import AGGREGATORS
from phish_assets.models.networks.layers import LAYERS, GATLayer, Neighbourhood, with_self_loops
from phish_assets.models.node_classifier import NodeClassifier


def score_nodes(
    settings: NodeClassifier,
    graph: Neighbours,
    features: NDArray[np.float32],
    rows: Indices,
    phishing: NDArray[np.bool_],
) -> Floats:
    """Learn from the labels of `rows`, and score every node."""
    torch.manual_seed(settings.seed)
    edges = graph.pairs["neighbour"].to_numpy(), graph.pairs["node"].to_numpy()
    around = Neighbourhood(with_self_loops(edges, graph.nodes), torch.from_numpy(features))
    name, width = settings.layer, settings.width
    first, second = (
        GATLayer(inputs, width) if name == "gat" else LAYERS[name](inputs, width, AGGREGATORS[name][0])
        for inputs in (features.shape[1], width)
    )
    verdict = nn.Linear(width, 1)

    def logits() -> torch.Tensor:
        return torch.as_tensor(verdict(second(around, first(around, around.features).relu()).relu()))[:, 0]

    optimiser = torch.optim.Adam(nn.ModuleList([first, second, verdict]).parameters(), settings.learning_rate)
    for _ in range(settings.epochs):
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits()[rows], torch.from_numpy(phishing).float()).backward()
        optimiser.step()
    return logits().detach().double().sigmoid().numpy()
