"""Embeds an edge list with GRAPE's ensmallen, in its own environment: FOLDER WINDOW P Q."""

import sys
import time
from pathlib import Path

import numpy as np
from ensmallen import Graph, models

folder, window, p, q = Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), float(sys.argv[4])
graph = Graph.from_csv(
    edge_path=str(folder / "edges.tsv"),
    edge_list_header=False,
    sources_column_number=0,
    destinations_column_number=1,
    directed=False,
    verbose=False,
)
graph.enable()  # trades memory for speed
model = models.SkipGram(
    embedding_size=64,
    iterations=20,
    walk_length=5,
    window_size=window,
    number_of_negative_samples=5,
    epochs=1,
    return_weight=1 / p,
    explore_weight=1 / q,
    random_state=0,
    verbose=False,
)
started = time.perf_counter()
vectors = model.fit_transform(graph)[0]
seconds = time.perf_counter() - started
np.savez(folder / "result.npz", nodes=np.array(graph.get_node_names(), dtype=int), vectors=vectors, seconds=seconds)
