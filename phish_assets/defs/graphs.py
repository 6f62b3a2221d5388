"""Assets that hold graphs and their embeddings, as files beside the histories."""

from collections.abc import Callable
from functools import partial

import dagster as dg
import numpy as np
import polars as pl

from phish_assets import plots
from phish_assets.defs.resources import Compute, Store
from phish_assets.defs.shared import Result, nightly_asset, picture, preview, result
from phish_assets.embeddings.skipgram import WalkSettings, walk_embedding
from phish_assets.graphs.centred import centred_graphs
from phish_assets.graphs.first_order import atgraphs, homogeneous_graphs
from phish_assets.graphs.graph_set import GraphSet, graph_sizes
from phish_assets.graphs.multidigraph import multidigraph
from phish_assets.store.dataset import Dataset


def _graph_dataset(name: str, build: Callable[[Dataset], GraphSet], description: str) -> dg.AssetsDefinition:
    @nightly_asset("graphs", {"numpy"}, name=name, deps=["account_histories"], description=description)
    def graph_dataset(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
        with compute.over_shards() as each:
            sizes = store.snapshot(context).table(partial(graph_sizes, build=build), each)
        metadata = {
            "graphs": sizes.height,
            **sizes.sum().row(0, named=True),
            "largest graph": sizes["nodes"].max() or 0,
            "sizes": picture(plots.histograms({"graphs": np.log10(sizes["nodes"].to_numpy())}, "log10(nodes)")),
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


@nightly_asset("graphs", {"polars"}, deps=["training_histories"])
def transaction_multidigraph(context: dg.AssetExecutionContext, store: Store) -> Result:
    """The training histories joined into one network, with amount, time and type on every edge."""
    graph = multidigraph(store.training_set(context))
    return result(store, {"nodes": graph.nodes.height, "edges": graph.edges.height, "preview": preview(graph.edges, 5)})


def _embedding(strategy: str, favours: str) -> dg.AssetsDefinition:
    @nightly_asset(
        "embeddings",
        {"numba", "gensim"},
        name=f"{strategy}_walk_embedding",
        deps=["transaction_multidigraph"],
        description=f"A vector per account: skip-gram over random walks that favour {favours}.",
    )
    def embedding(context: dg.AssetExecutionContext, store: Store) -> Result:
        dataset, settings = store.training_set(context), WalkSettings()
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
