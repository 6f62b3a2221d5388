"""The nightly report: one page that needs nothing but itself."""

from datetime import date
from pathlib import Path

from phish_assets.alerts.queue import Queue, pieces_of_work
from phish_assets.alerts.raised import alert_nights
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.alerts.victims import each_loss_once
from phish_assets.pages.evidence import with_evidence
from phish_assets.pages.findings import shown_steps
from phish_assets.pages.links import Links
from phish_assets.pages.rendering import prune_pages, render, write_page
from phish_assets.pages.status import status
from phish_assets.store.home import Home
from phish_assets.store.warehouse import reading


def write_report(home: Home, queue: Queue, settings: ReviewSettings) -> Path:
    night, budget, links = queue.night, settings.review_budget, Links.of(home, settings)
    pieces = pieces_of_work(queue.view("open"))
    with reading(home):
        values = status(home, night, night, settings) | {
            "queue": with_evidence(home, queue, pieces.head(budget), links),
            "watched": shown_steps(each_loss_once(queue.watch_hits(recent=True)), home.chain, links),
        }
    page = render(
        "report.html",
        **values,
        is_simulated=home.is_simulated,
        coin=home.chain.coin,
        links=links,
        counts=queue.counts,
        pieces=pieces.height,
        views={name: queue.view(name, budget).to_dicts() for name in queue.counts},
        contested=queue.contested.to_dicts(),
    )
    target = _page(home, night)
    write_page(target, page)
    prune_pages(sorted(home.reports.glob("nightly-*.html")), settings.keep_reports, target)
    return target


def refresh_report(home: Home, settings: ReviewSettings) -> None:
    """Write the newest night's report again, if it has one, so that it shows the labels of now."""
    for night in alert_nights(home)[-1:]:
        if _page(home, night).exists():
            write_report(home, Queue.of(home), settings)


def _page(home: Home, night: date) -> Path:
    return home.reports / f"nightly-{night}.html"
