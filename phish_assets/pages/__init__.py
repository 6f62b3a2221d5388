"""Wording and rendering: what an analyst reads, on a page or as text."""
