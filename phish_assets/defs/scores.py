"""The assets that run the detectors, and give every held account a verdict and a decision."""

from typing import TYPE_CHECKING

import dagster as dg
import polars as pl

from phish_assets import plots
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Compute, Store
from phish_assets.defs.shared import Result, check_specs, nightly_asset, picture, result, table_metadata
from phish_assets.detectors.registry import BUILT_IN
from phish_assets.store.warehouse import query, replace_date

if TYPE_CHECKING:
    from phish_assets.engine.assessment import Assessment

_ASSESSED: dict[str, "Assessment"] = {}  # by run, for the steps that share its process


def night_assessment(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> "Assessment":
    """Return what the detectors make of every held account, before links and decisions."""
    from phish_assets.engine.answers import assess_store
    from phish_assets.engine.choosing import night_model

    home, day, run = store.home, crawl_date(context), context.run.run_id
    if run not in _ASSESSED:
        _ASSESSED.clear()
        with compute.over_shards() as each:
            _ASSESSED[run] = assess_store(home, day, None, night_model(home, day), each)
    return _ASSESSED[run]


@nightly_asset(
    "detection",
    {"polars", "duckdb"},
    deps=["champion", "labeled_accounts", "detector_flags"],
    made_by=BUILT_IN,
    check_specs=check_specs("findings", {"detectors_ran": "Every plugin's detector loaded and gave an answer."}),
)
def findings(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
    """Each Ethereum address that does a kind of phishing, with its victims, the transactions that show it, and the
    reasons. Every detector reads the accounts' histories, and what the screening of whole blocks found is added."""
    assessment, off = (
        night_assessment(context, store, compute),
        {name for name, mode in store.home.detectors if mode == "off"},
    )
    found = assessment.findings
    replace_date(store.home, crawl_date(context), direct_findings=found)
    shown = table_metadata(found.sort("score", descending=True), ["address", "kind", "role", "score"])
    failures = [
        f"The detector {kind} failed: {why}" for kind, why in assessment.judgement.failures.items() if kind not in off
    ]
    check = dg.AssetCheckResult(passed=not failures, description=" ".join(failures) or None)
    return result(store, found, {**dict(found["kind"].value_counts().sort("kind").iter_rows()), **shown}, check)


@nightly_asset("detection", {"polars", "duckdb"}, deps=["findings", "campaigns"])
def scores(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
    """A row for every Ethereum account whose history is in the store: its score, its verdict, the kinds of phishing
    found, and whether to block, review or allow it."""
    from phish_assets.engine.choosing import night_model
    from phish_assets.engine.policy import load_policy
    from phish_assets.investigation.decision_record import record_decisions
    from phish_assets.investigation.decisions import with_decisions
    from phish_assets.investigation.measuring import detector_versions

    home, day, assessment = store.home, crawl_date(context), night_assessment(context, store, compute)
    _ASSESSED.clear()
    linked = query(home, "FROM linked_findings WHERE crawl_date = $day", day=day)
    decided = with_decisions(assessment.with_findings(linked), home, day)
    versions = ", ".join(map(" ".join, detector_versions(load_policy(home, day), night_model(home, day)).rows()))
    scored = decided.scores
    replace_date(home, day, scores=scored.with_columns(detectors=pl.lit(versions)))
    record_decisions(home, decided, "night", day)
    judged = scored.filter(pl.col("verdict") != "too_little_history").sort("score", descending=True)
    by_label = {label or "unlabelled": rows["score"] for (label,), rows in judged.group_by("known_label")}
    metadata = {
        "distribution": picture(plots.histograms(by_label, "score")),
        **table_metadata(judged, ["address", "score", "verdict", "decision"]),
        "dagster/row_count": scored.height,
        **{name: count for column in ("verdict", "decision") for name, count in scored[column].value_counts().rows()},
    }
    if scored.is_empty():
        metadata["notice"] = "No account's history is held yet. Add some with `phish import`, or try `phish demo`."
    return result(store, scored, metadata)
