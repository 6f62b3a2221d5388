"""Runs the detectors' observers, and holds all their evidence in one kind of frame."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import conform
from phish_assets.detectors.detector import EVIDENCE, Detector, Unit, Window
from phish_assets.detectors.registry import built_in, detectors

# Every detector's evidence. `details` holds its further columns as JSON, so that a new one needs no migration.
OBSERVED = pl.Schema({"kind": pl.String(), **EVIDENCE, "details": pl.String()})
FAILED = "failed"  # the sign of a row whose `details` say why a plugin could not observe a unit

Observed = TypeVar("Observed", Unit, Window)


def observe(unit: Unit) -> pl.DataFrame:
    """Return the evidence that rests on one transaction or on one account's history."""
    found = [OBSERVED.to_frame()]
    for detector in detectors().values():
        if detector.needs and not any(unit.facts[kind].height for kind in detector.needs):
            continue
        if detector.observe:
            found.append(_run(detector, detector.observe, unit))
        if detector.observe_accounts and len(unit.accounts):
            found.append(_run(detector, detector.observe_accounts, unit))
    return pl.concat(found)


def observe_window(
    moves: pl.LazyFrame, first: datetime, last: datetime, earlier: pl.DataFrame, chain: Chain
) -> pl.DataFrame:
    """Return the evidence that rests on neighbouring blocks. `earlier` is such evidence from before `first`."""
    is_move = col("is_call").is_null()
    window = Window(moves.filter(is_move), first, last, earlier, chain, calls=moves.filter(~is_move))
    found = (
        _run(detector, detector.observe_window, replace(window, earlier=evidence_for(detector, earlier)))
        for detector in detectors().values()
        if detector.observe_window
    )
    return pl.concat([OBSERVED.to_frame(), *found])


def longest_lookback() -> timedelta:
    return max(detector.lookback for detector in detectors().values())


def evidence_for(detector: Detector, observed: pl.DataFrame) -> pl.DataFrame:
    """Return each distinct row of one detector's evidence, in its own columns. Signs that it dropped are left out."""
    rows = observed.filter(col("sign").is_in([sign.name for sign in detector.signs]), kind=detector.kind)
    rows = rows.select(*EVIDENCE, "details").unique()
    if detector.details and rows.height:
        rows = rows.with_columns(col("details").str.json_decode(pl.Struct(detector.details))).unnest("details")
    return conform(rows, detector.schema)


def _run(detector: Detector, observer: Callable[[Observed], pl.DataFrame], given: Observed) -> pl.DataFrame:
    try:
        if (rows := observer(given)).is_empty():
            return OBSERVED.to_frame()
        rows = conform(rows, detector.schema)
    except Exception as error:
        if detector.kind in built_in():
            raise
        failure = {"kind": detector.kind, "sign": FAILED, "details": f"{type(error).__name__}: {error}"}
        return pl.DataFrame([failure], OBSERVED)
    details = pl.struct(list(detector.details)).struct.json_encode() if detector.details else pl.lit(None, pl.String)
    return rows.select(pl.lit(detector.kind).alias("kind"), *EVIDENCE, details=details)
