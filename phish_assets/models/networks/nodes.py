"""Full-batch node classification."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from phish_assets.features.flows import Floats, Indices
from phish_assets.graphs.neighbours import Neighbours
from phish_assets.models.networks.layers import LAYERS, GATLayer, Neighbourhood, with_self_loops


def score_nodes(
    graph: Neighbours,
    features: NDArray[np.float32],
    rows: Indices,
    phishing: NDArray[np.bool_],
    *,
    layer: str,
    width: int,
    epochs: int,
    learning_rate: float,
    seed: int,
) -> Floats:
    """Learn from the labels of `rows`, and score every node."""
    torch.manual_seed(seed)
    edges = graph.pairs["neighbour"].to_numpy(), graph.pairs["node"].to_numpy()
    around = Neighbourhood(with_self_loops(edges, graph.nodes), torch.from_numpy(features))
    first, second = (
        GATLayer(inputs, width)
        if layer == "gat"
        else LAYERS[layer](inputs, width, "symmetric" if layer == "gcn" else "mean")
        for inputs in (features.shape[1], width)
    )
    verdict = nn.Linear(width, 1)

    def logits() -> torch.Tensor:
        return torch.as_tensor(verdict(second(around, first(around, around.features).relu()).relu()))[:, 0]

    optimiser = torch.optim.Adam(nn.ModuleList([first, second, verdict]).parameters(), learning_rate)
    for _ in range(epochs):
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits()[rows], torch.from_numpy(phishing).float()).backward()
        optimiser.step()
    return logits().detach().double().sigmoid().numpy()
