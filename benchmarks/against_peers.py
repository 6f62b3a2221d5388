"""Our speed and F1 beside other implementations', in one run, on the accounts in PHISH_HOME.

python benchmarks/against_peers.py PEERS [--only atgraphs|graphsage|walks|grape|graph2vec|sf]

PEERS is a folder for the peers' own environments, which are installed on first use. "Literal" is our
implementation without the shortcuts that docs/studies.md lists.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import dgl
import numpy as np
import torch
from peers.plain import StockGraphSAGE, dgl_graphs, networkx_atgraph
from sklearn.model_selection import cross_val_score

from phish_assets.clock import today
from phish_assets.embeddings import graph2vec, spectral
from phish_assets.embeddings.skipgram import WalkSettings, embed
from phish_assets.features.flows import moved_value
from phish_assets.graphs.first_order import atgraphs
from phish_assets.graphs.multidigraph import multidigraph
from phish_assets.graphs.neighbours import Neighbours
from phish_assets.models.atgraph import ATGraphClassifier
from phish_assets.models.classifiers import new_classifier
from phish_assets.settings import configured_home
from phish_assets.store.dataset import Dataset
from phish_assets.store.histories import read_dataset
from phish_assets.studies.atgraph import CLASSIFIERS
from phish_assets.training.metrics import classification_metrics
from phish_assets.training.splits import held_out

# karateclub's own pins have no wheels for Python 3.11.
KARATECLUB_NEEDS = "networkx<3 numpy<2 scipy<1.12 gensim pandas scikit-learn tqdm python-louvain pygsp six Levenshtein"
INSTALLS = {
    "grape": [["ensmallen==0.8.100"]],
    "pecanpy": [["pecanpy==2.0.9", "numpy<2"]],
    "karateclub": [KARATECLUB_NEEDS.split(), ["--no-deps", "karateclub==1.2.3"]],
}
# The best of a search on xblock, and a faster runner-up: with leaves or not, then the arguments of run_grape.py.
GRAPE_SETTINGS = [(True, 3, 0.025, 1), (False, 10, 0.03, 0), (False, 5, 0.05, 0)]
MOST_PRECOMPUTED = 5e8  # entries of PecanPy's table per pair of edges, at 8 bytes each


def timed(action: Callable[[], Any]) -> tuple[Any, float]:
    """The faster of two runs, since the first pays for one-off imports and for fresh memory."""
    seconds = []
    for _ in range(2):
        outcome = None  # frees the first result before the clock starts
        started = time.perf_counter()
        outcome = action()
        seconds.append(time.perf_counter() - started)
    return outcome, min(seconds)


def report(work: str, peer: str, seconds: Sequence[float], f1: Sequence[float] = ()) -> None:
    """`seconds` and `f1` are ours, then ours without shortcuts if the method takes any, then the peer's."""
    ours, literal, theirs = seconds[0], seconds[-2], seconds[-1]
    times = f"{ours:.2f} | {literal:.2f} | {theirs:.2f} | {theirs / ours:.1f}x | {theirs / literal:.1f}x"
    quality = f"{f1[0]:.4f} | {f1[-2]:.4f} | {f1[-1]:.4f}" if f1 else "same graphs | | "
    print(f"| {work} | {peer} | {times} | {quality} |", flush=True)


def run_peer(peers: Path, name: str, accounts: int, folder: Path, *arguments: object) -> tuple[np.ndarray, float]:
    python = peers / name / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", peers / name], check=True)
        for packages in INSTALLS[name]:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    script = Path(__file__).with_name("peers") / f"run_{name}.py"
    subprocess.run([python, "-W", "ignore", script, folder, *map(str, arguments)], check=True)
    result = np.load(folder / "result.npz")
    nodes, vectors = result["nodes"], np.zeros((accounts, result["vectors"].shape[1]), dtype=np.float32)
    vectors[nodes[nodes < accounts]] = result["vectors"][nodes < accounts]
    return vectors, float(result["seconds"])


def f1_of(data: Dataset, classifier: str, *embeddings: np.ndarray) -> Any:
    model = new_classifier(classifier, 0)
    return [cross_val_score(model, vectors, data.is_phishing, scoring="f1", cv=5).mean() for vectors in embeddings]


def walks(data: Dataset, peers: Path, folder: Path) -> None:
    graph = multidigraph(data)
    whole = Neighbours.of(graph, leaves=True)
    _write_edges(whole, folder)
    second_order = ["SparseOTF", *(["PreComp"] if np.sum(np.diff(whole.starts) ** 2) < MOST_PRECOMPUTED else [])]
    for work, p, q, modes in (("DeepWalk", 1, 1, ["FirstOrderUnweighted"]), ("node2vec", 0.25, 0.75, second_order)):
        settings = [WalkSettings(p=p, q=q, literal=literal) for literal in (False, True)]
        ours = [timed(lambda s=s: embed(Neighbours.of(graph, s.literal), "unbiased", s)) for s in settings]
        runs = {mode: run_peer(peers, "pecanpy", len(data), folder, mode, p, q) for mode in modes}
        mode = min(runs, key=lambda mode: runs[mode][1])
        vectors, seconds = zip(*ours, runs[mode], strict=True)
        report(work, f"PecanPy {mode}", seconds, f1_of(data, "random_forest", *vectors))


