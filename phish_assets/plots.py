"""Small charts."""

import io
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = {"phishing": "#c0392b", "normal": "#2471a3"}


def new_figure(panels: int = 1, width: float = 4.5) -> tuple["Figure", Any]:
    """A row of axes. It uses no global state, so it needs no display."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width * panels, 3.2), dpi=90, layout="constrained")
    axes = figure.subplots(1, panels, squeeze=False)[0]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def png(figure: "Figure") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def histograms(groups: Mapping[str, ArrayLike], label: str) -> bytes:
    figure, (axes,) = new_figure()
    for name, values in groups.items():
        axes.hist(values, bins=30, alpha=0.55, label=name, color=COLOURS.get(name, "grey"))
    axes.set(xlabel=label, ylabel="accounts")
    if groups:
        axes.legend(frameon=False)
    return png(figure)


def bars(values: Mapping[str, float], label: str) -> bytes:
    figure, (axes,) = new_figure()
    axes.bar_label(axes.barh(list(values), list(values.values()), color=COLOURS["normal"]), fmt="%.3f", padding=3)
    axes.set(xlabel=label, xlim=(0, 1.15))
    axes.invert_yaxis()
    return png(figure)


def curves(phishing: ArrayLike, scores: ArrayLike) -> "Figure":
    """ROC and precision-recall."""
    from sklearn.metrics import precision_recall_curve, roc_curve

    figure, (left, right) = new_figure(2)
    left.plot(*roc_curve(phishing, scores)[:2])
    left.set(xlabel="false alarms", ylabel="recall", title="ROC")
    right.plot(*precision_recall_curve(phishing, scores)[1::-1])
    right.set(xlabel="recall", ylabel="precision", title="Precision and recall")
    return figure
