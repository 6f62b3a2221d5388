"""The former name of `Estimator`, for models that were written against it."""

from phish_assets.models.estimator import Estimator as Detector

__all__ = ["Detector"]
