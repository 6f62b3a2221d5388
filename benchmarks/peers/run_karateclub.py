"""Embeds graphs with karateclub, in karateclub's own environment: FOLDER METHOD."""

import os
import sys
import time
from pathlib import Path

import networkx as nx
import numpy as np
from karateclub import SF, Graph2Vec

folder = Path(sys.argv[1])
given = np.load(folder / "graphs.npz")
edges = np.split(given["edges"], given["edge_offsets"][1:-1])
graphs = [nx.Graph((pairs - first).tolist()) for pairs, first in zip(edges, given["node_offsets"][:-1], strict=True)]
model = SF() if sys.argv[2] == "sf" else Graph2Vec(workers=os.cpu_count())
started = time.perf_counter()
model.fit(graphs)
seconds = time.perf_counter() - started
np.savez(folder / "result.npz", nodes=np.arange(len(graphs)), vectors=model.get_embedding(), seconds=seconds)
