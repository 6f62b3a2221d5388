"""Embeds an edge list with GRAPE's ensmallen, in its own environment: FOLDER WALKS RATE BY_DEGREE.

WALKS start from each node. BY_DEGREE is 1 to draw negatives by their degree, and 0 to draw them uniformly.
"""

import sys
import time
from pathlib import Path

import numpy as np
from ensmallen import Graph, models

folder, walks, rate = Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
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
    iterations=walks,
    walk_length=20,
    window_size=4,
    number_of_negative_samples=5,
    epochs=1,
    learning_rate=rate,
    use_scale_free_distribution=bool(int(sys.argv[4])),
    random_state=0,
    verbose=False,
)
started = time.perf_counter()
vectors = model.fit_transform(graph)[0]
seconds = time.perf_counter() - started
np.savez(folder / "result.npz", nodes=np.array(graph.get_node_names(), dtype=int), vectors=vectors, seconds=seconds)
