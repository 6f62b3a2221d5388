"""Assets that measure every detector against the labels."""

import dagster as dg
import polars as pl

from phish_assets.chain.token_facts import MERGED
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Compute, MLflow, Store
from phish_assets.defs.shared import RETRIES, Result, nightly_asset, preview, result
from phish_assets.detectors.registry import BUILT_IN
from phish_assets.store.landing import landed
from phish_assets.store.warehouse import replace_date

_INPUTS = ["champion", "behaviour_features", "centred_dataset", "screened_blocks", "labeled_accounts", *MERGED]


@nightly_asset("detection", {"polars", "duckdb"}, deps=_INPUTS, made_by=BUILT_IN)
def detector_flags(context: dg.AssetExecutionContext, store: Store, compute: Compute) -> Result:
    """The Ethereum addresses that each sign flags, in shadow too, and whether it would without their own label. How
    many of them the analysts confirmed moves the sign's score tonight."""
    from phish_assets.investigation.measuring import measure_flags

    with compute.over_shards() as each:
        flags, verdicts = measure_flags(store.home, crawl_date(context), each)
    reviewed = pl.DataFrame([(sign, *counts) for sign, counts in verdicts.items()], _VERDICTS, orient="row")
    # This step also keeps the evidence that `findings` judges, which may grow while the flags stay the same.
    batches = [batch.id for batch in landed(store.home, crawl_date(context))]
    return result(
        store, (flags, reviewed, batches), {"dagster/row_count": flags.height, "reviewed": preview(reviewed, 100)}
    )


_VERDICTS = {"sign": pl.String, "confirmed": pl.Int64, "dismissed": pl.Int64}


@nightly_asset("measurement", {"duckdb", "mlflow"}, deps=["detector_flags", "campaigns"], retry_policy=RETRIES)
def detector_scorecard(context: dg.AssetExecutionContext, store: Store, mlflow: MLflow) -> Result:
    """For every kind of Ethereum phishing and every sign: what it flagged, its precision, its recall and its false
    alarms by population, with 95% intervals. After a change of version, it lists the flags gained and lost."""
    from phish_assets.investigation.measuring import night_scorecard
    from phish_assets.training.scorecard_runs import log_scorecard, readable

    home, day = store.home, crawl_date(context)
    card = night_scorecard(home, day)
    replace_date(home, day, detector_scorecard=card.rows, detector_false_alarms=card.false_alarms)
    links = log_scorecard(mlflow.tracker(home, "detectors"), day, card, mlflow.tags(context))
    table, is_kind = readable(card.rows).hstack(card.rows.select("remark")), card.rows["sign"].is_null()
    metadata = {
        "kinds": preview(table.filter(is_kind).drop("sign"), 100),
        **{title: dg.MetadataValue.url(url) for title, url in links.items()},
        "signs": preview(table.filter(~is_kind), 500),
        "false alarms": preview(card.false_alarms.filter(pl.col("sign").is_null()).drop("sign"), 100),
        # Dagster plots each number over the partitions.
        **{
            f"precision of {kind}": share
            for kind, share in card.rows.filter(is_kind)["kind", "precision"].drop_nulls().rows()
        },
    }
    if card.changes.height:
        gained = card.changes.filter(change="gained").height
        metadata["changes"] = preview(card.changes.sort(pl.col("label").is_null()), 100)
        metadata["notice"] = (
            f"Changed detectors gained {gained:,} flags and lost {card.changes.height - gained:,}. "
            "The table detector_changes lists them."
        )
    return result(store, card.rows, metadata)
