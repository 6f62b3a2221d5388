"""Landed facts, the DuckDB warehouse built from them, and the datasets that later stages read."""
