"""The straightforward way to build ATGraphs and to train on them."""

import os
from itertools import pairwise

import dgl
import networkx as nx
import numpy as np
import torch
from torch import nn

from phish_assets.graphs.graph_set import GraphSet
from phish_assets.models.atgraph import ATGraphClassifier

Transaction = tuple[str, str | None, int, float]


def networkx_atgraph(account: str, transactions: list[Transaction]) -> nx.DiGraph:
    """Algorithm 1, line by line."""
    graph = nx.DiGraph()
    graph.add_node(account)
    for number, (sender, receiver, timestamp, value) in enumerate(transactions):
        graph.add_node(number, timestamp=timestamp, value=value)
        graph.add_edge(sender, number)
        graph.add_edge(number, receiver or "")
    for node in [node for node in graph if isinstance(node, str)]:
        sides = list(graph.predecessors(node)), list(graph.successors(node))
        paid, spent = ([graph.nodes[number]["value"] for number in side] for side in sides)
        times = [graph.nodes[number]["timestamp"] for number in {*sides[0], *sides[1]}]
        lifetime = max(times, default=0) - min(times, default=0)
        graph.nodes[node]["features"] = [
            *(len(paid), len(spent), sum(paid), sum(spent)),
            *(sum(paid) / max(len(paid), 1), sum(spent) / max(len(spent), 1)),
            *(min(paid, default=0), min(spent, default=0), max(paid, default=0), max(spent, default=0)),
            *(lifetime, sum(paid) - sum(spent), lifetime / max(len(times) - 1, 1)),
        ]
    return graph


class StockGraphSAGE(nn.Module):
    """DGL's own layers and loader, with the size, epochs and optimiser of the given settings."""

    def __init__(self, settings: ATGraphClassifier) -> None:
        super().__init__()
        torch.manual_seed(0)
        torch.set_num_threads(os.cpu_count() or 1)
        self.settings, width = settings, settings.width
        sizes = pairwise([15] + [width] * settings.layers)
        self.layers = nn.ModuleList(dgl.nn.SAGEConv(inputs, outputs, "mean") for inputs, outputs in sizes)
        self.classifier = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, graph: dgl.DGLGraph) -> torch.Tensor:
        states = graph.ndata["x"]
        for layer in self.layers:
            states = layer(graph, states).relu()
        graph.ndata["h"] = states
        return self.classifier(dgl.mean_nodes(graph, "h"))[:, 0]

    def fit(self, graphs: list[dgl.DGLGraph], phishing: np.ndarray) -> "StockGraphSAGE":
        pairs = list(zip(graphs, torch.from_numpy(phishing).float(), strict=True))
        loader = dgl.dataloading.GraphDataLoader(pairs, batch_size=self.settings.batch_size, shuffle=True)
        optimiser = torch.optim.Adam(self.parameters())
        steps = self.settings.epochs * len(loader)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, self.settings.learning_rate, total_steps=steps)
        for _ in range(self.settings.epochs):
            for batch, labels in loader:
                optimiser.zero_grad()
                nn.functional.binary_cross_entropy_with_logits(self(batch), labels).backward()
                optimiser.step()
                schedule.step()
        return self


def dgl_graphs(graphs: GraphSet, rows: np.ndarray) -> list[dgl.DGLGraph]:
    converted = []
    for row in rows:
        one = graphs.take(np.array([row]))
        graph = dgl.add_self_loop(dgl.graph(tuple(map(torch.from_numpy, one.edges)), num_nodes=one.nodes))
        graph.ndata["x"] = torch.from_numpy(one.node_features)
        converted.append(graph)
    return converted