def grape(data: Dataset, peers: Path, folder: Path) -> None:
    """GRAPE runs on the whole network, and again on ours without leaves, which is most of our lead."""
    graph = multidigraph(data)
    settings = [WalkSettings(literal=literal) for literal in (False, True)]
    ours = [timed(lambda s=s: embed(Neighbours.of(graph, s.literal), "unbiased", s)) for s in settings]
    for leaves, *arguments in GRAPE_SETTINGS:
        _write_edges(Neighbours.of(graph, leaves), folder)
        vectors, seconds = zip(*ours, run_peer(peers, "grape", len(data), folder, *arguments), strict=True)
        peer = f"GRAPE, {arguments[0]} walks, {'whole network' if leaves else 'no leaves'}"
        report("DeepWalk", peer, seconds, f1_of(data, "random_forest", *vectors))


def _write_edges(whole: Neighbours, folder: Path) -> None:
    one_way = whole.pairs.filter(whole.pairs["node"] < whole.pairs["neighbour"]).select("node", "neighbour")
    one_way.write_csv(folder / "edges.tsv", separator="\t", include_header=False)


def graphsage(data: Dataset, peers: Path, folder: Path) -> None:
    split, graphs = held_out(data), atgraphs(data)
    ours, seconds = timed(lambda: ATGraphClassifier().fit(data, split.train))
    literal, literal_seconds = timed(lambda: ATGraphClassifier(most_transactions=None).fit(data, split.train))
    train, test = (dgl_graphs(ours.scaled(graphs), rows) for rows in (split.train, split.test))
    stock, stock_seconds = timed(lambda: StockGraphSAGE(ours).fit(train, data.is_phishing[split.train]))
    with torch.no_grad():
        scores = (
            ours.predict(data, split.test),
            literal.predict(data, split.test),
            stock(dgl.batch(test)).sigmoid().numpy(),
        )
    f1 = [classification_metrics(data.is_phishing[split.test], each)["f1"] for each in scores]
    report("GraphSAGE training", "stock DGL", (seconds, literal_seconds, stock_seconds), f1)


def building(data: Dataset, peers: Path, folder: Path) -> None:
    rows = data.histories.select("owner", "sender", "receiver", "time", moved_value())
    histories = rows.rows_by_key("owner")
    ours, seconds = timed(lambda: atgraphs(Dataset(data.accounts, data.histories)))
    addresses = list(enumerate(data.accounts["address"]))
    theirs, loop_seconds = timed(lambda: [networkx_atgraph(address, histories[row]) for row, address in addresses])
    assert [len(graph) for graph in theirs] == np.diff(ours.node_offsets).tolist()
    centres = [graph.nodes[address]["features"] for graph, (_, address) in zip(theirs, addresses, strict=True)]
    np.testing.assert_allclose(ours.node_features[ours.node_offsets[:-1], :13], centres, rtol=1e-5, atol=1e-6)
    report("Building ATGraphs", "a NetworkX loop", (seconds, loop_seconds))


def spectra_afresh(graphs: Any) -> np.ndarray:
    spectral._largest_eigenvalues.cache_clear()
    return spectral.spectra(graphs, 128)


def whole_graphs(method: str, data: Dataset, peers: Path, folder: Path) -> None:
    graphs = atgraphs(data)
    offsets = {"node_offsets": graphs.node_offsets, "edge_offsets": 2 * graphs.transaction_offsets}
    np.savez(folder / "graphs.npz", edges=np.column_stack(graphs.edges), **offsets)
    methods = {
        "graph2vec": [partial(graph2vec.embed, graphs, 128, literal) for literal in (False, True)],
        "sf": [partial(spectra_afresh, graphs)],
    }
    ours = [timed(action) for action in methods[method]]
    vectors, seconds = zip(*ours, run_peer(peers, "karateclub", len(data), folder, method), strict=True)
    report(method, "karateclub", seconds, f1_of(data, CLASSIFIERS[method], *vectors))


def main() -> None:
    contests = {"atgraphs": building, "graphsage": graphsage, "walks": walks, "grape": grape}
    contests |= {method: partial(whole_graphs, method) for method in ("graph2vec", "sf")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path)
    parser.add_argument("--only", choices=contests, action="append")
    arguments = parser.parse_args()
    data = read_dataset(configured_home(), today())
    print("| Work | Peer | Ours, s | Literal, s | Peer, s | Ratio | Literal ratio | Our F1 | Literal F1 | Peer's F1 |")
    print("|---" * 10 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only or contests:
            contests[name](data, arguments.peers, Path(folder))


if __name__ == "__main__":
    main()
