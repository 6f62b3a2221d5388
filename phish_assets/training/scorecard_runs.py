"""The scorecard in MLflow: a run for each night, and one for each kind that charts it over the nights."""

import json
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from urllib.parse import quote, urlencode

import mlflow
import polars as pl
from mlflow.entities import Metric
from polars import col

from phish_assets.training.run_page import PAGE, log_page
from phish_assets.training.scorecard import Scorecard, percent
from phish_assets.training.tracking import ML_VIEW, Tracker

NIGHT = "scorecard"
MOST_CHANGES_SHOWN = 200
_CHARTED = ["flagged", "precision", "recall"]
_BOUNDS = ["precision_low", "precision_high", "recall_low", "recall_high"]
_EPOCH = date(1970, 1, 1)


def log_scorecard(tracker: Tracker, day: date, card: Scorecard, tags: Mapping[str, str]) -> dict[str, str]:
    """Log a night, and return links to its page and to the charts, by title."""
    measured = {kind: _metrics(card, kind) for kind in card.rows["kind"].unique(maintain_order=True)}
    versions = card.rows["kind", "version"].drop_nulls().unique().rows()
    tables = {"scorecard": card.rows, "false_alarms": card.false_alarms, "changes": card.changes}
    step, midnight = (day - _EPOCH).days, int(datetime.combine(day, time.min, UTC).timestamp() * 1000)
    with tracker.exclusive(NIGHT):
        with tracker.run(NIGHT, tags, f"The tables are in {PAGE}, under Artifacts.", resume=True) as night:
            mlflow.set_tags({f"version.{_safe(kind)}": version for kind, version in versions})
            mlflow.log_metrics(
                {f"{_safe(kind)}/{name}": value for kind, own in measured.items() for name, value in own.items()}
            )
            for name, table in tables.items():
                mlflow.log_text(table.write_csv(), f"{name}.csv")
            log_page(_page(card))
        trends = _trend_runs(tracker, list(measured))
        for kind, own in measured.items():
            tracker.client.log_batch(trends[kind], [Metric(name, value, midnight, step) for name, value in own.items()])
    links = {"mlflow": tracker.url(night, PAGE)}
    for measure in _CHARTED:
        if runs := [trends[kind] for kind, own in measured.items() if measure in own]:
            links[f"{measure} over the nights"] = _chart_url(tracker, runs, measure)
    return links


def readable(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the scorecard's main columns, with each share and its interval in words."""

    def share(name: str) -> pl.Expr:
        value, low, high = (percent(name + end) for end in ("", "_low", "_high"))
        return pl.format("{}% ({} to {})", value, low, high).fill_null("no labels").alias(name)

    return rows.select("kind", col("sign").fill_null(""), "mode", "flagged", share("precision"), share("recall"))


def _metrics(card: Scorecard, kind: str) -> dict[str, float]:
    """Return a kind's measures, and under their names those of its signs."""
    metrics: dict[str, float | None] = {}
    for row in card.rows.filter(kind=kind).iter_rows(named=True):
        prefix, names = (f"{row['sign']}/", _CHARTED) if row["sign"] else ("", [*_CHARTED, *_BOUNDS, "gained", "lost"])
        metrics |= {prefix + name: row[name] for name in names}
    alarms = card.false_alarms.filter(col("sign").is_null(), kind=kind)
    metrics |= {f"false_alarms/{population}": rate for population, rate in alarms["population", "rate"].iter_rows()}
    return {_safe(name): value for name, value in metrics.items() if value is not None}


def _safe(name: str) -> str:
    return "".join(letter if letter.isalnum() or letter in "_-/" else "_" for letter in name)


def _page(card: Scorecard) -> list[str | pl.DataFrame | bytes]:
    table, is_kind = readable(card.rows), card.rows["sign"].is_null()
    parts: list[str | pl.DataFrame | bytes] = [
        table.filter(is_kind).drop("sign"),
        "Intervals hold with 95% confidence.",
    ]
    if card.changes.height:
        shown = card.changes.sort(col("label").is_null()).head(MOST_CHANGES_SHOWN).drop("old_version", "version")
        parts += [f"New versions changed {card.changes.height:,} flags. changes.csv has them all.", shown]
    alarms = card.false_alarms.filter(col("sign").is_null()).drop("sign")
    signs = table.hstack(card.rows.select("remark")).filter(~is_kind)
    return [*parts, "False alarms, by population:", alarms, "Each sign:", signs]


def _trend_runs(tracker: Tracker, kinds: list[str]) -> dict[str, str]:
    """Return each kind's run. MLflow gives each run of a chart its own colour."""
    found = tracker.client.search_runs([tracker.experiment_id], "tags.trend = 'true'")
    runs = {run.data.tags["phish.name"]: run.info.run_id for run in tracker.ours(found)}
    about = "Model metrics charts this kind and its signs by night. A step is a day since 1970."
    for kind in kinds:
        if kind not in runs:
            with tracker.run(kind, {"trend": "true"}, about) as run_id:
                runs[kind] = run_id
    return runs


def _chart_url(tracker: Tracker, runs: list[str], metric: str) -> str:
    chart = {"runs": runs, "metric": metric, "experiments": [tracker.experiment_id], "plot_metric_keys": [metric]}
    query = urlencode({name: json.dumps(value) for name, value in chart.items()}, quote_via=quote)
    return f"{tracker.server}/#/metric?{query}&x_axis=wall&show_point=true&{ML_VIEW}"
