"""The assets that run the detectors, and give every held account a verdict and a decision."""

import dagster as dg
import polars as pl

from phish_assets import plots
from phish_assets.chain.token_facts import MERGED
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Compute, Store
from phish_assets.defs.shared import Result, nightly_asset, picture, result, table_metadata
from phish_assets.detectors.registry import detector_modules
from phish_assets.store.warehouse import replace_date


@nightly_asset(
    "detection",
    {"polars", "duckdb"},
    deps=["champion", "behaviour_features", "centred_dataset", "screened_blocks", *MERGED],
    made_by=detector_modules(),
)
def findings(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
    """Each Ethereum address that does a kind of phishing, with its victims, the transactions that show it, and the
    reasons. Every detector reads the accounts' histories, and what the screening of whole blocks found is added."""
    from phish_assets.detectors.stored import find_all, night_model

    home, day = store.home, crawl_date(context)
    with compute.over_shards() as each:
        found = find_all(store.snapshot(context), day, night_model(home, day), each)
    replace_date(home, "findings", day, found)
    shown = table_metadata(found.sort("score", descending=True), ["address", "kind", "role", "score"])
    return result(store, {**dict(found["kind"].value_counts().sort("kind").iter_rows()), **shown})


@nightly_asset("detection", {"polars", "duckdb"}, deps=["findings", "campaigns"])
def scores(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
    """A row for every Ethereum account whose history is in the store: its score, its verdict, the kinds of phishing
    found, and whether to block, review or allow it."""
    from phish_assets.detectors.stored import assess_snapshot, night_model, stored_findings
    from phish_assets.investigation.decisions import with_decisions

    home, day = store.home, crawl_date(context)
    with compute.over_shards() as each:
        assessment = assess_snapshot(store.snapshot(context), night_model(home, day), stored_findings(home, day), each)
    scored = with_decisions(assessment, home, day).scores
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
