"""Assets that contact live sources: only those that the user configured, and only for today's partition."""

from dataclasses import asdict

import dagster as dg
import polars as pl

from phish_assets.clock import today
from phish_assets.crawl.health import partial_crawl, stale_crawl
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Store
from phish_assets.defs.services import ExplorerService, NodeService
from phish_assets.defs.shared import PROGRESS, Metadata, Result, check_specs, nightly_asset, preview, result
from phish_assets.settings import Settings
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.warehouse import named_query, query


def _why_idle(context: dg.AssetExecutionContext, store: Store, configured: bool) -> Metadata:
    """Metadata that says why no source is contacted; empty if one is."""
    reasons = {
        "this home holds simulated data": store.home.is_simulated,
        "none is configured": not configured,
        "live sources are contacted only for today": crawl_date(context) != today(),
    }
    return next(({"status": f"idle: {reason}"} for reason, holds in reasons.items() if holds), {})


def _check(name: str, problem: str | None) -> dg.AssetCheckResult:
    """Fails loudly but blocks nothing: scores on what is held are better than none."""
    return dg.AssetCheckResult(check_name=name, passed=not problem, description=problem or None)


@nightly_asset("sources", {"python"}, check_specs=check_specs("label_lists", {"lists_read": "Every list was read."}))
def label_lists(context: dg.AssetExecutionContext, store: Store) -> Result:
    """Lands what each list in PHISH_LABEL_LISTS has added or dropped. One that fails keeps its last good state."""
    settings = LiveSettings()
    if idle := _why_idle(context, store, bool(settings.lists)):
        return result(store, idle, _check("lists_read", None))
    from phish_assets.crawl.label_lists import update_lists

    updates = update_lists(store.home, crawl_date(context), settings)
    problems = " ".join(update.problem for update in updates if update.problem)
    return result(store, {"lists": preview(pl.DataFrame(updates), limit=50)}, _check("lists_read", problems))


_CRAWL_CHECKS = {
    "crawl_whole": "The date's last crawl left nothing undone.",
    "crawl_fresh": "Crawls are within 30 hours of the chain.",
}


@nightly_asset("sources", {"python"}, deps=["label_lists"], check_specs=check_specs("live_crawl", _CRAWL_CHECKS))
def live_crawl(context: dg.AssetExecutionContext, store: Store, explorer: ExplorerService, node: NodeService) -> Result:
    """Lands what is new in the histories of watched, labelled, sampled and discovered accounts, up to one
    finalized block and within the day's calls."""
    settings, day = explorer.configure(node.configure(LiveSettings())), crawl_date(context)
    metadata = _why_idle(context, store, settings.has_explorer)
    if not metadata:
        from phish_assets.crawl.night import crawl

        report = crawl(store.home, day, settings, lambda step: context.log.info(PROGRESS + step))
        metadata = {name.replace("_", " "): count for name, count in asdict(report).items() if isinstance(count, int)}
        metadata["notice"] = report.summary
    elif settings.rpc_url and not settings.has_explorer:
        metadata["notice"] = "The node is not used: a crawl also needs PHISH_EXPLORER_API_KEY or PHISH_EXPLORER_URL."
    whole, fresh = partial_crawl(store.home, day), stale_crawl(store.home, day)
    return result(store, metadata, _check("crawl_whole", whole), _check("crawl_fresh", fresh))


@nightly_asset("detection", {"duckdb"}, deps=["scores"])
def discovered_accounts(context: dg.AssetExecutionContext, store: Store) -> Result:
    """The verdicts on the date's candidates, and the share of them that was flagged."""
    found = query(store.home, named_query("discovered_verdicts"), day=crawl_date(context))
    flagged = found.filter(verdict="phishing").height
    judged = flagged + found.filter(verdict="not_flagged").height
    metadata: Metadata = {"dagster/row_count": found.height, "judged": judged, "flagged": flagged}
    if judged:
        metadata |= {"share flagged": flagged / judged, "highest": preview(found)}
        metadata["notice"] = (
            f"Of {found.height:,} discovered accounts, {judged:,} could be judged and {flagged:,} of those "
            f"({flagged / judged:.0%}) were flagged. The {Settings().false_alarm_budget * 100:g}% false-alarm budget "
            "was not set on accounts picked this way, so expect more false alarms among them."
        )
    return result(store, metadata)
