"""Assets that hold each account's graph, as files beside the histories."""

from functools import partial

import dagster as dg
import numpy as np

from phish_assets import plots
from phish_assets.code_version import code_version
from phish_assets.defs.resources import Compute, Store
from phish_assets.defs.shared import Result, nightly_asset, picture, result
from phish_assets.graphs.centred import centred_graphs
from phish_assets.graphs.first_order import atgraphs, homogeneous_graphs
from phish_assets.graphs.graph_set import graph_sizes

GRAPH_DATASETS = {
    "atgraph_dataset": atgraphs,
    "homogeneous_dataset": homogeneous_graphs,
    "centred_dataset": centred_graphs,
}
_SHAPES = {
    "atgraph_dataset": "accounts and transactions are both nodes, as the ATGraph paper proposes",
    "homogeneous_dataset": "accounts are nodes and transactions are edges: the ATGraph paper's baseline",
    "centred_dataset": "each payment and other effect is a typed node, and time runs from the first payment",
}


def _graph_dataset(name: str) -> dg.AssetsDefinition:
    @nightly_asset(
        "graphs",
        {"numpy"},
        name=name,
        deps=["account_histories"],
        code_version=code_version(GRAPH_DATASETS[name]),
        description=f"A graph of each Ethereum account and its counterparties, in which {_SHAPES[name]}.",
    )
    def graph_dataset(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
        snapshot = store.snapshot(context)
        with compute.over_shards() as each:
            sizes = snapshot.table(partial(graph_sizes, build=GRAPH_DATASETS[name]), each)
        metadata = {
            "sizes": picture(plots.histograms({"graphs": np.log10(sizes["nodes"].to_numpy())}, "log10(nodes)")),
            "graphs": sizes.height,
            **sizes.sum().row(0, named=True),
            "largest graph": sizes["nodes"].max() or 0,
        }
        return result(store, (snapshot.accounts["address", "history"], GRAPH_DATASETS[name]), metadata)

    return graph_dataset


graph_datasets = [_graph_dataset(name) for name in GRAPH_DATASETS]
