"""Turns a night's findings into the dated rows from which alerts are derived."""

from datetime import date
from functools import partial

import polars as pl

from phish_assets.alerts.victims import find_watch_hits
from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import TIME
from phish_assets.detectors.finding import steps_of
from phish_assets.detectors.payment_scam import predictions
from phish_assets.errors import PhishError
from phish_assets.features.payments import is_payment, value
from phish_assets.models.package import Model
from phish_assets.pages.findings import LINKED, findings_on, is_by_themes, losses
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk
from phish_assets.store.snapshots import Snapshot
from phish_assets.store.warehouse import query, replace_date

col = pl.col


def raise_alerts(snapshot: Snapshot, crawl_date: date, model: Model) -> None:
    home = snapshot.home
    scores = query(home, "SELECT address, verdict, complete, model FROM scores WHERE crawl_date = $day", day=crawl_date)
    held = snapshot.accounts.select("address").hstack(snapshot.table(takings))
    # The model's themes are no evidence for an account that only its tokens or the rule on mixers flag.
    themes = snapshot.table(partial(predictions, model=model)).select(pl.when(verdict="phishing").then("themes"))
    held = held.hstack(themes).join(scores, "address", "left")
    findings = findings_on(home, crawl_date)
    unfounded = scores.filter(verdict="phishing").join(findings, on="address", how="anti")  # as release 0.1.0 left them
    if held.height != scores.height or not held["model"].eq_missing(model.version).all() or unfounded.height:
        raise PhishError(
            f"The scores of {crawl_date} are missing or out of date. Materialize findings and scores for that date, "
            f"or run `phish run --date {crawl_date}`."
        )
    hits = find_watch_hits(home, crawl_date, findings)
    listings = query(home, "SELECT address, listing FROM listings_on($day)", day=crawl_date)
    campaigns = query(home, "SELECT address, campaign FROM campaigns WHERE crawl_date = $day", day=crawl_date)
    alerts = _by_address(findings, home.chain)
    for details in (held.drop("verdict", "model"), listings, campaigns):
        alerts = alerts.join(details, on="address", how="left")
    hits_watched, no_themes = col("address").is_in(hits["address"].implode()), pl.lit([], pl.List(pl.String))
    alerts = alerts.with_columns(
        listing=col("listing").fill_null("find"),
        themes=col("themes").fill_null(no_themes),
        hits_watched=hits_watched,
        planted=col("planted") & ~hits_watched,
        last_active=pl.max_horizontal("last_active", "last_step"),
        stake=pl.max_horizontal("eth_received", "worth"),
    )
    replace_date(home, "flagged_accounts", crawl_date, alerts.drop("last_step", "worth"))
    replace_date(home, "takings", crawl_date, held.select("address", "eth_received", "senders", "last_active"))
    replace_date(home, "watch_hits", crawl_date, hits)
    night = {
        "model": model.version,
        "threshold": model.threshold,
        "scored": scores.height,
        "judged": scores.remove(verdict="too_little_history").height,
    }
    # Last, since this row is what makes the night visible.
    replace_date(home, "alert_nights", crawl_date, pl.DataFrame([night]))


def _by_address(findings: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    """Return each address's findings as one row, the strongest first."""
    kind, steps = col("kind"), steps_of(findings.remove(is_by_themes))
    alerts = (
        findings.sort(-col("score"), "kind")
        .group_by("address")
        .agg(
            col("score").max(),
            col("reasons").str.join("; "),
            col("urgent").any(),
            kinds=kind,
            planted=col("minor").all(),
        )
    )
    seen = steps.group_by("address").agg(
        victims=col("victim").drop_nulls().n_unique().cast(pl.Int64).replace(0, None),
        last_step=col("block_time").max(),
        causes=col("counterparty").drop_nulls().unique().sort(),
    )
    only_linked = (col("kinds").list.len() == 1) & col("kinds").list.contains(LINKED)
    joined = alerts.join(seen, on="address", how="left").join(losses(steps, chain), on="address", how="left")
    return joined.with_columns(causes=pl.when(only_linked).then("causes"))


@cached_on_disk
def takings(dataset: Dataset) -> pl.DataFrame:
    """Return the coin that each account was paid, by how many senders, and when it last sent anything or was paid.

    Dust and failed transfers do not count: anyone can send those to an account that is long dead.
    """
    is_paid = is_payment() & col("received")
    by_account = dataset.histories.lazy().group_by("owner")
    totals = by_account.agg(
        eth_received=value.filter(is_paid).sum().round(6),
        senders=col("sender").filter(is_paid).n_unique(),
        last_active=pl.from_epoch(col("time").filter(is_paid | col("sent")).max()).cast(TIME),
    )
    return dataset.per_account(totals.collect(engine="in-memory")).with_columns(
        col("eth_received", "senders").fill_null(0)
    )
