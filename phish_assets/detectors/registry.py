"""Finds the detectors. A detector is a module of this package with a `KIND`, the kinds of fact that it `NEEDS`, and
`detect(facts, context)`, which returns `FINDINGS`."""

import pkgutil
from collections.abc import Collection
from functools import cache
from importlib import import_module
from types import ModuleType

import polars as pl

from phish_assets import detectors
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.finding import FINDINGS, Context


@cache
def all_detectors() -> list[ModuleType]:
    modules = [import_module(f"{detectors.__name__}.{name}") for _, name, _ in pkgutil.iter_modules(detectors.__path__)]
    return [module for module in modules if "KIND" in vars(module)]


def detect_all(facts: Facts, context: Context, without: Collection[str] = ()) -> pl.DataFrame:
    """Return the findings of every detector. One is skipped if it needs facts, and none of those kinds has rows."""
    held = {kind for kind, rows in facts.items() if rows.height}
    able = [detector for detector in all_detectors() if not detector.NEEDS or held & set(detector.NEEDS)]
    return pl.concat(
        [FINDINGS.to_frame(), *(detector.detect(facts, context) for detector in able if detector.KIND not in without)]
    )
