"""The ATGraph paper's network: graph layers, a mean readout (its equation 1) and an MLP."""

from itertools import pairwise
from threading import Lock

import dgl
import numpy as np
import torch
from torch import Tensor, nn

from phish_assets.features.flows import Floats
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.models.graph_classifier import batches
from phish_assets.models.networks.layers import LAYERS, Neighbourhood, with_self_loops
from phish_assets.models.networks.training import GraphNetwork
from phish_assets.store.derived_files import Arrays

_SEEDING = Lock()  # stock layers draw their first weights from torch's one generator, which threads share


class PaperNetwork(GraphNetwork):
    """`widths` are those of the input and of each graph layer's output."""

    def __init__(self, layer: str, aggregator: str, widths: list[int], seed: int) -> None:
        super().__init__()
        with _SEEDING:
            torch.manual_seed(seed)
            self.layers = nn.ModuleList(LAYERS[layer](*pair, aggregator) for pair in pairwise(widths))
            self.classifier = nn.Sequential(nn.Linear(widths[-1], widths[-1]), nn.ReLU(), nn.Linear(widths[-1], 1))

    def prepare(self, graphs: GraphSet) -> tuple[Neighbourhood, Tensor]:
        around = Neighbourhood(with_self_loops(graphs.edges, graphs.nodes), torch.from_numpy(graphs.node_features))
        return around, torch.from_numpy(np.diff(graphs.node_offsets))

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
