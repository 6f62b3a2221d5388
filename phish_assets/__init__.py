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
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # or a server that is down holds each step for minutes
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")  # the default is an outside host

if TYPE_CHECKING:
    from phish_assets.api import check, scan, score
    from phish_assets.notebook import open_home
else:

    def __getattr__(name: str) -> object:
        """These are imported on first use, as they load large libraries."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("phish_assets.notebook" if name == "open_home" else "phish_assets.api"), name)


__all__ = ["PhishError", "check", "open_home", "scan", "score"]
