"""Graph2Vec (Narayanan et al., https://arxiv.org/abs/1707.05005): PV-DBOW over Weisfeiler-Lehman labels."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from phish_assets.embeddings.timed import Embedding, Vectors, timed
from phish_assets.graphs.first_order import GRAPH_FORMS
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk

ROUNDS, MIN_COUNT, SAMPLE, EPOCHS = 2, 5, 1e-4, 10
START_LENGTH = 4  # large enough that training refines the start, and does not drown it
SHORT_EPOCHS = 2  # more only blur the start


@cached_on_disk
def graph2vec_embedding(dataset: Dataset, form: str, dimensions: int, literal: bool) -> Embedding:
    return timed(embed, GRAPH_FORMS[form](dataset), dimensions, literal)


def weisfeiler_lehman(graphs: GraphSet) -> NDArray[np.int64]:
    """Return labels with a row per node and a column per round, the first by degree. No two rounds share one."""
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


def directed_labels(graphs: GraphSet) -> NDArray[np.int64]:
    """Return labels as `weisfeiler_lehman` does, but payers differ from payees, and similar degrees count as equal."""
    source, target = graphs.edges
    forward = csr_array((np.ones(len(source), dtype=np.uint64), (source, target)), (graphs.nodes, graphs.nodes))
    sent, received = (np.round(2 * np.log2(1 + np.bincount(end, minlength=graphs.nodes))) for end in (source, target))
    rounds, random = [np.unique(sent * 128 + received, return_inverse=True)[1]], np.random.default_rng(0)
    for _ in range(ROUNDS):
        own, payee, payer = random.integers(2**64, size=(3, rounds[-1].max() + 1), dtype=np.uint64)[:, rounds[-1]]
        signature = pl.Series(own + forward @ payee + forward.T @ payer)
        rounds.append(signature.rank("dense").to_numpy() + rounds[-1].max())
    return np.column_stack(rounds)


def documents(graphs: GraphSet, literal: bool) -> pl.DataFrame:
    """Return the `word`s of each `graph`, without rare ones.

    Most nodes are twins, so a few labels make up most words. The paper drops nearly all words at random for that,
    which leaves a small graph with none. By default a label stands once per doubling of its count instead.
    """
    owner = np.repeat(np.arange(len(graphs)), np.diff(graphs.node_offsets) * (ROUNDS + 1))
    labels = weisfeiler_lehman(graphs) if literal else directed_labels(graphs)
    words = pl.DataFrame({"graph": owner, "word": labels.ravel()})
    words = words.filter(pl.len().over("word") >= MIN_COUNT)
    if literal:
        return words
    counted = words.group_by("graph", "word", maintain_order=True).len()
    return counted[np.repeat(np.arange(counted.height), 1 + np.log2(counted["len"].to_numpy()).astype(int))].drop("len")


def embed(graphs: GraphSet, dimensions: int, literal: bool) -> Vectors:
    from gensim.models import Doc2Vec

    words = documents(graphs, literal).with_columns(pl.col("word").cast(pl.String))
    if words.is_empty():
        return np.zeros((len(graphs), dimensions), dtype=np.float32)
    model = Doc2Vec(vector_size=dimensions, dm=0, min_count=1, sample=SAMPLE if literal else 0, workers=1, seed=0)
    model.dv.index_to_key = list(range(len(graphs)))
    model.build_vocab_from_freq(dict(words.group_by("word", maintain_order=True).len().iter_rows()))
    if not literal:
        model.dv.vectors[:] = _principal_components(words, len(graphs), dimensions)
    lines = dict(words.group_by("graph").agg(pl.col("word").str.join(" ")).iter_rows())
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "documents.txt")
        # A document's number is its line's, and gensim does not count an empty line.
        corpus.write_text("".join(lines.get(graph, "-") + "\n" for graph in range(len(graphs))))
        epochs = EPOCHS if literal else SHORT_EPOCHS
        model.train(corpus_file=str(corpus), total_examples=len(graphs), total_words=words.height, epochs=epochs)
    return np.asarray(model.dv.vectors)


def _principal_components(words: pl.DataFrame, graphs: int, dimensions: int) -> Vectors:
    """Return each graph's word counts in their leading singular directions, as latent semantic analysis does.

    PV-DBOW approximates such a factorisation, but from a random start it cannot place a graph of a few words.
    """
    from sklearn.utils.extmath import randomized_svd

    cells = words["graph"].to_numpy(), words["word"].rank("dense").to_numpy() - 1
    counts = csr_array((np.ones(words.height), cells), (graphs, words["word"].n_unique()))
    left, sizes, _ = randomized_svd(
        counts / np.sqrt(counts.power(2).sum(axis=1).clip(1))[:, None], dimensions, random_state=0
    )
    return np.pad(START_LENGTH * left * sizes, ((0, 0), (0, dimensions - len(sizes)))).astype(np.float32)
