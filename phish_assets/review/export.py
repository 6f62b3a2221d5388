"""Alerts and explanations as rows, for CSV and JSON."""

from dataclasses import asdict
from datetime import date
from typing import TYPE_CHECKING, Any

import polars as pl

from phish_assets.review.pages import render

if TYPE_CHECKING:
    from phish_assets.review.explanation import Explanation

_ALERT_COLUMNS = [
    *("rank", "id", "address", "status", "standing", "score", "eth_received", "senders", "complete"),
    *("known_label", "lists", "name", "note", "labelled_on", "crawl_date", "first_flagged", "change"),
    *("url", "reasons", "evidence", "flagged_counterparties"),
]


def alert_rows(alerts: list[dict[str, Any]], night: date) -> pl.DataFrame:
    rows = [alert | {"crawl_date": night, "reasons": "; ".join(alert["reasons"])} for alert in alerts]
    return pl.DataFrame(
        [{name: row[name] for name in _ALERT_COLUMNS} for row in rows], _ALERT_COLUMNS, infer_schema_length=None
    )


def explanation_row(explanation: "Explanation") -> pl.DataFrame:
    reasons = explanation.reasons
    details = {
        "threshold": explanation.threshold,
        "comparisons": [{"theme": reason.theme} | asdict(one) for reason in reasons for one in reason.comparisons],
        "evidence": explanation.evidence,
        "flagged_counterparties": explanation.flagged_counterparties,
        "growth": explanation.growth.to_dicts(),
    }
    return pl.DataFrame([explanation.account | details])


def flattened(rows: pl.DataFrame) -> pl.DataFrame:
    """Each list in words, in one cell."""
    return rows.with_columns(
        pl.Series(column.name, [render("cell.txt", kind=column.name, items=items) for items in column.to_list()])
        for column in rows.select(pl.selectors.list())
    )
