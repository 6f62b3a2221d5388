"""The page that a link to a run opens. MLflow shows an artifact at the top, and a description below the fold."""

import base64
from collections.abc import Sequence
from html import escape

import mlflow
import polars as pl

PAGE = "summary.html"
_STYLE = """
body { font: 14px/1.4 system-ui, sans-serif; margin: 8px; color: #222; background: white }
table { border-collapse: collapse; margin-bottom: 1em }
th, td { padding: 3px 14px 3px 0; border-bottom: 1px solid #ddd; text-align: left; white-space: nowrap }
img { max-width: 100% }
"""


def log_page(parts: Sequence[str | pl.DataFrame | bytes]) -> None:
    """Log sentences, tables and PNG pictures to the active run, as one page."""
    mlflow.log_text(f'<!doctype html><meta charset="utf-8"><style>{_STYLE}</style>{"".join(map(_html, parts))}', PAGE)


def _html(part: str | pl.DataFrame | bytes) -> str:
    if isinstance(part, str):
        return f"<p>{escape(part)}</p>"
    if isinstance(part, bytes):
        return f'<img alt="chart" src="data:image/png;base64,{base64.b64encode(part).decode()}">'
    rows = [("th", part.columns), *(("td", row) for row in part.rows())]
    lines = ("".join(f"<{tag}>{_cell(value)}</{tag}>" for value in row) for tag, row in rows)
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else escape(str(value))
