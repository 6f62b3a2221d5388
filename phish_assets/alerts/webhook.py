"""Posts to a webhook of Slack's shape: each attack on a watched account once, and each alert once."""

import html
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any

import polars as pl

from phish_assets.alerts.queue import Queue
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.alerts.victims import each_loss_once
from phish_assets.chain.facts import TIME
from phish_assets.clock import now, today
from phish_assets.pages.evidence import with_evidence
from phish_assets.pages.findings import shown_steps
from phish_assets.pages.links import Links
from phish_assets.pages.rendering import render
from phish_assets.sources.live.endpoint import Endpoint
from phish_assets.sources.live.failures import SourceError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.locks import locked
from phish_assets.store.records import DELIVERIES, Table

ALERTS_PER_MESSAGE = 5
POSTS_PER_SECOND = 1  # Slack's limit
_KEY = pl.Schema({"address": pl.String(), "attack": pl.String()})
# How each run's sending ended. A `problem` never holds the URL.
_ATTEMPTS = Table("delivery_attempts", pl.Schema({"ended_at": TIME, "problem": pl.String()}))
col = pl.col


@dataclass(frozen=True)
class Item:
    """`attack` tells one piece of news about an address from another. An ordinary alert has none."""

    address: str
    attack: str | None
    text: str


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
    webhook = Endpoint("webhook", url.get_secret_value(), live, per_second=POSTS_PER_SECOND)
    with closing(webhook), locked(home, "webhook"):
        items = _undelivered(home, night, settings)
        for sent in range(0, len(items), ALERTS_PER_MESSAGE):
            batch = items[sent : sent + ALERTS_PER_MESSAGE]
            try:
                webhook.retrying(partial(webhook.send, body=_message(batch, night)))
            except SourceError as error:
                return sent, _ended(home, f"{error} {len(items) - sent:,} alert(s) wait for the next run.")
            # After each message, so that a run that is killed repeats at most one.
            keys = pl.DataFrame([(item.address, item.attack) for item in batch], _KEY, orient="row")
            DELIVERIES.append(home, keys.with_columns(delivered_at=now()))
        return len(items), _ended(home, None)


def last_attempt(home: Home) -> dict[str, Any] | None:
    """Return when a run last `ended_at` sending, and its `problem`."""
    return next(_ATTEMPTS.read(home, last=1).iter_rows(named=True), None)


def _ended(home: Home, problem: str | None) -> str | None:
    _ATTEMPTS.append(home, pl.DataFrame({"ended_at": [now()], "problem": [problem]}))
    return problem


def _undelivered(home: Home, night: date, settings: ReviewSettings) -> list[Item]:
    """Return the attacks on watched accounts, the queue, and the night's new and urgent alerts, each up to the budget.

    A backlog that fills the budget must not silence what is new.
    """
    queue, budget, links = Queue.of(home, night), settings.review_budget, Links.of(home, settings)
    delivered = DELIVERIES.read(home).select(_KEY.names())
    calmed = delivered.filter(attack="urgent").with_columns(attack=pl.lit(None, pl.String))  # calming down is no news
    delivered = pl.concat([delivered, calmed])

    def unsent(rows: pl.DataFrame, attack: pl.Expr) -> pl.DataFrame:
        keyed = rows.with_columns(attack=attack).unique(_KEY.names(), keep="first", maintain_order=True)
        return keyed.join(delivered, on=_KEY.names(), how="anti", nulls_equal=True, maintain_order="left")

    # Every loss is news, but a look-alike that is planted again is not.
    news = pl.when(col("amount").is_not_null()).then("hash")
    attack = pl.concat_str("victim", "kind", news, separator=" ", ignore_nulls=True)
    hits = unsent(each_loss_once(queue.watch_hits()), attack)
    attacks = zip(hits["attack"], shown_steps(hits.head(budget), home.chain, links), strict=False)
    # An alert that was sent before is sent once more when it turns urgent, or its dismissal is reopened.
    turned = queue.view("changed").filter(col("turned_urgent") | col("reopened").is_not_null(), col("rank") > 0)
    due = pl.concat([queue.view("open", budget), queue.view("new", budget), turned.head(budget)]).sort("rank")
    turn = pl.coalesce(pl.format("{} since {}", "reopened", "labelled_on"), pl.when("urgent").then(pl.lit("urgent")))
    alerts = with_evidence(home, queue, unsent(due, turn), links)
    shared: dict[str, Any] = {"links": links, "coin": home.chain.coin}
    return [
        *(Item(step["address"], attack, render("attack.txt", step=step, **shared)) for attack, step in attacks),
        *(Item(alert["address"], alert["attack"], render("alert.txt", alert=alert, **shared)) for alert in alerts),
    ]


def _message(items: list[Item], night: date) -> dict[str, Any]:
    text = "\n".join([f"Possible phishing accounts, {night}\n", *(item.text for item in items)])
    # Slack reads <...> as a link or a mention even with formatting off.
    return {"text": html.escape(text, quote=False), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
