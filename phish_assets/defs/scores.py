"""The assets that run the detectors, and give every held account a verdict and a decision."""

import dagster as dg
import polars as pl

from phish_assets import plots
from phish_assets.chain.token_facts import MERGED
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Compute, Store
from phish_assets.defs.shared import Result, nightly_asset, picture, result, table_metadata
from phish_assets.detectors.registry import BUILT_IN
from phish_assets.store.warehouse import query, replace_date


@nightly_asset(
    "detection",
    {"polars", "duckdb"},
    deps=["champion", "behaviour_features", "centred_dataset", "screened_blocks", *MERGED],
    made_by=BUILT_IN,
)
def findings(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
    """Each Ethereum address that does a kind of phishing, with its victims, the transactions that show it, and the
    reasons. Every detector reads the accounts' histories, and what the screening of whole blocks found is added."""
    from phish_assets.engine.answers import assess_store
    from phish_assets.engine.choosing import night_model

    home, day = store.home, crawl_date(context)
    with compute.over_shards() as each:
        found = assess_store(home, day, None, night_model(home, day), each).findings
    replace_date(home, "direct_findings", day, found)
    shown = table_metadata(found.sort("score", descending=True), ["address", "kind", "role", "score"])
    return result(store, {**dict(found["kind"].value_counts().sort("kind").iter_rows()), **shown})


@nightly_asset("detection", {"polars", "duckdb"}, deps=["findings", "campaigns"])
def scores(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
    """A row for every Ethereum account whose history is in the store: its score, its verdict, the kinds of phishing
    found, and whether to block, review or allow it."""
    from phish_assets.engine.answers import assess_store
    from phish_assets.engine.choosing import night_model
    from phish_assets.investigation.decisions import with_decisions

    home, day = store.home, crawl_date(context)
    with compute.over_shards() as each:
        assessment = assess_store(home, day, None, night_model(home, day), each)
    linked = query(home, "FROM linked_findings WHERE crawl_date = $day", day=day)
    scored = with_decisions(assessment.with_findings(linked), home, day).scores
    replace_date(home, "scores", day, scored)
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
    return result(store, metadata)
