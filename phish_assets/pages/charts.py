"""The pages' charts, as coordinates that `pictures.html` draws in SVG. Each has a bounded number of marks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import polars as pl

from phish_assets.features.payments import inward, value
from phish_assets.wording import counted, eth

PERIODS = 60
Point = tuple[float, float]
Tick = tuple[float, str]


@dataclass(frozen=True)
class Bar:
    left: float
    right: float
    bottom: float
    top: float
    colour: str
    title: str


@dataclass(frozen=True)
class Chart:
    """Coordinates run from 0 to 1, rightwards and upwards. `legend` has the meaning of each colour."""

    legend: dict[str, str]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    bars: list[Bar] = field(default_factory=list)
    line: list[Point] = field(default_factory=list)
    threshold: tuple[Point, Point] | None = None


def timeline(paid: pl.DataFrame, coin: str) -> Chart:
    """Return the money that came in, above the axis, and went out, below it."""
    legend = {"in": f"{coin} in", "out": f"{coin} out"}
    amounts = paid.select("at", above=value * inward, below=value * ~inward)
    return _over_time(amounts, legend, lambda amount, colour: f"{eth(amount, coin)} {colour}")


def evidence_timeline(steps: pl.DataFrame) -> Chart:
    """Return the transactions in which a victim lost something, above the axis, and the others below it."""
    lost = steps.group_by("hash", at="block_time").agg(above=pl.col("amount").is_not_null().any().cast(int))
    legend = {"in": "transactions with a loss", "out": "others"}
    counts = lost.drop_nulls("at").with_columns(below=1 - pl.col("above"))
    return _over_time(counts, legend, lambda count, _: counted(int(count), "transaction"))


def _over_time(amounts: pl.DataFrame, legend: dict[str, str], in_words: Callable[[float, str], str]) -> Chart:
    """Return the sums of `above` and `below` in equal periods, from the first time `at` to the last."""
    first, last = amounts["at"].sort()[[0, -1]]
    width = max(60, int((last - first).total_seconds()) // PERIODS + 1)
    period = (pl.col("at") - first).dt.total_seconds() // width
    periods = amounts.group_by(period=period).agg(pl.col("above", "below").sum()).sort("period")
    top = _round_up(periods.drop("period").to_numpy().max())
    slots = max(periods["period"][-1] + 1, 12)  # so that a lone bar does not fill the chart
    form = "%Y-%m-%d" if width * slots > 3 * 86_400 else "%Y-%m-%d %H:%M"

    def when(period: float) -> str:
        return format(first + timedelta(seconds=period * width), form)

    bars = [
        Bar(period / slots, (period + 0.9) / slots, min(0.5, end), max(0.5, end), colour, title)
        for period, above, below in periods.iter_rows()
        for amount, colour in ((above, "in"), (-below, "out"))
        for end in [0.5 + amount / top / 2]
        if amount and (title := f"{when(period)}: {in_words(abs(amount), colour)}")
    ]
    return Chart(legend, [(0, when(0)), (1, when(slots))], [(0, f"{top:,g}"), (0.5, "0"), (1, f"{top:,g}")], bars)


def growth(stages: pl.DataFrame, threshold: float) -> Chart:
    """Return the score against the number of transactions so far, on a logarithmic scale."""
    first, last = stages["transactions"][0], stages["transactions"][-1]
    span = math.log(last / first) or 1
    line = [(math.log(count / first) / span, score) for count, score in stages["transactions", "score"].iter_rows()]
    ticks = [(0.0, counted(first, "transaction")), *([(1.0, f"{last:,}")] if last > first else [])]
    legend, level = {"line": "score", "threshold": "threshold"}, ((0, threshold), (1, threshold))
    return Chart(legend, ticks, [(0, "0"), (0.5, "0.5"), (1, "1")], line=line, threshold=level)


def trend(nights: pl.DataFrame) -> Chart:
    """Return each night's finds, and how many of them were new."""
    count, top = nights.height, 2 * _round_up(max(2, *nights["finds"]) / 2)
    slots = max(count, 7)
    bars = [
        Bar((n + 0.15) / slots, (n + 0.85) / slots, 0, new / top, "out", f"{day}: {new:,} new")
        for n, (day, new) in enumerate(nights["crawl_date", "new_finds"].iter_rows())
    ]
    line = [((n + 0.5) / slots, finds / top) for n, finds in enumerate(nights["finds"])]
    ticks = [(line[n][0], f"{nights['crawl_date'][n]:%d %b}") for n in sorted({0, count - 1})]
    levels = [(share, f"{share * top:,g}") for share in (0, 0.5, 1)]
    return Chart({"line": "all", "out": "new that night"}, ticks, levels, bars, line)


def score_shares(tonight: pl.Series, earlier: pl.Series, threshold: float) -> Chart:
    """Return the share of accounts in each twentieth of the scores, on a logarithmic scale from 0.01% to 100%."""
    edges = np.linspace(0, 1, 21)

    def heights(scores: pl.Series) -> list[float]:
        shares = np.histogram(scores, edges)[0] / max(len(scores), 1)
        return list(1 + np.log10(shares.clip(1e-4)) / 4)

    bars = [
        Bar(left, left + 0.047, 0, top, "faint", "") for left, top in zip(edges, heights(earlier), strict=False) if top
    ]
    line = list(zip(edges + 0.025, heights(tonight), strict=False))
    legend = {"line": "this night", **({"faint": "earlier nights"} if bars else {}), "threshold": "threshold"}
    ticks, levels = [(0, "score 0"), (0.5, "0.5"), (1, "1")], [(0, "0.01%"), (0.5, "1%"), (1, "100%")]
    return Chart(legend, ticks, levels, bars, line, ((threshold, 0), (threshold, 1)))


def _round_up(number: float) -> float:
    """Return the next number with one significant digit."""
    unit = 10.0 ** math.floor(math.log10(number))
    return math.ceil(number / unit) * unit
