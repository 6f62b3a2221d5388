"""The ATGraph paper's network: graph layers, a mean readout (its equation 1) and an MLP."""

import dgl
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from phish_assets.features.flows import Floats
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.models.detector import signed_log
from phish_assets.models.graph_classifier import batches, standardised
from phish_assets.models.networks.layers import LAYERS, Neighbourhood
from phish_assets.models.networks.training import GraphNetwork
from phish_assets.store.dataset import Arrays


class PaperNetwork(GraphNetwork):
    def __init__(
        self, layer: str, aggregator: str, depth: int, width: int, scale: NDArray[np.float32], seed: int
    ) -> None:
        super().__init__()
        torch.manual_seed(seed)
        self.scale = scale
        inputs = [scale.shape[1]] + [width] * (depth - 1)
        self.layers = nn.ModuleList(LAYERS[layer](size, width, aggregator) for size in inputs)
        self.classifier = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def prepare(self, graphs: GraphSet) -> tuple[Neighbourhood, Tensor]:
        loops = np.arange(graphs.nodes)
        ends = tuple(torch.from_numpy(np.concatenate([end, loops])) for end in graphs.edges)
        features = torch.from_numpy(standardised(signed_log(graphs.node_features), self.scale))
        sizes = torch.from_numpy(np.diff(graphs.node_offsets))
        return Neighbourhood(dgl.graph(ends, num_nodes=graphs.nodes), features), sizes

    def forward(self, batch: tuple[Neighbourhood, Tensor]) -> Tensor:
        around, sizes = batch
        states = around.features
        for layer in self.layers:
            states = layer(around, states).relu_()
        return torch.as_tensor(self.classifier(dgl.ops.segment_reduce(sizes, states, "sum") / sizes[:, None]))[:, 0]

    @torch.no_grad()
    def scores(self, weights: Arrays, graphs: GraphSet) -> Floats:
        self.load_state_dict({name: torch.from_numpy(weights[name]) for name in self.state_dict()})
        logits = [self(self.prepare(batch)) for batch in batches(graphs, 512)]
        return torch.cat([torch.empty(0), *logits]).double().sigmoid().numpy()
