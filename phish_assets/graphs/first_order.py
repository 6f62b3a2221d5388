"""Each account's own graph, in the ATGraph paper's two forms."""

import numpy as np
from numpy.typing import NDArray

from phish_assets.features.flows import Flows, flows
from phish_assets.features.papers import ATGRAPH_FEATURES
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk


def _columns(*columns: NDArray[np.float64]) -> NDArray[np.float32]:
    return np.array(columns, dtype=np.float32).T


def _account_features(graphs: Flows) -> NDArray[np.float32]:
    return _columns(*(graphs.statistics[name] for name in ATGRAPH_FEATURES))


@cached_on_disk
def homogeneous_graphs(dataset: Dataset) -> GraphSet:
    """Return graphs whose nodes are accounts, with 13 features, and whose edges are transactions."""
    graphs = flows(dataset)
    return GraphSet(
        node_offsets=graphs.node_offsets,
        transaction_offsets=graphs.edge_offsets,
        paths=np.column_stack([graphs.source, graphs.target]),
        node_features=_account_features(graphs),
        transaction_features=_columns(graphs.time, graphs.value),
    )


@cached_on_disk
def atgraphs(dataset: Dataset) -> GraphSet:
    """Return graphs in which each transaction is a node between its sender and its receiver (Algorithm 1).

    A node's features are an account's 13, then a transaction's timestamp and value; zero where they do not apply.
    """
    graphs = flows(dataset)
    # Within a graph the accounts come first, then the transactions.
    account_node = np.arange(graphs.nodes) + np.repeat(graphs.edge_offsets[:-1], np.diff(graphs.node_offsets))
    own_node = np.repeat(graphs.node_offsets[1:], np.diff(graphs.edge_offsets))
    own_node += np.arange(len(own_node))
    paths = np.empty((len(own_node), 3), dtype=np.int32)
    paths[:, 0], paths[:, 1], paths[:, 2] = account_node[graphs.source], own_node, account_node[graphs.target]
    width, transactions = len(ATGRAPH_FEATURES), _columns(graphs.time, graphs.value)
    features = np.zeros((len(account_node) + len(own_node), width + 2), dtype=np.float32)
    features[account_node, :width] = _account_features(graphs)
    features[own_node, width:] = transactions
    return GraphSet(graphs.node_offsets + graphs.edge_offsets, graphs.edge_offsets, paths, features, transactions)


GRAPH_FORMS = {"atgraph": atgraphs, "homogeneous": homogeneous_graphs}
