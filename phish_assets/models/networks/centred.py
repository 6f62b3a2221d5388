"""The centred network on torch and DGL, for training."""

import dgl
import numpy as np
import torch
from torch import Tensor, nn

from phish_assets.graphs.graph_set import GraphSet
from phish_assets.models.centred import TO_ACCOUNTS, TO_PAYMENTS, logits
from phish_assets.models.networks.training import GraphNetwork


class GraphMessages:
    """A payment has one edge of each type, so a message is a gather or a scatter, at a third of DGL's cost."""

    def __init__(self, graphs: GraphSet) -> None:
        self.accounts, self.payments = map(torch.from_numpy, (graphs.node_features, graphs.transaction_features))
        self.centres = torch.from_numpy(graphs.node_offsets[:-1])
        self._counts = torch.from_numpy(np.diff(graphs.transaction_offsets))
        self._ends = torch.from_numpy(graphs.paths.T.astype(np.int64, order="C"))
        self._into_accounts = {name: _Mean(self._ends[end], graphs.nodes) for name, end in TO_ACCOUNTS.items()}
        self._into_graphs = _Mean(torch.repeat_interleave(self._counts), len(graphs))

    def relu(self, states: Tensor) -> Tensor:
        return states.relu_()

    def mean_over(self, relation: str, states: Tensor) -> Tensor:
        if relation in TO_PAYMENTS:
            return states.index_select(0, self._ends[TO_PAYMENTS[relation]])
        return self._into_accounts[relation](states)

    def pooled(self, payments: Tensor) -> list[Tensor]:
        return [self._into_graphs(payments), dgl.ops.segment_reduce(self._counts, payments, "max")]


class _Mean:
    """Averages rows by their group. An empty group gets zeros."""

    def __init__(self, group_of_row: Tensor, groups: int) -> None:
        self._group_of_row = group_of_row
        self._share = 1 / torch.bincount(group_of_row, minlength=groups).clamp(min=1)[:, None]

    def __call__(self, states: Tensor) -> Tensor:
        totals = states.new_zeros(len(self._share), states.shape[1])
        return totals.index_add_(0, self._group_of_row, states) * self._share


class CentredNetwork(GraphNetwork):
    def __init__(self, shapes: dict[str, tuple[int, int, int]], layers: int, dropout: float, seed: int) -> None:
        super().__init__()
        self.layers, self._kept = layers, 1 - dropout
        self._random = torch.Generator().manual_seed(seed)  # its own, as several networks train at once
        for name, shape in shapes.items():
            bound = (shape[0] * shape[1]) ** -0.5
            start = torch.empty(shape).uniform_(-bound, bound, generator=self._random)
            self.register_parameter(name, nn.Parameter(start))
            self.register_parameter(f"{name}_bias", nn.Parameter(torch.zeros(shape[2])))

    def prepare(self, graphs: GraphSet) -> GraphMessages:
        return GraphMessages(graphs)

    def forward(self, batch: GraphMessages) -> Tensor:
        return torch.as_tensor(logits(dict(self.named_parameters()), self.layers, batch, self.dropout))

    def dropout(self, states: Tensor) -> Tensor:
        if not self.training:
            return states
        return states * ((torch.rand(states.shape, generator=self._random) < self._kept) / self._kept)
