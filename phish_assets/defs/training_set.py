"""Assets that fix what the night's models learn from."""

from typing import Any

import dagster as dg
import numpy as np
import polars as pl

from phish_assets.code_version import code_version
from phish_assets.defs.features import FEATURE_TABLES
from phish_assets.defs.graphs import GRAPH_DATASETS
from phish_assets.defs.partitions import Context, crawl_date
from phish_assets.defs.resources import Configuration, Store
from phish_assets.defs.shared import WARN, Result, check_specs, nightly_asset, preview, result
from phish_assets.embeddings.skipgram import WalkSettings, walk_embedding, walk_embeddings
from phish_assets.graphs.multidigraph import multidigraph, network_edges
from phish_assets.models.registry import RECIPES
from phish_assets.store.derived_files import StoredDataset, dataset_digest, derived_file
from phish_assets.store.snapshots import missing
from phish_assets.training.retraining import choose_training_set, training_set
from phish_assets.training.splits import class_counts, held_out, shortfall

_WALKS = {
    "amount": "favour large payments",
    "time": "favour recent transactions",
    "type": "favour contract calls and creations",
    "unbiased": "treat all counterparties alike",
}
_GATHERED = {
    asset: derive
    for asset, derive in (FEATURE_TABLES | GRAPH_DATASETS).items()
    if any(asset in recipe.inputs for recipe in RECIPES.values())
}
# The file that each asset leaves beside the training histories, as the function and arguments that name it.
_FILES: dict[str, tuple[Any, ...]] = {
    "training_split": (held_out,),
    "transaction_multidigraph": (network_edges,),
    **{asset: (derive,) for asset, derive in _GATHERED.items()},
    **{f"{walk}_walk_embedding": (walk_embedding, walk, WalkSettings()) for walk in _WALKS},
}


def training_inputs(context: dg.AssetExecutionContext, store: Store) -> StoredDataset:
    """Return the partition's training set, once it holds the file of every asset that the running one reads."""
    dataset = training_set(store.home, day := crawl_date(context))
    for asset in (key.to_user_string() for key in context.assets_def.dependency_keys):
        if asset in _FILES and not derived_file(dataset, *_FILES[asset]).exists():
            raise missing("training_histories" if asset in _GATHERED else asset, day)
    return dataset


def sampling_remark(context: Context, store: Store, most: int) -> str:
    """Return a sentence if the store is too large to train on whole, or else nothing."""
    rows = store.snapshot(context).accounts["transactions"].sum()
    remark = f"Of {rows:,} rows, models learn from a sample of at most {most:,} (PHISH_TRAINING_ROWS). "
    return remark if rows > most else ""


@nightly_asset("training_set", {"parquet"}, deps=["account_histories", *_GATHERED])
def training_histories(context: dg.AssetExecutionContext, store: Store, settings: Configuration) -> Result:
    """The Ethereum accounts that the night's models learn from, with their transactions, features and graphs. They
    are those of the last date on which new labels, age or drift called for training; until the next, models are
    reused."""
    dataset, trigger = choose_training_set(store.home, crawl_date(context), settings.pipeline, _GATHERED.values())
    metadata = {"as of": str(trigger.crawl_date), "trigger": trigger.why, "digest": dataset_digest(dataset)}
    if remark := sampling_remark(context, store, settings.pipeline.training_rows):
        metadata["notice"] = f"{remark}Every account is still scored."
    sizes = {"accounts": len(dataset), "held accounts": len(store.snapshot(context))}
    return result(store, dataset_digest(dataset), metadata | sizes)


@nightly_asset(
    "training_set",
    {"polars"},
    deps=["training_histories"],
    code_version=code_version(held_out),
    check_specs=check_specs(
        "training_split",
        {"both_classes": "Enough accounts of each class. If not, no model trains, and the champion still scores."},
    ),
)
def training_split(context: dg.AssetExecutionContext, store: Store) -> Result:
    """The labelled Ethereum accounts that all models train on, and the one in five, by a hash of the address, that
    all are tested on."""
    dataset = training_inputs(context, store)
    counts = [(name, *class_counts(dataset, rows)) for name, rows in vars(held_out(dataset)).items()]
    too_few = shortfall(dataset)
    return result(
        store,
        (dataset_digest(dataset), held_out),
        {"accounts": preview(pl.DataFrame(counts, ["split", "phishing", "normal"], orient="row"))},
        dg.AssetCheckResult(check_name="both_classes", passed=not too_few, description=too_few, severity=WARN),
    )


@nightly_asset("embeddings", {"polars"}, deps=["training_histories"], code_version=code_version(network_edges))
def transaction_multidigraph(context: dg.AssetExecutionContext, store: Store) -> Result:
    """One network of the training accounts and everyone they dealt with, as in the T2A2vec paper. Each Ethereum
    transaction is an edge, with its amount, time and type."""
    graph = multidigraph(dataset := training_inputs(context, store))
    metadata = {"nodes": graph.nodes.height, "edges": graph.edges.height, "preview": preview(graph.edges, 5)}
    return result(store, (dataset_digest(dataset), network_edges), metadata)


def _embedding(walk: str) -> dg.AssetsDefinition:
    @nightly_asset(
        "embeddings",
        {"numba"},
        name=f"{walk}_walk_embedding",
        deps=["transaction_multidigraph"],
        code_version=code_version(walk_embedding),
        description="A vector for each Ethereum account that sums up its place in the transaction network, learnt from "
        f"random walks that {_WALKS[walk]}. It is one of the T2A2vec paper's four embeddings.",
    )
    def embedding(context: dg.AssetExecutionContext, store: Store) -> Result:
        # One embedding uses one core, so the first step makes all that the run wants, and the others read theirs.
        walks = [name for name in _WALKS if context.job_def.has_node_named(f"{name}_walk_embedding")]
        vectors = walk_embeddings(training_inputs(context, store), walks, WalkSettings())[walks.index(walk)].vectors
        isolated = int(np.sum(~vectors.any(axis=1)))
        return result(store, vectors, {"accounts": len(vectors), "isolated": isolated, **vars(WalkSettings())})

    return embedding


embeddings = [_embedding(walk) for walk in _WALKS]
