"""Finds Ethereum phishing accounts."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from phish_assets.errors import PhishError

# Our libraries read these when they are first imported.
os.environ.setdefault("DGLBACKEND", "pytorch")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # spinning threads stall two fits that share cores
os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")  # the default is an outside host

if TYPE_CHECKING:
    from phish_assets.api import score
else:

    def __getattr__(name: str) -> object:
        """`score` is imported on first use, as it loads LightGBM."""
        if name == "score":
            return import_module("phish_assets.api").score
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = ["PhishError", "score"]
