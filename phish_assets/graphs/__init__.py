"""Graph datasets, built by whole-table operations."""
