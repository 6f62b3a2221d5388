"""What the pages' charts share, and the nightly report's own."""

import base64
import io
from typing import Any

import numpy as np
import polars as pl
from matplotlib import dates, rc_context, ticker
from matplotlib.figure import Figure

from phish_assets.plots import COLOURS, new_figure

RED, BLUE, GREY = COLOURS["phishing"], COLOURS["normal"], "#8a94a0"


def new_chart(height: float = 3.0) -> tuple[Figure, Any]:
    """Narrow enough to stay legible on a phone."""
    figure, (axes,) = new_figure(width=5.2)
    figure.set_figheight(height)
    axes.spines[:].set_color(GREY)
    axes.tick_params(color=GREY)
    return figure, axes


def embedded(figure: Figure) -> str:
    """A data URL, so that a page needs no second file."""
    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "same every time"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def date_axis(axes: Any) -> None:
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)
    axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))


def legend_above(axes: Any) -> None:
    axes.legend(frameon=False, ncols=4, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.2, columnspacing=1)


def trend(nights: pl.DataFrame) -> str:
    figure, axes = new_chart()
    days = nights["crawl_date"]
    axes.bar(days, nights["new_finds"], color=RED, width=0.6, label="new that night")
    axes.plot(days, nights["finds"], color=BLUE, marker="o", markersize=3, label="all")
    ticks = days.reverse().gather_every(len(days) // 6 + 1)
    axes.set_xticks(ticks, [f"{day:%d %b}" for day in ticks])
    axes.yaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.set(ylabel="finds", ylim=(0, max(1, *nights["finds"]) * 1.1))
    legend_above(axes)
    return embedded(figure)


def score_shares(tonight: pl.Series, earlier: pl.Series, threshold: float) -> str:
    figure, axes = new_chart()
    edges = np.linspace(0, 1, 21)
    for scores, style in (
        (earlier, {"label": "earlier nights", "color": "#cfd6de", "fill": True}),
        (tonight, {"label": "this night", "color": BLUE, "linewidth": 1.8}),
    ):
        if len(scores):
            axes.stairs(np.histogram(scores, edges)[0] / len(scores), edges, **style)
    axes.axvline(threshold, color=RED, linestyle="--", linewidth=1, label="threshold")
    axes.set(xlabel="score", ylabel="share of accounts (log scale)", yscale="log", xlim=(0, 1))
    axes.yaxis.set(major_formatter=lambda share, _: f"{share * 100:g}%", minor_formatter=ticker.NullFormatter())
    legend_above(axes)
    return embedded(figure)
