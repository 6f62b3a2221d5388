"""Wraps a detector that still judges as it observes. It goes once every detector has signs of its own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.detectors.finding import STEPS
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among

DETAILS = {name: STEPS[name] for name in ("shows", "score", "urgent", "summary")}


@dataclass(frozen=True)
class Context:
    chain: Chain = MAINNET
    services: frozenset[str] = field(default_factory=frozenset)
    listed: frozenset[str] = field(default_factory=frozenset)
    model: Any = None
    predictions: pl.DataFrame | None = None


def observer(detect: Callable[..., pl.DataFrame], sign: str) -> Callable[..., pl.DataFrame]:
    return lambda unit: detect(
        unit.facts, Context(unit.chain, model=unit.model, predictions=unit.predictions)
    ).with_columns(sign=pl.lit(sign))


def judge(evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    return evidence.remove(among("address", standings.services))
