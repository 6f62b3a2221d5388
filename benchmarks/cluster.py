"""Features, graphs and scores of every account: in this process, and on a Dask cluster of single-threaded workers.

python benchmarks/cluster.py PATH [--workers 2]
"""

import argparse
import shutil
import subprocess
import time
from functools import partial

import polars as pl
from distributed import LocalCluster
from timing import PHISH, empty_home

from phish_assets.clock import today
from phish_assets.engine.choosing import chosen_model
from phish_assets.engine.predicting import snapshot_predictions
from phish_assets.features.behaviour import behaviour_features
from phish_assets.features.papers import account_features
from phish_assets.graphs.first_order import atgraphs
from phish_assets.graphs.graph_set import graph_sizes
from phish_assets.store.home import Home
from phish_assets.store.snapshots import Map, take_snapshot
from phish_assets.workers import cluster


def build(home: Home, each: Map) -> tuple[pl.DataFrame, float]:
    """The faster of two builds from nothing, as the first pays for the workers' imports."""
    seconds = []
    for _ in range(2):
        shutil.rmtree(home.datasets, ignore_errors=True)
        snapshot, started = take_snapshot(home, today()), time.perf_counter()
        derived = (account_features, behaviour_features, partial(graph_sizes, build=atgraphs))
        tables = [
            snapshot.table(derive, each).select(pl.struct(pl.all()).alias(f"{n}")) for n, derive in enumerate(derived)
        ]
        tables.append(snapshot_predictions(snapshot, chosen_model(home), each).drop("shard", "row", "shard_rows"))
        seconds.append(time.perf_counter() - started)
    return pl.concat(tables, how="horizontal"), min(seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    with empty_home() as folder:
        subprocess.run([PHISH, "import", arguments.path], check=True, capture_output=True)
        local, local_seconds = build(Home(folder), map)
        one_core = {"threads_per_worker": 1, "env": {"POLARS_MAX_THREADS": "1"}}
        with (
            LocalCluster(n_workers=arguments.workers, host="127.0.0.1", dashboard_address=None, **one_core) as workers,
            cluster(workers.scheduler_address) as executor,
        ):
            spread, seconds = build(Home(folder), executor.map)
    assert spread.equals(local)
    print(
        f"\nLocal {local_seconds:.1f} s, {arguments.workers} workers {seconds:.1f} s: {local_seconds / seconds:.2f}x."
    )
