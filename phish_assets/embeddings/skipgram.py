"""Walk embeddings: gensim's skip-gram over random walks."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.embeddings.timed import Embedding, Vectors, timed
from phish_assets.graphs.neighbours import Neighbours, neighbours
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import (
    cached_on_disk,
)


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
    """A vector per account of the dataset; zero for one that no walk can leave."""
    return timed(embed, neighbours(dataset, settings.literal), strategy, settings)


def embed(graph: Neighbours, strategy: str, settings: WalkSettings) -> Vectors:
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
        _train(walks, vectors, settings)
    return vectors[: graph.held] * connected[: graph.held, None]


def _train(walks: NDArray[np.int32], vectors: Vectors, settings: WalkSettings) -> None:
    from gensim.models import Word2Vec

    counts = np.bincount(walks.ravel())
    visited = np.flatnonzero(counts)
    # With more than one worker the result would differ from run to run.
    model = Word2Vec(
        vector_size=settings.dimensions, window=settings.window, sg=1, min_count=1, workers=1, seed=settings.seed
    )
    model.build_vocab_from_freq(dict(zip(map(str, visited.tolist()), counts[visited].tolist(), strict=True)))
    nodes = np.array(model.wv.index_to_key, dtype=np.int64)
    model.wv.vectors[:] = vectors[nodes]
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "walks.txt")  # gensim reads a file without Python's help, and so much faster
        pl.from_numpy(walks, orient="row").write_csv(corpus, separator=" ", include_header=False)
        model.train(corpus_file=str(corpus), total_words=walks.size, epochs=1)
    vectors[nodes] = model.wv.vectors
