"""Posts alerts to a webhook of Slack's shape, each account once."""

import html
from contextlib import closing
from datetime import date
from functools import partial
from typing import Any

import polars as pl

from phish_assets.clock import now, today
from phish_assets.review.evidence import with_evidence
from phish_assets.review.links import Links
from phish_assets.review.pages import render
from phish_assets.review.queue import Queue
from phish_assets.review.settings import ReviewSettings
from phish_assets.sources.live.endpoint import Endpoint
from phish_assets.sources.live.failures import SourceError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.locks import locked
from phish_assets.store.recording import catch_up, record
from phish_assets.store.warehouse import query

ALERTS_PER_MESSAGE = 5


def why_idle(home: Home, night: date, settings: ReviewSettings) -> str | None:
    if not settings.webhook_url:
        return "PHISH_WEBHOOK_URL is not set"
    if home.is_simulated:
        return "simulated alerts are never sent"
    return None if night == today() else "only today's alerts are sent"


def deliver(home: Home, night: date, settings: ReviewSettings, live: LiveSettings) -> tuple[int, str | None]:
    """Send what has not been sent. Returns how many alerts that was, and the problem that stopped it, if any."""
    url = settings.webhook_url
    if url is None or why_idle(home, night, settings):
        return 0, None
    with locked(home, "webhook"), closing(Endpoint("webhook", url.get_secret_value(), live)) as webhook:
        alerts = _undelivered(home, night, settings)
        for sent in range(0, len(alerts), ALERTS_PER_MESSAGE):
            batch = alerts[sent : sent + ALERTS_PER_MESSAGE]
            try:
                webhook.retrying(partial(webhook.send, body=_message(batch, night)))
            except SourceError as error:
                return sent, f"{error} {len(alerts) - sent:,} alert(s) wait for the next run."
            # After each message, so that a run that is killed repeats at most one.
            delivered = pl.DataFrame({"address": [alert["address"] for alert in batch], "delivered_at": now()})
            record(home, "webhook", night, {"deliveries": delivered})
        return len(alerts), None


def _undelivered(home: Home, night: date, settings: ReviewSettings) -> list[dict[str, Any]]:
    """The queue, and the night's new alerts too: a backlog that fills the budget must not silence them."""
    catch_up(home, night)
    queue, budget = Queue.of(home, night), settings.review_budget
    due = pl.concat([queue.view("open", budget), queue.view("new", budget)]).unique("address").sort("rank")
    delivered = query(home, "SELECT address FROM deliveries_facts")
    due = due.join(delivered, on="address", how="anti", maintain_order="left")
    return with_evidence(home, queue, due, Links.of(home, settings))


def _message(alerts: list[dict[str, Any]], night: date) -> dict[str, Any]:
    text = "\n".join(
        [f"Possible phishing accounts, {night}\n", *(render("alert.txt", alert=alert) for alert in alerts)]
    )
    # Slack reads <...> as a link or a mention even with formatting off.
    return {"text": html.escape(text, quote=False), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
