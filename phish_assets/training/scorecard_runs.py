"""The scorecard in MLflow: a run for each night, and one whose metrics are charted over the nights."""

import json
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from urllib.parse import quote, urlencode

import mlflow
import polars as pl
from mlflow.entities import Metric
from polars import col

from phish_assets.training.scorecard import Scorecard
from phish_assets.training.tracking import ML_VIEW, Tracker, as_text

NIGHT, TREND = "scorecard", "scorecard over the nights"
_CHARTED = ["flagged", "precision", "recall"]
_BOUNDS = ["precision_low", "precision_high", "recall_low", "recall_high"]
_EPOCH = date(1970, 1, 1)


def log_scorecard(tracker: Tracker, day: date, card: Scorecard, tags: Mapping[str, str]) -> dict[str, str]:
    """Log a night, and return links to its run and to the charts, by title."""
    kinds = card.rows.filter(col("sign").is_null())
    alarms = card.false_alarms.filter(col("sign").is_null())["kind", "population", "rate"].iter_rows()
    metrics = _metrics(card.rows, _CHARTED) | {
        f"false_alarms/{kind}/{_safe(group)}": rate for kind, group, rate in alarms
    }
    with tracker.exclusive(NIGHT):
        with tracker.run(NIGHT, tags, _description(card), resume=True) as night:
            mlflow.set_tags(
                {f"version.{kind}": version for kind, version in kinds["kind", "version"].drop_nulls().rows()}
            )
            mlflow.log_metrics(metrics | _metrics(kinds, [*_BOUNDS, "gained", "lost"]))
            for name, table in {
                "scorecard": card.rows,
                "false_alarms": card.false_alarms,
                "changes": card.changes,
            }.items():
                mlflow.log_text(table.write_csv(), f"{name}.csv")
        trend = _trend_run(tracker)
        step, midnight = (day - _EPOCH).days, int(datetime.combine(day, time.min, UTC).timestamp() * 1000)
        tracker.client.log_batch(trend, [Metric(name, value, midnight, step) for name, value in metrics.items()])
    links = {"mlflow": tracker.url(night)}
    for measure in _CHARTED:
        if names := [name for name in metrics if name.startswith(f"{measure}/")]:
            links[f"{measure} over the nights"] = _chart_url(tracker, trend, names)
    return links


def readable(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the scorecard's main columns, with each share and its interval in words."""

    def share(name: str) -> pl.Expr:
        value, low, high = ((100 * col(name + end)).round().cast(pl.Int64) for end in ("", "_low", "_high"))
        return pl.format("{}% ({} to {})", value, low, high).fill_null("no labels").alias(name)

    return rows.select("kind", col("sign").fill_null(""), "mode", "flagged", share("precision"), share("recall"))


def _metrics(rows: pl.DataFrame, measures: list[str]) -> dict[str, float]:
    """MLflow groups charts by what comes before the last slash."""
    return {
        _safe(f"{measure}_by_sign/{row['sign']}" if row["sign"] else f"{measure}/{row['kind']}"): row[measure]
        for row in rows.iter_rows(named=True)
        for measure in measures
        if row[measure] is not None
    }


def _safe(name: str) -> str:
    return "".join(letter if letter.isalnum() or letter in "_-/" else "_" for letter in name)


def _description(card: Scorecard) -> str:
    kinds = card.rows.filter(col("sign").is_null())
    moved = kinds.filter(col("gained") + col("lost") > 0)["kind", "gained", "lost"].iter_rows()
    news = "".join(
        f"\n\nA new version of **{kind}** gained {gained} flags and lost {lost}." for kind, gained, lost in moved
    )
    rest = "Each sign, the false alarms by population and the changed flags are under Artifacts."
    return f"{as_text(readable(kinds).drop('sign'))}{news}\n\n{rest}"


def _trend_run(tracker: Tracker) -> str:
    if run := tracker.newest(TREND):
        return str(run.info.run_id)
    with tracker.run(TREND, {}, "Model metrics charts each detector by night. A step is a day since 1970.") as run_id:
        return run_id


def _chart_url(tracker: Tracker, run_id: str, names: list[str]) -> str:
    chart = {"runs": [run_id], "metric": names[0], "experiments": [tracker.experiment_id], "plot_metric_keys": names}
    query = urlencode({name: json.dumps(value) for name, value in chart.items()}, quote_via=quote)
    return f"{tracker.server}/#/metric?{query}&x_axis=wall&show_point=true&{ML_VIEW}"
