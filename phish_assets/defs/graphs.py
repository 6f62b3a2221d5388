"""Assets that hold graphs and their embeddings, as files beside the histories."""

from collections.abc import Callable

import dagster as dg
import numpy as np
import polars as pl

from phish_assets import plots
from phish_assets.defs.resources import Store
from phish_assets.defs.shared import Result, nightly_asset, picture, preview, result
from phish_assets.embeddings.skipgram import WalkSettings, walk_embedding
from phish_assets.graphs.centred import centred_graphs
from phish_assets.graphs.first_order import atgraphs, homogeneous_graphs
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.graphs.multidigraph import multidigraph
from phish_assets.store.dataset import Dataset


def _graph_dataset(name: str, build: Callable[[Dataset], GraphSet], description: str) -> dg.AssetsDefinition:
    @nightly_asset("graphs", {"numpy"}, name=name, deps=["account_histories"], description=description)
    def graph_dataset(context: dg.AssetExecutionContext, store: Store) -> Result:
        graphs = build(store.dataset(context))
        sizes = np.diff(graphs.node_offsets)
        metadata = {
            "graphs": len(graphs),
            "nodes": graphs.nodes,
            "edges": graphs.paths.size - len(graphs.paths),
            "transactions": len(graphs.paths),
            "largest graph": int(sizes.max(initial=0)),
            "sizes": picture(plots.histograms({"graphs": np.log10(sizes)}, "log10(nodes)")),
        }
        return result(store, metadata)

    return graph_dataset


atgraph_dataset = _graph_dataset(
    "atgraph_dataset", atgraphs, "Each account's ATGraph (Algorithm 1): accounts and transactions are both nodes."
)
homogeneous_dataset = _graph_dataset(
    "homogeneous_dataset", homogeneous_graphs, "Each account's multigraph: accounts are nodes, transactions edges."
)
centred_dataset = _graph_dataset(
    "centred_dataset", centred_graphs, "Each account's payments as a graph with a marked centre and relative time."
)


@nightly_asset("graphs", {"polars"}, deps=["account_histories"])
def transaction_multidigraph(context: dg.AssetExecutionContext, store: Store) -> Result:
    """All histories joined into one network, with amount, time and type on every edge."""
    graph = multidigraph(store.dataset(context))
    return result(store, {"nodes": graph.nodes.height, "edges": graph.edges.height, "preview": preview(graph.edges, 5)})


def _embedding(strategy: str, favours: str) -> dg.AssetsDefinition:
    @nightly_asset(
        "embeddings",
        {"numba", "gensim"},
        name=f"{strategy}_walk_embedding",
        deps=["transaction_multidigraph"],
        description=f"A vector per held account: skip-gram over random walks that favour {favours}.",
    )
    def embedding(context: dg.AssetExecutionContext, store: Store) -> Result:
        dataset, settings = store.dataset(context), WalkSettings()
        vectors = walk_embedding(dataset, strategy, settings).vectors
        shown = dataset.accounts.select("address").hstack(pl.from_numpy(vectors[:, :4], orient="row"))
        isolated = int(np.sum(~vectors.any(axis=1)))
        return result(
            store, {"accounts": len(vectors), "isolated": isolated, **vars(settings), "preview": preview(shown, 5)}
        )

    return embedding


embeddings = [
    _embedding("amount", "large amounts (equation 13)"),
    _embedding("time", "recent transactions (equation 11)"),
    _embedding("type", "contract calls and creations (equation 12)"),
    _embedding("unbiased", "no neighbour"),
]
