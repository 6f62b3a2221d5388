"""Finds the detectors. A detector is a module of this package that sets a `KIND`, names the kinds of fact that it
`NEEDS`, and has `detect(facts, context)`, which returns `FINDINGS`."""

from collections.abc import Collection
from functools import cache
from importlib import import_module
from pathlib import Path

import polars as pl

from phish_assets import detectors
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.finding import NO_FINDINGS, Context


@cache
def detector_modules() -> list[str]:
    """Return the detectors' names. Their source is read, not imported, so that Dagster starts quickly."""
    files = sorted(file for folder in detectors.__path__ for file in Path(folder).glob("*.py"))
    return [f"{detectors.__name__}.{file.stem}" for file in files if b"\nKIND = " in file.read_bytes()]


def detect_all(facts: Facts, context: Context, without: Collection[str] = ()) -> pl.DataFrame:
    """Return the findings of every detector. One is skipped if it needs facts, and none of those kinds has rows."""
    wanted = (module for module in map(import_module, detector_modules()) if module.KIND not in without)
    able = [module for module in wanted if not module.NEEDS or any(facts[kind].height for kind in module.NEEDS)]
    return pl.concat([NO_FINDINGS, *(module.detect(facts, context) for module in able)])
