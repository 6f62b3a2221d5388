"""Graph2Vec (Narayanan et al., https://arxiv.org/abs/1707.05005): PV-DBOW over Weisfeiler-Lehman labels."""

import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from phish_assets.embeddings.timed import Embedding, Vectors, kept_embedding
from phish_assets.graphs.first_order import GRAPH_FORMS
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.store.dataset import Dataset

ROUNDS, MIN_COUNT, SAMPLE, EPOCHS = 2, 5, 1e-4, 10


def graph2vec_embedding(dataset: Dataset, form: str, dimensions: int) -> Embedding:
    name = f"graph2vec_{form}_{dimensions}"
    return kept_embedding(dataset, name, lambda: GRAPH_FORMS[form](dataset), lambda graphs: embed(graphs, dimensions))


def weisfeiler_lehman(graphs: GraphSet) -> NDArray[np.int64]:
    """A row per node and a column per round, the first by degree. No two rounds share a label."""
    source, target = graphs.edges
    loops = np.arange(graphs.nodes)
    ends = np.concatenate([source, target, loops]), np.concatenate([target, source, loops])
    adjacency = csr_array((np.ones(len(ends[0]), dtype=np.uint64), ends))
    adjacency.data[:] = 1
    rounds, random = [np.diff(adjacency.indptr).astype(np.int64)], np.random.default_rng(0)
    for _ in range(ROUNDS):
        # A sum of random 64-bit codes tells multisets of labels apart, without sorting any neighbours.
        own, other = random.integers(2**64, size=(2, rounds[-1].max() + 1), dtype=np.uint64)
        signature = pl.Series(own[rounds[-1]] + adjacency @ other[rounds[-1]])
        rounds.append(signature.rank("dense").to_numpy() + rounds[-1].max())
    return np.column_stack(rounds)


def embed(graphs: GraphSet, dimensions: int) -> Vectors:
    from gensim.models import Doc2Vec

    labels = weisfeiler_lehman(graphs).ravel()
    counts = np.bincount(labels)
    vocabulary = np.flatnonzero(counts >= MIN_COUNT)
    if not len(vocabulary):
        return np.zeros((len(graphs), dimensions), dtype=np.float32)
    # Down-sampling drops nearly every word. Done here, it spares gensim reading them all in every epoch.
    frequent = SAMPLE * counts[vocabulary].sum()
    chance = np.zeros(len(counts))
    chance[vocabulary] = (np.sqrt(counts[vocabulary] / frequent) + 1) * frequent / counts[vocabulary]
    model = Doc2Vec(vector_size=dimensions, dm=0, min_count=1, sample=0, workers=1, seed=0)
    model.dv.index_to_key = list(range(len(graphs)))
    model.build_vocab_from_freq(dict(zip(map(str, vocabulary.tolist()), counts[vocabulary].tolist(), strict=True)))
    random, chances = np.random.default_rng(0), chance[labels].astype(np.float32)
    rates = np.linspace(0.025, 0.0001, EPOCHS + 1)
    with tempfile.TemporaryDirectory() as folder:
        for epoch in range(EPOCHS):
            kept = np.flatnonzero(random.random(len(labels), dtype=np.float32) < chances)
            bounds = np.searchsorted(kept, graphs.node_offsets * (ROUNDS + 1)).tolist()
            words = pl.Series(labels[kept]).cast(pl.String).to_list()
            corpus = Path(folder, "documents.txt")
            # A document's number is its line's, and gensim does not count an empty line.
            corpus.write_text("".join(" ".join(["-", *words[a:b]]) + "\n" for a, b in pairwise(bounds)))
            model.train(
                corpus_file=str(corpus),
                total_examples=len(graphs),
                total_words=len(words) + len(graphs),
                epochs=1,
                start_alpha=rates[epoch],
                end_alpha=rates[epoch + 1],
            )
    return np.asarray(model.dv.vectors)
