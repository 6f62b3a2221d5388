"""Time and peak memory to embed a network with a hub of 50,000 neighbours, none of them dropped as a leaf.

python benchmarks/hub.py
"""

import resource
import time

import numpy as np
import polars as pl

from phish_assets.embeddings.skipgram import WalkSettings, embed
from phish_assets.graphs.multidigraph import Multidigraph
from phish_assets.graphs.neighbours import Neighbours

SPOKES = 50_000

spokes = np.arange(1, SPOKES + 1)
ends = {
    "source": np.concatenate([spokes, spokes]),
    "target": np.concatenate([np.zeros_like(spokes), np.roll(spokes, 1)]),
}
edges = pl.DataFrame(ends).with_columns(amount=1.0, time=1, type=1)
graph = Multidigraph(pl.DataFrame({"address": np.arange(SPOKES + 1)}), edges, held=SPOKES + 1)
for name, settings in (("DeepWalk", WalkSettings()), ("node2vec", WalkSettings(p=0.25, q=0.75))):
    started = time.perf_counter()
    embed(Neighbours.of(graph, leaves=False), "unbiased", settings)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name}: {time.perf_counter() - started:.1f} s, {peak:.2f} GB")
