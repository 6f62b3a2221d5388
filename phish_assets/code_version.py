"""Tells results of this code from those of any other."""

import hashlib
from functools import cache
from pathlib import Path

_DERIVING_STAGES = ("store", "features", "graphs", "embeddings", "models", "training", "detectors", "review")


@cache
def code_digest() -> str:
    """Of the code that turns histories into features, models and scores. A release number would miss edits."""
    package, digest = Path(__file__).parent, hashlib.sha256()
    for stage in _DERIVING_STAGES:
        for path in sorted((package / stage).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:8]
