"""The centred network on DGL, for training."""

import dgl
import numpy as np
import torch
from torch import Tensor, nn

from phish_assets.graphs.graph_set import GraphSet
from phish_assets.models.centred import TO_ACCOUNTS, TO_PAYMENTS, logits
from phish_assets.models.networks.training import GraphNetwork


class GraphMessages:
    def __init__(self, graphs: GraphSet) -> None:
        self.accounts, self.payments = map(torch.from_numpy, (graphs.node_features, graphs.transaction_features))
        self.centres = torch.from_numpy(graphs.node_offsets[:-1])
        self._counts = torch.from_numpy(np.diff(graphs.transaction_offsets))
        ends, payment = torch.from_numpy(graphs.paths.T.copy()), torch.arange(len(graphs.paths))
        edges = {("account", name, "payment"): (ends[end], payment) for name, end in TO_PAYMENTS.items()}
        edges |= {("payment", name, "account"): (payment, ends[end]) for name, end in TO_ACCOUNTS.items()}
        graph = dgl.heterograph(edges, {"account": graphs.nodes, "payment": len(payment)})
        self._relations = {name: graph[name] for name in graph.etypes}
        self._degrees = {name: graph.in_degrees(etype=name).clamp(min=1)[:, None].float() for name in TO_ACCOUNTS}

    def relu(self, states: Tensor) -> Tensor:
        return states.relu_()

    def mean_over(self, relation: str, states: Tensor) -> Tensor:
        total: Tensor = dgl.ops.copy_u_sum(self._relations[relation], states)
        return total / self._degrees[relation] if relation in self._degrees else total

    def pooled(self, payments: Tensor) -> list[Tensor]:
        return [dgl.ops.segment_reduce(self._counts, payments, pool) for pool in ("mean", "max")]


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
