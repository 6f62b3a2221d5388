"""LINE (Tang et al., https://arxiv.org/abs/1503.03578): a first-order half and a second-order half."""

import numba
import numpy as np

from phish_assets.embeddings.timed import Embedding, Vectors, timed
from phish_assets.features.flows import Indices
from phish_assets.graphs.neighbours import Neighbours, neighbours
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk

NEGATIVES = 5
LEARNING_RATE = 0.025


@cached_on_disk
def line_embedding(dataset: Dataset, dimensions: int, samples_per_node: int, literal: bool) -> Embedding:
    return timed(_embed, neighbours(dataset, leaves=literal), dimensions, samples_per_node)


def _embed(graph: Neighbours, dimensions: int, samples_per_node: int) -> Vectors:
    if graph.pairs.is_empty():
        return np.zeros((graph.held, dimensions), dtype=np.float32)
    random = np.random.default_rng(0)
    node, neighbour = graph.pairs["node"].to_numpy(), graph.pairs["neighbour"].to_numpy()
    # A few pairs have thousands of transactions, and by count alone they would take most of the samples.
    weight = np.log1p(graph.pairs["count"].to_numpy())
    noise = np.bincount(node, weight, graph.nodes) ** 0.75
    edges = random.permutation(
        np.repeat(np.arange(len(node)), random.multinomial(samples_per_node * graph.nodes, weight / weight.sum()))
    )
    negatives = np.repeat(np.arange(graph.nodes), random.multinomial(2**20, noise / noise.sum()))
    halves = []
    for second_order in (False, True):
        vectors = random.uniform(-1 / dimensions, 1 / dimensions, (graph.nodes, dimensions // 2)).astype(np.float32)
        _descend(
            vectors,
            np.zeros_like(vectors) if second_order else vectors,
            node[edges],
            neighbour[edges],
            negatives,
            random,
        )
        held = vectors[: graph.held] * (noise[: graph.held, None] > 0)
        halves.append(held / np.linalg.norm(held, axis=1, keepdims=True).clip(1e-12))
    return np.hstack(halves)


@numba.njit(cache=True, fastmath=True, nogil=True)
def _descend(
    vectors: Vectors,
    contexts: Vectors,
    nodes: Indices,
    partners: Indices,
    negatives: Indices,
    random: np.random.Generator,
) -> None:
    width = vectors.shape[1]
    step = np.empty(width, dtype=np.float32)
    for sample in range(len(nodes)):
        rate, vector = LEARNING_RATE * (1 - sample / len(nodes)), vectors[nodes[sample]]
        step[:] = 0
        for draw in range(1 + NEGATIVES):
            context = contexts[negatives[int(random.random() * len(negatives))] if draw else partners[sample]]
            similarity = np.float32(0)
            for i in range(width):
                similarity += vector[i] * context[i]
            gradient = np.float32(rate * ((draw == 0) - 1 / (1 + np.exp(-min(max(float(similarity), -20.0), 20.0)))))
            for i in range(width):
                step[i] += gradient * context[i]
                context[i] += gradient * vector[i]
        vector += step
