"""Tells results of this code from those of any other."""

import hashlib
from functools import cache
from pathlib import Path

_DERIVING_STAGES = ("features", "graphs", "embeddings", "models", "evaluation")


@cache
def code_digest() -> str:
    """Of the code that turns histories into features and models. A release number would miss a checkout's edits."""
    package, digest = Path(__file__).parent, hashlib.sha256()
    for stage in _DERIVING_STAGES:
        for path in sorted((package / stage).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:8]
