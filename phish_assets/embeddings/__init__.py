"""Node embeddings from random walks."""
