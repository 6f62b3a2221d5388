"""Assets that train and compare the models. Each entry of the registry becomes one."""

import dagster as dg
import polars as pl

from phish_assets import plots
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Store
from phish_assets.defs.shared import Metadata, Result, check_specs, nightly_asset, picture, preview, result, run_tags
from phish_assets.models.registry import RECIPES, Recipe
from phish_assets.store.derived_files import (
    dataset_digest,
)
from phish_assets.store.warehouse import replace_date
from phish_assets.training.retraining import choose_training_set
from phish_assets.training.splits import class_counts, held_out, shortfall

_TRAINING_CHECKS = {
    "both_classes": "Enough accounts of each class. If not, no model trains, and the champion still scores.",
    "splits_disjoint": "No address is in both splits.",
}


@nightly_asset("models", {"parquet"}, deps=["account_histories", "behaviour_features"])
def training_histories(context: dg.AssetExecutionContext, store: Store) -> Result:
    """The histories that the night's models learn from: those of the last date on which new labels, age or drift
    called for training. Until the next such date, every model is reused."""
    dataset, trigger = choose_training_set(store.home, crawl_date(context))
    metadata = {"as of": str(trigger.crawl_date), "trigger": trigger.why, "digest": dataset_digest(dataset)}
    if remark := store.sampling_remark(context):
        metadata["notice"] = f"{remark}Every account is still scored."
    return result(store, metadata | {"accounts": len(dataset), "held accounts": len(store.snapshot(context))})


@nightly_asset(
    "models",
    {"polars"},
    deps=["training_histories"],
    check_specs=check_specs("training_split", _TRAINING_CHECKS, blocking=True),
)
def training_split(context: dg.AssetExecutionContext, store: Store) -> Result:
    """The labelled accounts that all models train on, and the one in five, by a hash of the address, that all
    are tested on."""
    dataset = store.training_set(context)
    split, too_few = held_out(dataset), shortfall(dataset)
    counts = [(name, *class_counts(dataset, rows)) for name, rows in vars(split).items()]
    addresses = dataset.accounts["address"]
    shared = set(addresses.gather(split.train)) & set(addresses.gather(split.test))
    return result(
        store,
        {"accounts": preview(pl.DataFrame(counts, ["split", "phishing", "normal"], orient="row"))},
        # An error here would also stop the scores, which need no training.
        dg.AssetCheckResult(
            check_name="both_classes", passed=not too_few, description=too_few, severity=dg.AssetCheckSeverity.WARN
        ),
        dg.AssetCheckResult(check_name="splits_disjoint", passed=not len(shared), metadata={"shared": len(shared)}),
    )


def _model(name: str, recipe: Recipe) -> dg.AssetsDefinition:
    options = {"name": f"{name}_model", "deps": ["training_split", *recipe.inputs], "description": recipe.description}

    @nightly_asset("models", {"mlflow", *recipe.kinds}, **options)
    def model(context: dg.AssetExecutionContext, store: Store) -> Result:
        dataset = store.training_set(context)
        if too_few := shortfall(dataset):
            return result(store, {"status": "not trained", "why": too_few})
        from phish_assets.training.training import train_and_track

        tracker = store.tracker()
        trained = train_and_track(tracker, name, dataset, run_tags(context))
        run = trained.run
        metadata: Metadata = {
            "status": f"reused from {run.data.tags['crawl_date']}" if trained.reused else "trained",
            "version": run.data.tags["model_version"],
            "mlflow": dg.MetadataValue.url(tracker.url(run.info.run_id)),
            "mlflow_run_id": run.info.run_id,
        }
        return result(store, metadata | run.data.metrics)

    return model


models = [_model(name, recipe) for name, recipe in RECIPES.items()]


@nightly_asset("choose", {"duckdb", "mlflow"}, deps=[f"{name}_model" for name in RECIPES])
def model_comparison(context: dg.AssetExecutionContext, store: Store) -> Result:
    """Every model of the date on the one held-out split."""
    from phish_assets.training.training import compare_models

    compared = compare_models(store.tracker(), store.training_set(context))
    replace_date(store.home, "model_comparison", crawl_date(context), compared)
    chart = plots.bars(dict(compared.select("model", "auprc").iter_rows()), "AUPRC on held-out accounts")
    return result(store, {"models": compared.height, "comparison": preview(compared), "auprc": picture(chart)})
