"""SF (de Lara and Pineau, https://arxiv.org/abs/1810.09155): a graph's normalised Laplacian spectrum.

Graphs are taken as undirected, with a self-loop on each node. A first-order graph is then a centre with arms,
and arms of one shape are interchangeable. All but a few eigenvalues follow from that in closed form, and the
rest are those of a matrix with two rows per shape, so the result is exact at any size.
"""

from collections import Counter
from functools import lru_cache

import numpy as np

from phish_assets.embeddings.timed import Embedding, Vectors, timed
from phish_assets.features.flows import Floats
from phish_assets.graphs.first_order import GRAPH_FORMS
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk


@cached_on_disk
def spectral_embedding(dataset: Dataset, form: str, dimensions: int) -> Embedding:
    return timed(spectra, GRAPH_FORMS[form](dataset), dimensions)


def spectra(graphs: GraphSet, dimensions: int) -> Vectors:
    """Return the largest eigenvalues in ascending order. A small graph has all of its own, then zeros."""
    centres, is_atgraph = graphs.node_offsets[:-1], graphs.paths.shape[1] == 3
    # A centre has the lowest number in its graph, so this counts each peer's transactions, and self-transfers.
    dealings = np.bincount(np.maximum(graphs.paths[:, 0], graphs.paths[:, -1]), minlength=graphs.nodes)
    vectors = np.zeros((len(graphs), dimensions), dtype=np.float32)
    for graph, (centre, end) in enumerate(zip(centres, graphs.node_offsets[1:], strict=True)):
        if is_atgraph:
            peers = dealings[centre + 1 : end]
            shapes = tuple(sorted(Counter(peers[peers > 0].tolist()).items()))
            largest = _largest_eigenvalues(int(dealings[centre]), shapes, dimensions)
        else:
            largest = _largest_eigenvalues(int(end - centre - 1), (), dimensions)
        vectors[graph, : len(largest)] = largest
    return vectors


@lru_cache(maxsize=4096)
def _largest_eigenvalues(leaves: int, shapes: tuple[tuple[int, int], ...], most: int) -> Floats:
    """`leaves` touch the centre alone. A shape (m, k) is k peers, each joined to the centre by m transactions."""
    centre_degree = 1 + leaves + sum(m * k for m, k in shapes)
    size = 1 + 2 * len(shapes) + (leaves > 0)
    reduced = np.zeros((size, size))  # the lower half of D^-1/2 (A + I) D^-1/2, on vectors that treat twins alike
    reduced[0, 0] = 1 / centre_degree
    repeated: list[float] = []
    for number, (m, k) in enumerate(shapes):
        row, link = 1 + 2 * number, (m / (3 * (m + 1))) ** 0.5
        reduced[row, 0] = (m * k / (3 * centre_degree)) ** 0.5
        reduced[row, row], reduced[row + 1, row], reduced[row + 1, row + 1] = 1 / 3, link, 1 / (m + 1)
        middle, half_gap = (1 / 3 + 1 / (m + 1)) / 2, np.hypot((1 / 3 - 1 / (m + 1)) / 2, link)
        repeated += [1 / 3] * min(most, k * (m - 1)) + [middle - half_gap, middle + half_gap] * min(most, k - 1)
    if leaves:
        reduced[-1, 0], reduced[-1, -1] = (leaves / (2 * centre_degree)) ** 0.5, 1 / 2
        repeated += [1 / 2] * min(most, leaves - 1)
    return np.sort(1 - np.concatenate([np.linalg.eigvalsh(reduced), repeated])).round(12)[-most:]
