"""Both papers' experiments."""
