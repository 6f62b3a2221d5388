"""The detectors: our own, and those that other packages register under the entry point `phish_assets.detectors`."""

import hashlib
import sys
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from phish_assets.code_version import code_version
from phish_assets.detectors.detector import Detector, Sign

ENTRY_POINTS = "phish_assets.detectors"
LINKED = "linked"  # the kind of finding that follows from other findings, and from no detector
# Each has a DETECTOR. They are imported on first use, so that Dagster's definitions load quickly.
BUILT_IN = [
    f"phish_assets.detectors.{name}"
    for name in (
        "payment_scam",
        "approval_theft",
        "payable_lure",
        "address_poisoning",
        "hostile_delegation",
        "spam_token",
    )
]


@cache
def built_in() -> dict[str, Detector]:
    return {module.DETECTOR.kind: module.DETECTOR for module in map(import_module, BUILT_IN)}


@cache
def plugins() -> tuple[dict[str, Detector], dict[str, str]]:
    """Return the other packages' detectors by kind, and by name why any could not be loaded."""
    loaded: dict[str, Detector] = {}
    failures = {}
    for point in entry_points(group=ENTRY_POINTS):
        try:
            loaded |= _checked(point.load(), [*built_in().values(), *loaded.values()])
        except Exception as error:  # another package's fault must not stop our own detectors
            failures[point.name] = f"{type(error).__name__}: {error}"
    return loaded, failures


def _checked(detector: object, others: list[Detector]) -> dict[str, Detector]:
    if not isinstance(detector, Detector):
        raise TypeError("the entry point is not a Detector")
    taken = {LINKED, *(one.kind for one in others), *(sign.name for one in others for sign in one.signs)}
    if clashes := taken & {detector.kind, *(sign.name for sign in detector.signs)}:
        raise ValueError(f"the name {min(clashes)} belongs to another detector")
    return {detector.kind: detector}


def detectors() -> dict[str, Detector]:
    """Return every detector by its kind."""
    return built_in() | plugins()[0]


def kinds() -> list[str]:
    """Return every kind that a finding can have."""
    return [*detectors(), LINKED]


def signs() -> dict[str, Sign]:
    """Return every detector's signs by name."""
    return {sign.name: sign for detector in detectors().values() for sign in detector.signs}


def version_of(detector: Detector) -> str:
    """Return a digest of the detector's signs, and of all the code that it runs."""
    steps = filter(None, [detector.judge, detector.observe, detector.observe_accounts, detector.observe_window])
    code = code_version(*(sys.modules[step.__module__] for step in steps))
    return hashlib.sha256(f"{code} {detector.signs}".encode()).hexdigest()[:10]
