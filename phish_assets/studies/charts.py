"""The studies' plots."""

import numpy as np
import polars as pl

from phish_assets.plots import COLOURS, new_figure, png
from phish_assets.store.dataset import Dataset


def f1_bars(results: pl.DataFrame, panel: str) -> bytes:
    """Our F1 with its spread for each method, and the paper's as a mark."""
    groups = results.partition_by(panel, maintain_order=True)
    figure, panels = new_figure(len(groups))
    for axes, rows in zip(panels, groups, strict=True):
        axes.barh(rows["method"], rows["f1"], xerr=rows["f1_std"].fill_null(0), color=COLOURS["normal"], label="ours")
        axes.plot(rows["paper_f1"], rows["method"], "D", color=COLOURS["phishing"], label="the paper")
        axes.set(title=rows[panel][0], xlabel="F1", xlim=(0.4, 1))
        axes.invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return png(figure)


def f1_lines(results: pl.DataFrame, x: str, panel: str | None = None, line: str | None = None) -> bytes:
    groups = results.partition_by(panel, maintain_order=True) if panel else [results]
    figure, panels = new_figure(len(groups), width=2.6 if panel else 6)
    for axes, rows in zip(panels, groups, strict=True):
        for series in rows.partition_by(line, maintain_order=True) if line else [rows]:
            axes.errorbar(
                series[x], series["f1"], series["f1_std"].fill_null(0), marker="o", label=line and series[line][0]
            )
        axes.set(xlabel=rows[panel][0] if panel else x, ylabel="F1")
        if line:
            axes.legend(frameon=False)
    return png(figure)


def degree_distributions(dataset: Dataset, degrees: np.ndarray) -> bytes:
    """`degrees` has the dataset's accounts first, then every other node."""
    held, normal = degrees[: len(dataset)], dataset.accounts["label"].eq_missing("normal").to_numpy()
    groups = {"all nodes": degrees, "phishing": held[dataset.is_phishing], "normal": held[normal]}
    figure, panels = new_figure(len(groups), width=3.6)
    for axes, (name, values) in zip(panels, groups.items(), strict=True):
        axes.loglog(*np.unique(values[values > 0], return_counts=True), ".", color=COLOURS.get(name, "grey"))
        axes.set(title=name, xlabel="degree", ylabel="nodes")
    return png(figure)
