"""Models that release 0.1.0 stored in MLflow import `score_reading` from here when they are loaded."""

from phish_assets.api import score_reading

__all__ = ["score_reading"]
