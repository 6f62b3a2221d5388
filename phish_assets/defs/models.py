"""Assets that train and compare the models. Each entry of the registry becomes one."""

import dagster as dg

from phish_assets import plots
from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import MLflow, Store
from phish_assets.defs.shared import Metadata, Result, nightly_asset, picture, preview, result, run_tags
from phish_assets.defs.training_set import training_inputs
from phish_assets.models.registry import RECIPES, Recipe
from phish_assets.settings import Settings
from phish_assets.store.warehouse import replace_date
from phish_assets.training.splits import shortfall
from phish_assets.training.training import recipe_version


def _model(name: str, recipe: Recipe) -> dg.AssetsDefinition:
    options = {"name": f"{name}_model", "deps": ["training_split", *recipe.inputs], "description": recipe.description}

    @nightly_asset("models", {"mlflow", *recipe.kinds}, code_version=recipe_version(name), **options)
    def model(context: dg.AssetExecutionContext, store: Store, mlflow: MLflow) -> Result:
        dataset = training_inputs(context, store)
        if too_few := shortfall(dataset):
            return result(store, {"status": "not trained", "why": too_few})
        from phish_assets.training.runs import train_and_track

        tracker = mlflow.tracker(store.home)
        run, is_new = train_and_track(tracker, name, dataset, run_tags(context), Settings().false_alarm_budget)
        metadata: Metadata = {
            "status": "trained" if is_new else f"reused from {run.data.tags['crawl_date']}",
            "version": run.data.tags["model_version"],
            "mlflow": dg.MetadataValue.url(tracker.url(run.info.run_id)),
            "mlflow_run_id": run.info.run_id,
        }
        return result(store, metadata | run.data.metrics)

    return model


models = [_model(name, recipe) for name, recipe in RECIPES.items()]


@nightly_asset("selection", {"duckdb", "mlflow"}, deps=[f"{name}_model" for name in RECIPES])
def model_comparison(context: dg.AssetExecutionContext, store: Store, mlflow: MLflow) -> Result:
    """Every model of the date on the one held-out split."""
    from phish_assets.training.runs import compare_models, trained_runs

    dataset = training_inputs(context, store)
    compared = compare_models(trained_runs(mlflow.tracker(store.home), dataset, Settings().false_alarm_budget), dataset)
    replace_date(store.home, "model_comparison", crawl_date(context), compared)
    chart = plots.bars(dict(compared.select("model", "auprc").iter_rows()), "AUPRC on held-out accounts")
    return result(store, {"models": compared.height, "comparison": preview(compared), "auprc": picture(chart)})
