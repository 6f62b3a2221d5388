"""Pictures of one account. Each has a bounded number of marks, however long the history."""

from collections.abc import Mapping
from datetime import timedelta

import numpy as np
import polars as pl

from phish_assets.detectors.themes import THEMES_BY_NAME
from phish_assets.features.payments import inward, value
from phish_assets.review.charts import BLUE, GREY, RED, date_axis, embedded, legend_above, new_chart

PERIODS = 60
MOST_PEERS = 14  # on each side
MOST_PER_PEER = 5
ORANGE = "#d98324"


def timeline(paid: pl.DataFrame) -> str:
    figure, axes = new_chart()
    width = max(60, paid["time"][-1] // PERIODS + 1)
    periods = (
        paid.group_by(period=pl.col("time") // width)
        .agg(received=(value * inward).sum(), sent=(value * ~inward).sum())
        .sort("period")
    )
    starts = [paid["at"][0] + timedelta(seconds=period * width) for period in periods["period"]]
    bars = {"width": timedelta(seconds=width * 0.9), "align": "edge"}
    axes.bar(starts, periods["received"], color=BLUE, label="in", **bars)
    axes.bar(starts, -periods["sent"], color=ORANGE, label="out", **bars)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set(ylabel="ETH")
    axes.yaxis.set_major_formatter(lambda amount, _: f"{abs(amount):,g}")
    date_axis(axes)
    legend_above(axes)
    return embedded(figure)


def growth(stages: pl.DataFrame, threshold: float) -> str:
    figure, axes = new_chart()
    axes.plot(stages["transactions"], stages["score"], color=BLUE, marker="o", markersize=4, label="score")
    axes.axhline(threshold, color=RED, linestyle="--", linewidth=1, label="threshold")
    axes.set(xlabel="transactions so far (log scale)", xscale="log", ylim=(0, 1.03))
    ticks = stages["transactions"].reverse().gather_every(stages.height // 7 + 1)
    axes.set_xticks(ticks, [f"{count:,}" for count in ticks])
    axes.minorticks_off()
    legend_above(axes)
    return embedded(figure)


def weights(by_theme: Mapping[str, float]) -> str:
    figure, axes = new_chart()
    themes = sorted(by_theme, key=by_theme.__getitem__)
    pushes = [by_theme[theme] for theme in themes]
    axes.barh(
        [THEMES_BY_NAME[theme].title for theme in themes], pushes, color=[RED if push > 0 else BLUE for push in pushes]
    )
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set(xlabel="log-odds added towards phishing")
    return embedded(figure)


def atgraph(paid: pl.DataFrame) -> tuple[str, int]:
    """The account between its senders and its recipients, with a node for each transaction, as in the paper.

    Suspects are drawn first, then those that moved most. Returns the picture and how many payments it has.
    """
    peers = (
        paid.group_by("inward", "counterparty", "name", "suspicion")
        .agg(total=value.sum(), amounts=value.top_k(MOST_PER_PEER))
        .sort(pl.col("suspicion").is_null(), -pl.col("total"), "counterparty")
        .filter(pl.int_range(pl.len()).over("inward") < MOST_PEERS)
    )
    rows = max(peers.group_by("inward").len()["len"])
    figure, axes = new_chart(height=max(2.4, 0.3 * rows + 0.7))
    largest = paid["value"].to_numpy().max()
    for (is_inward,), side in peers.group_by("inward", maintain_order=True):
        x, colour = (-1, BLUE) if is_inward else (1, ORANGE)
        for place, peer in enumerate(side.iter_rows(named=True)):
            y, amounts = (side.height - 1) / 2 - place, np.array(peer["amounts"])
            heights = 0.8 * (y + (np.arange(len(amounts)) - (len(amounts) - 1) / 2) * 0.8 / MOST_PER_PEER)
            for height in heights:
                axes.plot([x, x * 0.6, 0], [y, height, 0], color=colour, linewidth=0.6, alpha=0.5, zorder=1)
            sizes = 6 + 45 * np.sqrt(amounts / largest)
            axes.scatter(np.full(len(amounts), x * 0.6), heights, s=sizes, c=colour, marker="s")
            axes.scatter(x, y, s=55, c=RED if peer["suspicion"] else GREY, zorder=3)
            # Glyphs that the font lacks would draw as boxes; the page's tables have the name in full.
            label = ascii(peer["name"])[1:-1][:15] if peer["name"] else (peer["counterparty"] or "new contract")[:12]
            axes.text(x * 1.1, y, label, ha="right" if is_inward else "left", va="center", size=9, parse_math=False)
        axes.text(x, rows / 2 + 0.3, "senders" if is_inward else "recipients", ha="center", color=colour)
    axes.scatter(0, 0, s=260, c="#1c2430", zorder=3)
    axes.set(xlim=(-2, 2), ylim=(-rows / 2 - 0.2, rows / 2 + 0.8))
    axes.axis("off")
    return embedded(figure), int(peers["amounts"].list.len().sum())
