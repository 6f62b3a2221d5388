"""Assets that train the models. Each entry of the registry becomes one."""

import dagster as dg

from phish_assets.defs.resources import MLflow, Store
from phish_assets.defs.shared import RETRIES, Metadata, Result, nightly_asset, result
from phish_assets.defs.training_set import training_inputs
from phish_assets.models.registry import RECIPES, Recipe
from phish_assets.training.splits import shortfall
from phish_assets.training.training import recipe_version


def _model(name: str, recipe: Recipe) -> dg.AssetsDefinition:
    role = "It can become champion." if recipe.promotable else f"It is never champion. {recipe.why_not_promotable}"

    @nightly_asset(
        "models",
        {"mlflow", *recipe.kinds},
        name=f"{name}_model",
        deps=["training_split", *recipe.inputs],
        retry_policy=RETRIES,
        code_version=recipe_version(name),
        description=f"{recipe.description} {role}",
    )
    def model(context: dg.AssetExecutionContext, store: Store, mlflow: MLflow) -> Result:
        if recipe.unavailable:
            return result(store, None, {"status": "skipped", "notice": recipe.unavailable})
        dataset = training_inputs(context, store)
        if too_few := shortfall(dataset):
            return result(store, None, {"status": "not trained", "why": too_few})
        from phish_assets.training.runs import train_and_track

        tracker = mlflow.tracker(store.home)
        run, is_new = train_and_track(tracker, name, dataset, mlflow.tags(context), store.home.false_alarm_budget)
        metadata: Metadata = {
            "status": "trained" if is_new else f"reused from {run.data.tags['crawl_date']}",
            "version": run.data.tags["model_version"],
            "mlflow": dg.MetadataValue.url(tracker.url(run.info.run_id)),
        }
        metadata |= {name: round(value, 4) for name, value in sorted(run.data.metrics.items())}
        return result(store, metadata["version"], metadata)

    return model


models = [_model(name, recipe) for name, recipe in RECIPES.items()]
