"""Our graphs as DGL graphs, with the names of their nodes and features."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.errors import PhishError
from phish_assets.features.flows import flows
from phish_assets.features.papers import ATGRAPH_FEATURES
from phish_assets.graphs.dgl_support import NO_DGL, has_dgl
from phish_assets.graphs.first_order import GRAPH_FORMS
from phish_assets.graphs.multidigraph import EDGE_KINDS, effect_multidigraph, multidigraph
from phish_assets.store.dataset import Dataset


@dataclass(frozen=True)
class NamedGraph:
    """`nodes` has each node's address or transaction hash, if it is known.

    `node_features` and `edge_features` name the columns of `graph.ndata["features"]` and `graph.edata["features"]`.
    """

    graph: Any
    nodes: list[str | None]
    node_features: list[str]
    edge_features: list[str]


class AccountGraphs(Mapping[str, NamedGraph]):
    """Each account's own graph, by its address. Node 0 is the account."""

    def __init__(self, dataset: Dataset, form: str) -> None:
        if form not in GRAPH_FORMS:
            raise PhishError(f"There is no form of graph called {form}. The forms are {', '.join(GRAPH_FORMS)}.")
        self._dataset, self._form = dataset, form
        self._rows = {address: row for row, address in enumerate(dataset.accounts["address"])}

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __getitem__(self, address: str) -> NamedGraph:
        row = self._rows[address.lower()]
        graph = GRAPH_FORMS[self._form](self._dataset).take(np.array([row]))
        history = self._dataset.histories.slice(flows(self._dataset).edge_offsets[row], len(graph.paths))
        is_atgraph, nodes = self._form == "atgraph", np.full(graph.nodes, None)
        path = ["sender", "hash", "receiver"] if is_atgraph else ["sender", "receiver"]
        nodes[graph.paths] = history.select(path).to_numpy()
        nodes[0] = address.lower()
        if is_atgraph:
            names = [*ATGRAPH_FEATURES, "timestamp", "value"]
            return NamedGraph(_dgl(graph.edges, graph.nodes, graph.node_features), nodes.tolist(), names, [])
        built = _dgl(graph.edges, graph.nodes, graph.node_features, graph.transaction_features)
        return NamedGraph(built, nodes.tolist(), ATGRAPH_FEATURES, ["timestamp", "value"])


def named_multidigraph(dataset: Dataset, effects: bool = False) -> NamedGraph:
    """Return the whole network. Its first nodes are the dataset's accounts, in their order."""
    network = effect_multidigraph(dataset) if effects else multidigraph(dataset)
    kinds = [(pl.col("kind") == kind).alias(kind) for kind in EDGE_KINDS.categories]
    features = network.edges.select(["worth", "age", *kinds] if effects else ["amount", "time", "type"])
    ends = tuple(network.edges[end].cast(pl.Int64).to_numpy() for end in ("source", "target"))
    graph = _dgl(ends, network.nodes.height, edge_features=features.cast(pl.Float64).to_numpy())
    return NamedGraph(graph, network.nodes["address"].to_list(), [], features.columns)


def _dgl(
    edges: tuple[NDArray[Any], ...],
    nodes: int,
    node_features: NDArray[Any] | None = None,
    edge_features: NDArray[Any] | None = None,
) -> Any:
    if not has_dgl():
        raise PhishError(NO_DGL)
    import dgl
    import torch

    graph = dgl.graph(tuple(map(torch.tensor, edges)), num_nodes=nodes)
    for data, features in ((graph.ndata, node_features), (graph.edata, edge_features)):
        if features is not None:
            data["features"] = torch.tensor(features)
    return graph
