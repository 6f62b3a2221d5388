"""The asset that scores every held account."""

import dagster as dg

from phish_assets import plots
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Compute, Store
from phish_assets.defs.shared import Result, nightly_asset, picture, preview, result
from phish_assets.store.warehouse import replace_date


@nightly_asset("act", {"duckdb"}, deps=["champion", "behaviour_features", "centred_dataset"])
def scores(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
    """The champion's score, verdict and reasons for every account whose history is held."""
    from phish_assets.detectors.stored import night_model, score_snapshot

    with compute.over_shards() as each:
        scored = score_snapshot(store.snapshot(context), night_model(store.home, crawl_date(context)), each)
    replace_date(store.home, "scores", crawl_date(context), scored)
    judged = scored.filter(scored["verdict"] != "too_little_history")
    by_label = {label or "unlabelled": rows["score"] for (label,), rows in judged.group_by("known_label")}
    metadata = {
        "dagster/row_count": scored.height,
        **dict(scored["verdict"].value_counts().iter_rows()),
        "highest": preview(judged.sort("score", descending=True)),
        "distribution": picture(plots.histograms(by_label, "score")),
    }
    if scored.is_empty():
        metadata["notice"] = "No account's history is held yet. Add some with `phish import`, or try `phish demo`."
    return result(store, metadata)
