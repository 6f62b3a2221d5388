from collections import Counter

import numpy as np
import pytest
from hypothesis import given

from phish_assets.embeddings.graph2vec import weisfeiler_lehman
from phish_assets.embeddings.line import line_embedding
from phish_assets.embeddings.skipgram import WalkSettings, walk_embedding, walk_embeddings
from phish_assets.embeddings.spectral import spectra
from phish_assets.embeddings.walks import random_walks
from phish_assets.graphs.first_order import GRAPH_FORMS
from phish_assets.graphs.neighbours import neighbours
from phish_assets_tests.helpers import dataset, histories, tx

BILLION = 10**9
START = 1_577_836_800
# Account 1's neighbours, by pair: 2 has amounts 1 and 3; 3 has amount 1 and a call; 4 has amount 4.
STAR = [
    tx(1, 2, 1, 0.2 * BILLION - START),
    tx(2, 1, 3, 0.5 * BILLION - START),
    tx(1, 3, 1, 1.5 * BILLION - START, kind="call"),
    tx(4, 1, 4, 2.0 * BILLION - START, kind=None),
]


def step_shares(rows, strategy, accounts=(1, 2, 3, 4)):
    graph = neighbours(dataset(accounts, rows), leaves=True)
    walks = random_walks(graph, strategy, np.zeros(40_000, dtype=np.int64), 2, seed=0)
    return np.bincount(walks[:, 1], minlength=len(accounts))[1:] / len(walks)


@pytest.mark.parametrize(
    ("strategy", "weights"),
    [
        ("amount", [3, 1, 4]),
        ("time", [0.5, 1.5, 2]),
        ("type", [1, 2, 1]),
        ("unbiased", [1, 1, 1]),
        ("trans2vec", np.sqrt([4 * 0.5, 1 * 1.5, 4 * 2])),
    ],
)
def test_steps_follow_the_papers_equations(strategy, weights):
    assert step_shares(STAR, strategy) == pytest.approx(np.array(weights) / sum(weights), abs=0.01)


def test_zero_amounts_are_never_followed_unless_all_are_zero():
    assert step_shares([tx(1, 2, 0, 0), tx(1, 3, 5, 0), tx(1, 4, 0, 0)], "amount").tolist() == [0, 1, 0]
    assert step_shares([tx(1, 2, 0, 0), tx(1, 3, 0, 0)], "amount", (1, 2, 3)) == pytest.approx([0.5, 0.5], abs=0.01)


def test_node2vec_weighs_going_back_staying_near_and_going_away():
    triangle_with_tail = [tx(1, 2, 1, 0), tx(2, 3, 1, 0), tx(1, 3, 1, 0), tx(2, 4, 1, 0)]
    graph = neighbours(dataset([1, 2, 3, 4], triangle_with_tail), leaves=True)
    walks = random_walks(graph, "unbiased", np.zeros(80_000, dtype=np.int64), 3, seed=0, p=0.25, q=2)
    third = walks[walks[:, 1] == 1, 2]
    assert np.bincount(third) / len(third) == pytest.approx(np.array([4, 0, 1, 0.5]) / 5.5, abs=0.01)


@pytest.mark.parametrize(
    "embed",
    [
        lambda data: walk_embedding(data, "amount", WalkSettings(dimensions=8, walks=400)),
        lambda data: walk_embedding(data, "time", WalkSettings(dimensions=8, walks=400, literal=True)),
        lambda data: line_embedding(data, 8, 2000, literal=False),
    ],
)
def test_embeddings_find_two_communities_and_repeat_exactly(embed):
    rows = [tx(base + a, base + b, 1, 0) for base in (0, 30) for a in range(1, 31) for b in range(1, a) if (a + b) % 3]
    vectors = embed(dataset(range(1, 62), rows)).vectors
    assert np.array_equal(vectors, embed(dataset(range(1, 62), rows)).vectors)
    assert not vectors[60].any()
    nearest = np.linalg.norm(vectors[:60, None] - vectors[:60], axis=2).argsort()[:, 1]
    assert np.array_equal(nearest // 30, np.arange(60) // 30)


def adjacency(graph):
    matrix = np.eye(graph.nodes)
    matrix[graph.edges] = matrix[graph.edges[::-1]] = 1
    return matrix


@pytest.mark.parametrize("form", GRAPH_FORMS)
@pytest.mark.parametrize("dimensions", [4, 128])
@given(rows=histories())
def test_sf_equals_a_dense_eigensolver(form, dimensions, rows):
    graphs = GRAPH_FORMS[form](dataset([1, 2], rows))
    for index, vector in enumerate(spectra(graphs, dimensions)):
        matrix = adjacency(graphs.take(np.array([index])))
        scale = matrix.sum(1) ** -0.5
        largest = np.linalg.eigvalsh(np.eye(len(matrix)) - scale[:, None] * matrix * scale)[-dimensions:]
        assert vector == pytest.approx(np.pad(largest, (0, dimensions - len(largest))), abs=1e-6)


@given(histories())
def test_weisfeiler_lehman_groups_nodes_as_the_textbook_does(rows):
    graphs = GRAPH_FORMS["atgraph"](dataset([1, 2], rows))
    around = [np.flatnonzero(row) for row in adjacency(graphs)]
    labels = [len(nodes) for nodes in around]
    for ours in weisfeiler_lehman(graphs).T:
        assert len(set(zip(ours, labels, strict=True))) == len(set(ours)) == len(set(labels))
        labels = [(labels[n], frozenset(Counter(labels[m] for m in nodes).items())) for n, nodes in enumerate(around)]


def test_embeddings_trained_side_by_side_equal_those_trained_alone():
    rows = [tx(a, b, a, b) for a in range(1, 31) for b in range(1, a) if (a + b) % 3]
    strategies, settings = ["amount", "time", "type", "unbiased"], WalkSettings(dimensions=8)
    together = walk_embeddings(dataset(range(1, 31), rows), strategies, settings)
    for strategy, embedding in zip(strategies, together, strict=True):
        assert np.array_equal(
            embedding.vectors, walk_embedding(dataset(range(1, 31), rows), strategy, settings).vectors
        )
