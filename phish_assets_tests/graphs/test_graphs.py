from collections import Counter

import numpy as np
import pytest
from hypothesis import given

from phish_assets.graphs.first_order import atgraphs, homogeneous_graphs
from phish_assets.graphs.multidigraph import multidigraph
from phish_assets.graphs.neighbours import neighbours
from phish_assets_tests.helpers import address, dataset, histories, tx

START = 1_577_836_800  # EPOCH in Unix seconds


def test_an_atgraph_with_a_failure_a_self_transfer_and_two_creations():

    rows = [tx(2, 1, 4, 0), tx(2, 1, 9, 128, failed=True), tx(1, 1, 1, 256), tx(1, None, 2, 384), tx(1, None, 0, 512)]
    graph = atgraphs(dataset([1], rows))
    # Nodes: the centre, account 2, the empty receiver, then the five transactions.
    assert graph.paths.tolist() == [[1, 3, 0], [1, 4, 0], [0, 5, 0], [0, 6, 2], [0, 7, 2]]
    assert graph.node_features[1].tolist() == [0, 2, 0, 4, 0, 2, 0, 0, 0, 4, 128, -4, 128, 0, 0]
    assert graph.node_features[3:, 13:].tolist() == [[START + 128 * i, eth] for i, eth in enumerate([4, 0, 1, 2, 0])]
    assert not graph.node_features[3:, :13].any()


def test_a_peers_features_come_from_that_graph_alone():
    graphs = homogeneous_graphs(dataset([1, 3], [tx(2, 1, 4, 0), tx(2, 3, 7, 5)]))
    assert graphs.node_offsets.tolist() == [0, 2, 4]
    assert graphs.node_features[[1, 3], 3].tolist() == [4, 7]
    assert graphs.paths.tolist() == [[1, 0], [3, 2]]


@given(histories())
def test_graphs_equal_algorithm_1_done_by_a_loop(rows):
    graphs = atgraphs(dataset([1, 2, 3], rows))
    for index, centre in enumerate(map(address, [1, 2, 3])):
        own = [row for row in rows if centre in (row["from_address"], row["to_address"])]
        sent, received = Counter(row["from_address"] for row in own), Counter(row["to_address"] for row in own)
        accounts = {centre, *sent, *received}
        graph = graphs.take(np.array([index]))
        assert graph.nodes == len(accounts) + len(own)
        degrees = graph.node_features[: len(accounts), :2].tolist()
        assert degrees[0] == [received[centre], sent[centre]]
        assert sorted(degrees) == sorted([received[name], sent[name]] for name in accounts)
        assert np.bincount(graph.edges[1], minlength=graph.nodes)[: len(accounts)].tolist() == [d[0] for d in degrees]


def test_thinning_keeps_the_ends_of_a_history_and_the_whole_historys_features():
    graphs = atgraphs(dataset([1, 99], [tx(10 + i, 1, i, i) for i in range(9)] + [tx(99, 5, 7, 0)])).thinned(3)
    assert graphs.transaction_features[:, 1].tolist() == [0, 4, 8, 7]
    assert graphs.node_offsets.tolist() == [0, 7, 10]
    assert graphs.node_features[0, 0] == 9
    assert graphs.node_features[graphs.paths[:, 1], 14].tolist() == [0, 4, 8, 7]


def test_the_multidigraph_has_each_transaction_once_with_amount_time_and_type():
    rows = [
        tx(1, 2, 3, 0),
        tx(1, 2, 3, 0),
        tx(2, 5, 1, 1, kind="call", failed=True),
        tx(1, None, 2, 2),
        tx(5, 1, 1, 3, kind=None),
    ]
    graph = multidigraph(dataset([1, 2], rows))
    name = graph.nodes["address"].to_list()
    assert sorted(
        (name[s], name[t], amount, time - START, kind) for s, t, amount, time, kind in graph.edges.rows()
    ) == [
        (address(1), address(2), 3, 0, 1),
        (address(1), address(2), 3, 0, 1),
        (address(1), f"created by {address(1)}", 2, 2, 3),
        (address(2), address(5), 0, 1, 2),
        (address(5), address(1), 1, 3, 1),
    ]


@pytest.mark.parametrize(("leaves", "nodes"), [(True, 4), (False, 3)])
def test_only_unheld_accounts_with_one_neighbour_are_leaves(leaves, nodes):
    assert (
        neighbours(dataset([1, 2], [tx(1, 5, 1, 0), tx(5, 2, 1, 0), tx(6, 1, 1, 0), tx(1, 6, 1, 0)]), leaves).nodes
        == nodes
    )
