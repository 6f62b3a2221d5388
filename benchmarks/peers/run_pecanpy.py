"""Embeds an edge list with PecanPy, in PecanPy's own environment: FOLDER MODE P Q."""

import os
import sys
import time
from pathlib import Path

import numpy as np
from pecanpy import pecanpy

folder, mode, p, q = Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]), float(sys.argv[4])
graph = getattr(pecanpy, mode)(p=p, q=q, workers=os.cpu_count(), random_state=0)
graph.read_edg(str(folder / "edges.tsv"), weighted=False, directed=False)
started = time.perf_counter()
vectors = graph.embed(dim=64, num_walks=20, walk_length=4, window_size=10, epochs=1)  # it counts steps, not nodes
seconds = time.perf_counter() - started
np.savez(folder / "result.npz", nodes=np.array(graph.nodes, dtype=int), vectors=vectors, seconds=seconds)
