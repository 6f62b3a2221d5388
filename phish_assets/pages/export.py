"""Alerts and explanations as rows, for CSV and JSON."""

from dataclasses import asdict
from datetime import date
from typing import TYPE_CHECKING, Any

import polars as pl
import pyarrow as pa

from phish_assets.pages.rendering import render

if TYPE_CHECKING:
    from phish_assets.pages.explanation import Explanation

_ALERT_COLUMNS = [
    *("rank", "id", "address", "status", "standing", "score", "eth_received", "senders", "complete"),
    *("known_label", "lists", "name", "note", "labelled_on", "crawl_date", "first_flagged", "change"),
    *("url", "reasons", "evidence", "flagged_counterparties"),
    *("kinds", "urgent", "campaign", "victims", "losses", "last_active", "author", "steps", "reopened"),
]


def alert_rows(alerts: list[dict[str, Any]], night: date) -> pl.DataFrame:
    rows = [alert | {"crawl_date": night, "reasons": "; ".join(alert["grounds"])} for alert in alerts]
    return pl.DataFrame(
        [{name: row[name] for name in _ALERT_COLUMNS} for row in rows], _ALERT_COLUMNS, infer_schema_length=None
    )


def explanation_row(explanation: "Explanation") -> pl.DataFrame:
    reasons = explanation.reasons
    details = {
        "night": explanation.night,
        "versions": (explanation.record or {}).get("versions"),
        "threshold": explanation.threshold,
        "comparisons": [{"theme": reason.theme} | asdict(one) for reason in reasons for one in reason.comparisons],
        "evidence": explanation.evidence,
        "flagged_counterparties": explanation.flagged_counterparties,
        "growth": explanation.growth.to_dicts(),
        "campaign": explanation.campaign and explanation.campaign["id"],
        "steps": [step for finding in explanation.findings for step in finding["steps"]],
        "as_victim": explanation.suffered,
        "open_approvals": explanation.approvals,
        "labels": explanation.labels,
    }
    # By way of Arrow, which looks at every item of a list before it settles on their type.
    return pl.DataFrame(pa.Table.from_pylist([explanation.account | details]))


def flattened(rows: pl.DataFrame, coin: str) -> pl.DataFrame:
    """Return the rows with each list in words, in one cell."""
    return rows.with_columns(
        pl.Series(
            cells.name, [render("cell.txt", kind=cells.name, items=items, coin=coin) for items in cells.to_list()]
        )
        for cells in rows.select(pl.selectors.list())
    )
