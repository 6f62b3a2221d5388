"""Estimators that classify an account by its place in the whole transaction network."""

from dataclasses import dataclass, fields
from typing import ClassVar

from phish_assets.embeddings.skipgram import WalkSettings
from phish_assets.models.estimator import Estimator


@dataclass(kw_only=True)
class WalkEstimator(Estimator):
    """See `WalkSettings` for all but `classifier`."""

    dimensions: int = WalkSettings.dimensions
    walks: int = WalkSettings.walks
    length: int = WalkSettings.length
    window: int = WalkSettings.window
    p: float = WalkSettings.p
    q: float = WalkSettings.q
    literal: bool = WalkSettings.literal
    classifier: str = "random_forest"

    scores_new_accounts: ClassVar[bool] = False

    @property
    def walk_settings(self) -> WalkSettings:
        """The walks keep their own seed, so that repeats with other seeds reuse one embedding."""
        return WalkSettings(**{f.name: getattr(self, f.name) for f in fields(WalkSettings) if f.name != "seed"})
