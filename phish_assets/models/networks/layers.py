"""DGL's GCN, GIN and GraphSAGE layers, with the same weights and results but less work per step.

A stock layer derives degrees and builds a message-passing frame on every call. Here a `Neighbourhood` holds
what depends on the graph alone, and remembers the first layer's aggregation, whose input never changes.
"""

from functools import cached_property

import dgl
import numpy as np
import torch
from dgl.nn import GATConv, GINConv, GraphConv, SAGEConv
from torch import Tensor, nn

from phish_assets.features.flows import Indices


def with_self_loops(edges: tuple[Indices, Indices], nodes: int) -> dgl.DGLGraph:
    return dgl.graph(tuple(torch.from_numpy(np.concatenate([end, np.arange(nodes)])) for end in edges), num_nodes=nodes)


class Neighbourhood:
    """Aggregates over each node's in-neighbours. Every node must have one, as self-loops ensure."""

    def __init__(self, graph: dgl.DGLGraph, features: Tensor) -> None:
        self.graph, self.features = graph, features
        self._of_features: dict[str, Tensor] = {}

    @cached_property
    def in_degree(self) -> Tensor:
        return torch.as_tensor(self.graph.in_degrees()).float()[:, None]

    @cached_property
    def out_degree(self) -> Tensor:
        return torch.as_tensor(self.graph.out_degrees()).float()[:, None]

    def aggregate(self, how: str, states: Tensor) -> Tensor:
        if states is not self.features:
            return self._aggregate(how, states)
        if how not in self._of_features:
            self._of_features[how] = self._aggregate(how, states)
        return self._of_features[how]

    def _aggregate(self, how: str, states: Tensor) -> Tensor:
        if how == "mean":
            return self._aggregate("sum", states) / self.in_degree
        if how == "gcn":
            return (self._aggregate("sum", states) + states) / (self.in_degree + 1)
        if how == "symmetric":
            return self._aggregate("sum", states * self.out_degree.rsqrt()) * self.in_degree.rsqrt()
        return torch.as_tensor(dgl.ops.gspmm(self.graph, "copy_lhs", how, states, None))


class GCNLayer(GraphConv):
    """Kipf and Welling, https://arxiv.org/abs/1609.02907. `aggregator` is always `symmetric`."""

    def __init__(self, inputs: int, outputs: int, aggregator: str) -> None:
        super().__init__(inputs, outputs)
        self.aggregator = aggregator

    def forward(self, around: Neighbourhood, states: Tensor) -> Tensor:
        return torch.addmm(self.bias, around.aggregate(self.aggregator, states), self.weight)


class GINLayer(GINConv):
    """Xu et al., https://arxiv.org/abs/1810.00826. `aggregator` is sum, max or mean."""

    def __init__(self, inputs: int, outputs: int, aggregator: str) -> None:
        # Sums grow with a node's degree; the norm keeps a hub from swamping the batch.
        mlp = nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.ReLU(), nn.Linear(outputs, outputs))
        super().__init__(mlp, aggregator)
        self.aggregator = aggregator

    def forward(self, around: Neighbourhood, states: Tensor) -> Tensor:
        return torch.as_tensor(self.apply_func(states + around.aggregate(self.aggregator, states)))


class SAGELayer(SAGEConv):
    """Hamilton et al., https://arxiv.org/abs/1706.02216. `aggregator` is mean, gcn or pool."""

    def __init__(self, inputs: int, outputs: int, aggregator: str) -> None:
        super().__init__(inputs, outputs, aggregator)
        self.aggregator = aggregator

    def forward(self, around: Neighbourhood, states: Tensor) -> Tensor:
        if self.aggregator == "pool":
            gathered = around.aggregate("max", self.fc_pool(states).relu())
        else:
            gathered = around.aggregate(self.aggregator, states)
        own = self.bias if self.aggregator == "gcn" else self.fc_self(states)
        return torch.addmm(own, gathered, self.fc_neigh.weight.T)


class GATLayer(GATConv):
    """Velickovic et al., https://arxiv.org/abs/1710.10903, with one head. DGL's own, in our calling style."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, num_heads=1)

    def forward(self, around: Neighbourhood, states: Tensor) -> Tensor:
        return torch.as_tensor(super().forward(around.graph, states)).flatten(1)


LAYERS: dict[str, type[nn.Module]] = {"gcn": GCNLayer, "gin": GINLayer, "graphsage": SAGELayer}
