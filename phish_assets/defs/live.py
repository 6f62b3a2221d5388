"""Assets that contact live sources: only those that the user configured, and only for today's partition."""

from dataclasses import asdict
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import dagster as dg
import polars as pl

from phish_assets.clock import today
from phish_assets.crawl import health
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Compute, Configuration, Store
from phish_assets.defs.services import ExplorerService, NodeService
from phish_assets.defs.shared import (
    PROGRESS,
    RETRIES,
    Metadata,
    Result,
    check_specs,
    is_worth_retrying,
    nightly_asset,
    preview,
    result,
    table_metadata,
)
from phish_assets.sources.live.failures import ConfigurationError
from phish_assets.store.home import Home
from phish_assets.store.landing import landed
from phish_assets.store.warehouse import named_query, query

if TYPE_CHECKING:
    from phish_assets.crawl.scan import Screening

_LIST_CHECKS = {"lists_read": "Every list was read, and none has lost much of what it held."}
_SCAN_CHECKS = {"scan_current": "Every finalized block has been scanned."}
_CRAWL_CHECKS = {
    "crawl_whole": "The date's last crawl left nothing undone.",
    "crawl_fresh": "Crawls are within 30 hours of the chain.",
}


def _why_idle(context: dg.AssetExecutionContext, store: Store, configured: bool) -> Metadata:
    """Return metadata that says why no source is contacted, which is empty if one is."""
    reasons = {
        "this home holds simulated data": store.home.is_simulated,
        "none is configured": not configured,
        "live sources are contacted only for today": crawl_date(context) != today(),
    }
    return next(({"status": f"idle: {reason}"} for reason, holds in reasons.items() if holds), {})


def _arrivals(store: Store, day: date, metadata: Metadata, **problems: str | None) -> Result:
    """Return the result of a source, whose version is the batches that live sources have landed by a date.

    Each of the `problems` fails the check of its name. That blocks nothing, since old facts still give scores.
    """
    batches = [batch.id for batch in landed(store.home, day) if "import" not in batch.manifest]
    checks = (
        dg.AssetCheckResult(check_name=name, passed=not problem, description=problem or None)
        for name, problem in problems.items()
    )
    return result(store, batches, metadata, *checks)


def _counts(report: health.Report) -> Metadata:
    return {name.replace("_", " "): count for name, count in asdict(report).items() if isinstance(count, int)}


@nightly_asset("sources", {"python"}, retry_policy=RETRIES, check_specs=check_specs("label_lists", _LIST_CHECKS))
def label_lists(context: dg.AssetExecutionContext, store: Store, settings: Configuration) -> Result:
    """Public lists of Ethereum phishing addresses and of named exchanges, from PHISH_LABEL_LISTS. A list that fails,
    shrinks sharply or flips its labels keeps its last good state."""
    live, day = settings.live, crawl_date(context)
    if idle := _why_idle(context, store, bool(live.lists)):
        return _arrivals(store, day, idle, lists_read=None)
    from phish_assets.crawl.label_lists import update_lists

    updates = update_lists(store.home, day, live)
    lists = health.followed_lists(store.home, day).filter(pl.col("name").is_in(list(live.lists)))
    old = lists.filter(pl.col("age_days") >= health.OLD_LIST_DAYS).select("name", "age_days").rows()
    notices = [f"The list {name} has not changed for {days:,} days." for name, days in old] + [
        f"Skipped {len(update.skipped):,} bad entries of the list {update.name}. The first: {update.skipped[0]}"
        for update in updates
        if update.skipped
    ]
    metadata = table_metadata(lists, ["name", "entries", "skipped", "age_days"], limit=50)
    metadata |= {"notice": " ".join(notices)} if notices else {}
    problems = " ".join(update.problem for update in updates if update.problem)
    return _arrivals(store, day, metadata, lists_read=problems)


