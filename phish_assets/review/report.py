"""The nightly report: one page that needs nothing but itself."""

from pathlib import Path

import polars as pl

from phish_assets.review import charts, drift
from phish_assets.review.evidence import with_evidence
from phish_assets.review.links import Links
from phish_assets.review.pages import prune_pages, render, write_page
from phish_assets.review.queue import Queue
from phish_assets.review.settings import ReviewSettings
from phish_assets.store.home import Home
from phish_assets.store.warehouse import named_query, query

TREND_NIGHTS = 60


def write_report(home: Home, queue: Queue, settings: ReviewSettings) -> Path:
    night, budget, links = queue.night, settings.review_budget, Links.of(home, settings)

    def of_night(table: str, order: str) -> pl.DataFrame:
        return query(home, f"FROM {table} WHERE crawl_date = $day ORDER BY {order}", day=night)

    totals = of_night("alert_nights", "model").row(0, named=True)
    trend = drift.alert_trend(home, night, TREND_NIGHTS)
    tonight, earlier = drift.recent_scores(home, night)
    page = render(
        "report.html",
        night=totals,
        is_simulated=home.is_simulated,
        links=links,
        budget=budget,
        counts=queue.counts,
        queue=with_evidence(home, queue, queue.view("open", budget), links),
        views={name: queue.view(name, budget).to_dicts() for name in queue.counts},
        contested=queue.contested.to_dicts(),
        checks=[check(home, night, settings) for check in (drift.alert_spike, drift.score_drift, drift.input_drift)],
        features=drift.drifted_features(home, night).head(5).to_dicts(),
        held=query(home, named_query("held_by_source"), day=night).to_dicts(),
        crawls=of_night("crawls", "finished_at").to_dicts(),
        last_crawl=query(home, "SELECT max(crawl_date) FROM crawls WHERE crawl_date <= $day", day=night).item(),
        models=of_night("model_comparison", "auprc DESC, model").to_dicts(),
        failed_audits=of_night("audits", "audit, model").filter(~pl.col("passed"))["finding"].to_list(),
        nights=trend.reverse().head(7).to_dicts(),
        trend_chart=charts.trend(trend),
        score_chart=charts.score_shares(tonight, earlier["score"], totals["threshold"]) if len(tonight) else None,
    )
    target = home.reports / f"nightly-{night}.html"
    write_page(target, page)
    prune_pages(sorted(home.reports.glob("nightly-*.html")), settings.keep_reports, target)
    return target
