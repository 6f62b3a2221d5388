"""The team's say over judged steps: which count, and with what score."""

import math
from dataclasses import dataclass, field, replace
from datetime import date
from difflib import get_close_matches

import polars as pl
from polars import col

from phish_assets.detectors.registry import kinds, plugins, signs
from phish_assets.engine.calibration import Shifts, load_verdicts, shifts
from phish_assets.errors import PhishError
from phish_assets.store.home import Home

OFF, SHADOW = "off", "shadow"
_NEVER = 2.0  # a least score that no step has


@dataclass(frozen=True)
class Policy:
    """`modes` gives a kind or a sign OFF, SHADOW or its least score. A sign's mode beats its kind's."""

    modes: tuple[tuple[str, str | float], ...] = ()
    shifts: Shifts = field(default_factory=lambda: shifts({}))

    def apply(self, steps: pl.DataFrame) -> pl.DataFrame:
        """Return the STEPS that count towards findings, with their scores on the one scale."""
        if self.shifts and steps.height:
            factors = {sign: math.exp(shift) for sign, shift in self.shifts}
            odds = col("score") * col("sign").replace_strict(factors, default=None, return_dtype=pl.Float64)
            steps = steps.with_columns(score=pl.coalesce((odds / (odds + 1 - col("score"))).round(6), "score"))
        if not self.modes or steps.is_empty():
            return steps
        least = {name: _NEVER if isinstance(mode, str) else float(mode) for name, mode in self.modes}
        own = (col(name).replace_strict(least, default=None, return_dtype=pl.Float64) for name in ("sign", "kind"))
        return steps.remove(col("score") < pl.coalesce(own))

    def mode(self, kind: str, sign: str | None = None) -> str | float:
        modes = dict(self.modes)
        return modes.get(sign or kind, modes.get(kind, 0.0))

    def with_shadows(self) -> "Policy":
        """Return the policy by which detectors are measured: what runs in shadow counts."""
        return replace(self, modes=tuple((name, 0.0 if mode == SHADOW else mode) for name, mode in self.modes))


def load_policy(home: Home, day: date | None = None) -> Policy:
    if home.detectors:
        _check_names([name for name, _ in home.detectors])
    return Policy(home.detectors, shifts(load_verdicts(home, day)))


def _check_names(names: list[str]) -> None:
    if plugins()[1]:  # the names of a plugin that did not load are unknown, and its fault must stop nothing
        return
    known = [*kinds(), *signs()]
    for name in names:
        if name not in known:
            guess = "".join(f" Did you mean {close}?" for close in get_close_matches(name, known, n=1))
            raise PhishError(
                f"The setting PHISH_DETECTORS names {name}, which is no kind or sign.{guess} "
                f"The kinds are {', '.join(kinds())}."
            )
