"""Whether DGL is there. It has no release for a Python past 3.11, and all else works without it."""

from importlib.util import find_spec

NO_DGL = "What needs DGL is skipped: it is not installed, and exists only for Python 3.11."


def has_dgl() -> bool:
    return find_spec("dgl") is not None
