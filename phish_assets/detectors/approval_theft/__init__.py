"""Accounts that take other people's tokens and NFTs through an approval, a permit, an order or a wallet's own code."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.detectors.approval_theft.handovers import observe_handovers
from phish_assets.detectors.approval_theft.histories import observe_parties
from phish_assets.detectors.approval_theft.judging import judge
from phish_assets.detectors.approval_theft.outflows import observe_outflows
from phish_assets.detectors.approval_theft.pulls import observe_pulls
from phish_assets.detectors.approval_theft.reputation import observe_dealings
from phish_assets.detectors.approval_theft.resale import observe_sales
from phish_assets.detectors.approval_theft.signs import DETAILS, SIGNS
from phish_assets.detectors.approval_theft.sweeps import LOOKBACK, observe_held_top_ups, observe_top_ups
from phish_assets.detectors.approval_theft.unused import SPAN, observe_long_histories, observe_unused
from phish_assets.detectors.detector import Detector, Unit, Window

Seen = TypeVar("Seen")


def observe(unit: Unit) -> pl.DataFrame:
    return _gathered(unit, observe_pulls, observe_dealings, observe_handovers)


def observe_accounts(unit: Unit) -> pl.DataFrame:
    return _gathered(
        unit, observe_outflows, observe_sales, observe_parties, observe_held_top_ups, observe_long_histories
    )


def observe_window(window: Window) -> pl.DataFrame:
    return _gathered(window, observe_top_ups, observe_unused)


def _gathered(seen: Seen, *observers: Callable[[Seen], Iterable[pl.DataFrame]]) -> pl.DataFrame:
    found = [conform(rows, DETECTOR.schema) for observer in observers for rows in observer(seen) if rows.height]
    return pl.concat([DETECTOR.schema.to_frame(), *found])


DETECTOR = Detector(
    "approval_theft",
    SIGNS,
    judge,
    observe=observe,
    observe_accounts=observe_accounts,
    observe_window=observe_window,
    lookback=SPAN + LOOKBACK,
    details=DETAILS,
    needs=("call_actions", "token_transfers", "approvals", "internal_transfers"),
    link="drainer_split",
)