@nightly_asset(
    "sources",
    {"python"},
    retry_policy=RETRIES,
    deps=["label_lists"],
    check_specs=check_specs("screened_blocks", _SCAN_CHECKS),
)
def screened_blocks(
    context: dg.AssetExecutionContext,
    store: Store,
    settings: Configuration,
    explorer: ExplorerService,
    node: NodeService,
    compute: Compute,
) -> Result:
    """Every Ethereum block that was finalized since the last scan, read once with its token logs and screened for
    drains, lures, poisoning and hostile delegations. Findings and accounts worth a look are kept, not the blocks."""
    live, home, day = explorer.configure(node.configure(settings.live)), store.home, crawl_date(context)
    if idle := _why_idle(context, store, live.scan_limit > 0):
        return _arrivals(store, day, idle, scan_current=health.partial_scan(home, day))
    from phish_assets.crawl.scan import scan

    try:
        with compute.over_shards() as each:
            report = scan(home, day, live, screening(home, day), each, lambda s: context.log.info(PROGRESS + s))
    except ConfigurationError:
        raise
    except Exception as error:  # one odd block, or a cluster that is down, must not cost the night its alerts
        if is_worth_retrying(context, error):
            raise
        context.log.exception("The block scan failed.")
        problem = f"The block scan failed, and its blocks wait: {error}"
        return _arrivals(store, day, {}, scan_current=problem)
    scans = health.scanned_blocks(home, day)
    metadata = _counts(report) | {"by method": preview(scans.drop("blind_spot"))}
    metadata["notice"] = " ".join([report.summary, *scans["blind_spot"]])
    return _arrivals(store, day, metadata, scan_current=health.partial_scan(home, day))


def screening(home: Home, day: date) -> "Screening":
    """Return the engine, in the form in which the scan calls it."""
    from phish_assets.crawl.scan import Screening
    from phish_assets.engine.evidence_store import keep_and_rank
    from phish_assets.engine.screening import observe_blocks
    from phish_assets.follow.handover import hand_over

    return Screening(partial(observe_blocks, chain=home.chain), partial(keep_and_rank, home, day), hand_over)


@nightly_asset(
    "sources",
    {"python"},
    retry_policy=RETRIES,
    deps=["screened_blocks"],
    check_specs=check_specs("live_crawl", _CRAWL_CHECKS),
)
def live_crawl(
    context: dg.AssetExecutionContext,
    store: Store,
    settings: Configuration,
    explorer: ExplorerService,
    node: NodeService,
) -> Result:
    """New Ethereum transactions and token, NFT and internal transfers of the watched, labelled, sampled and discovered
    accounts, from the explorer, up to one finalized block and within the day's calls."""
    live, day = explorer.configure(node.configure(settings.live)), crawl_date(context)
    metadata = _why_idle(context, store, live.has_explorer)
    if not metadata:
        from phish_assets.crawl.night import crawl

        report = crawl(store.home, day, live, lambda step: context.log.info(PROGRESS + step))
        metadata = _counts(report) | {"notice": report.summary}
    elif live.rpc_url and not live.has_explorer:
        metadata["notice"] = "No account's history is fetched without PHISH_EXPLORER_API_KEY or PHISH_EXPLORER_URL."
    undone, stale = health.partial_crawl(store.home, day), health.stale_crawl(store.home, day)
    return _arrivals(store, day, metadata, crawl_whole=undone, crawl_fresh=stale)


@nightly_asset("detection", {"duckdb"}, deps=["scores"])
def discovered_accounts(context: dg.AssetExecutionContext, store: Store) -> Result:
    """The verdicts on the Ethereum accounts that tonight's blocks brought to light, and the share that was flagged."""
    found = query(store.home, named_query("discovered_verdicts"), day=crawl_date(context))
    flagged = found.filter(verdict="phishing").height
    judged = flagged + found.filter(verdict="not_flagged").height
    metadata: Metadata = {"dagster/row_count": found.height, "judged": judged, "flagged": flagged}
    if judged:
        metadata |= {
            "share flagged": flagged / judged,
            "highest": preview(found.select("address", "verdict", "score", "suspect")),
        }
        metadata["notice"] = (
            f"Of {found.height:,} discovered accounts, {judged:,} could be judged and {flagged:,} of those "
            f"({flagged / judged:.0%}) were flagged. The {store.home.false_alarm_budget * 100:g}% false-alarm budget "
            "was not set on accounts picked this way, so expect more false alarms among them."
        )
    return result(store, found, metadata)
