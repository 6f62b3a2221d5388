"""The team's say over judged steps: which count, and with what score."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from phish_assets.store.home import Home


@dataclass(frozen=True)
class Policy:
    def apply(self, steps: pl.DataFrame) -> pl.DataFrame:
        """Return the STEPS that count towards findings."""
        return steps


def load_policy(home: Home, day: date | None = None) -> Policy:
    return Policy()
