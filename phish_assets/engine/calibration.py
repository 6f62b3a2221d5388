"""One scale for all scores: the share of such flags that were right.

A sign starts from its bundled figures, or else from its declared score, and the analysts' verdicts move it. Only
the level moves: a sign whose steps differ in score keeps their order.
"""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

from phish_assets.detectors.registry import signs
from phish_assets.files import atomic_file
from phish_assets.store.home import Home

BUNDLED_FIGURES = Path(__file__).with_name("sign_figures.json")
DECLARED_WEIGHT = 4  # a declared score counts as this many labelled flags
MOST_WEIGHT = 20  # and bundled figures as at most this many, since they were measured on another population
UNDECLARED = 0.9  # the usual score of a sign that scores each step itself

Verdicts = Mapping[str, tuple[int, int]]  # by sign, how many of its flags the analysts confirmed and dismissed
Shifts = tuple[tuple[str, float], ...]  # by sign, what is added to the log-odds of its steps


@dataclass(frozen=True)
class Figures:
    """A sign's `precision`, from `flags` labelled flags whose steps had the `usual` score."""

    usual: float
    precision: float
    flags: int = 0

    def after(self, confirmed: float, dismissed: float) -> float:
        """Return the mean of the Beta posterior."""
        weight = min(DECLARED_WEIGHT + self.flags, MOST_WEIGHT)
        return (weight * self.precision + confirmed) / (weight + confirmed + dismissed)


@cache
def bundled_figures() -> dict[str, Figures]:
    return {sign: Figures(**figures) for sign, figures in json.loads(BUNDLED_FIGURES.read_text()).items()}


def figures_of(sign: str) -> Figures:
    if sign in bundled_figures():
        return bundled_figures()[sign]
    declared = signs()[sign].score if sign in signs() else None
    return Figures(usual := UNDECLARED if declared is None else declared, usual)


def shifts(verdicts: Verdicts) -> Shifts:
    moved = {}
    for sign in {*bundled_figures(), *verdicts}:
        figures = figures_of(sign)
        precision = figures.after(*verdicts[sign]) if sign in verdicts else figures.precision
        moved[sign] = log_odds(precision) - log_odds(figures.usual)
    return tuple(sorted((sign, shift) for sign, shift in moved.items() if shift))


def log_odds(share: float) -> float:
    share = min(max(share, 1e-6), 1 - 1e-6)
    return math.log(share / (1 - share))


def save_verdicts(home: Home, day: date, verdicts: Verdicts) -> None:
    """Keep a night's count. It holds until the next night, so that an alert's card and its page agree."""
    with atomic_file(home.calibration / f"{day}.json") as draft:
        draft.write_text(json.dumps(verdicts, sort_keys=True))


def load_verdicts(home: Home, day: date | None) -> Verdicts:
    """Return the count of the newest night up to a date. It is a file, so that no question waits for the store."""
    nights = [path for path in home.calibration.glob("[0-9]*.json") if path.stem <= str(day or date.max)]
    with suppress(OSError, ValueError):  # there is none, or the next night mends it
        return {sign: (right, wrong) for sign, (right, wrong) in json.loads(max(nights).read_text()).items()}
    return {}
