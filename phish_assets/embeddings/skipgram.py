"""Walk embeddings: skip-gram over random walks."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from phish_assets.embeddings.timed import Embedding, Vectors, timed
from phish_assets.graphs.neighbours import Neighbours, neighbours
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk
from phish_assets.workers import in_threads


@dataclass(frozen=True)
class WalkSettings:
    """T2A2vec's d, r, l and k, and node2vec's p and q.

    The paper walks from every node. Only held accounts need a vector, so by default walks start from those,
    twice as often, and skip leaves; `literal` does as the paper says.
    """

    dimensions: int = 64
    walks: int = 20
    length: int = 5
    window: int = 10
    p: float = 1.0
    q: float = 1.0
    literal: bool = False
    seed: int = 0


@cached_on_disk
def walk_embedding(dataset: Dataset, strategy: str, settings: WalkSettings) -> Embedding:
    """Return a vector per account of the dataset; zero for one that no walk can leave."""
    return timed(embed, neighbours(dataset, settings.literal), strategy, settings)


def walk_embeddings(dataset: Dataset, strategies: Iterable[str], settings: WalkSettings) -> list[Embedding]:
    """Return an embedding for each strategy. Each trains in a thread of its own, so every run gives the same."""
    return in_threads(lambda strategy: walk_embedding(dataset, strategy, settings), strategies)


def embed(graph: Neighbours, strategy: str, settings: WalkSettings) -> Vectors:
    from phish_assets.embeddings.negative_sampling import train
    from phish_assets.embeddings.walks import random_walks

    random = np.random.default_rng(settings.seed)
    # Equation 15 adds separately trained spaces, which is only meaningful if they start from the same vectors.
    bound = 1 / settings.dimensions
    vectors = random.uniform(-bound, bound, (graph.nodes, settings.dimensions)).astype(np.float32)
    connected = np.diff(graph.starts) > 0
    origins = np.flatnonzero(connected if settings.literal else connected[: graph.held])
    if len(origins):
        rounds = settings.walks * (1 if settings.literal else 2)
        origins = np.concatenate([random.permutation(origins) for _ in range(rounds)])
        walks = random_walks(graph, strategy, origins, settings.length, settings.seed, settings.p, settings.q)
        train(walks, vectors, settings.window, settings.seed)
    return vectors[: graph.held] * connected[: graph.held, None]
