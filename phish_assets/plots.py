"""Small charts."""

import io
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = {"phishing": "#c0392b", "normal": "#2471a3"}


def new_figure(panels: int = 1, width: float = 4.5, quick: bool = False) -> tuple["Figure", Any]:
    """Return a row of axes that needs no display. `quick` fixes the margins, which halves the time to draw."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width * panels, 3.2), dpi=90, layout=None if quick else "constrained")
    margins = {"left": 0.16 / panels, "right": 0.98, "bottom": 0.16, "top": 0.9} if quick else None
    axes = figure.subplots(1, panels, squeeze=False, gridspec_kw=margins)[0]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def png(figure: "Figure") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def histograms(groups: Mapping[str, ArrayLike], label: str) -> bytes:
    figure, (axes,) = new_figure(quick=True)
    for name, values in groups.items():
        axes.hist(values, bins=30, histtype="stepfilled", alpha=0.55, label=name, color=COLOURS.get(name, "grey"))
    axes.set(xlabel=label, ylabel="accounts")
    if groups:
        axes.legend(frameon=False)
    return png(figure)


def curves(phishing: ArrayLike, models: Mapping[str, ArrayLike]) -> bytes:
    """Return each model's ROC and precision-recall curves, from its scores."""
    from sklearn.metrics import average_precision_score, precision_recall_curve, roc_curve

    figure, (left, right) = new_figure(2, quick=True)
    for name, scores in models.items():
        style = {"color": "black", "linestyle": "--", "zorder": 3} if name == "champion" else {}
        label = f"{name} (AUPRC {average_precision_score(phishing, scores):.3f})"
        left.plot(*roc_curve(phishing, scores)[:2], label=name, **style)
        right.plot(*precision_recall_curve(phishing, scores)[1::-1], label=label, **style)
    left.set(xlabel="share of normal accounts flagged", ylabel="recall", title="ROC")
    left.legend(frameon=False, loc="lower right", fontsize="small")
    right.set(xlabel="recall", ylabel="precision", title="Precision and recall", ylim=(0, 1.03))
    right.legend(frameon=False, loc="lower left", fontsize="small")
    return png(figure)
