"""Assets that audit the models, choose the champion and, on demand, run the forward test."""

from datetime import date

import dagster as dg
import polars as pl
from pydantic import Field

from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import MLflow, Store
from phish_assets.defs.shared import (
    ON_DEMAND,
    PROGRESS,
    WARN,
    Result,
    check_specs,
    nightly_asset,
    preview,
    result,
    run_tags,
)
from phish_assets.defs.training_set import sampling_remark, training_inputs
from phish_assets.models.registry import RECIPES, recipe
from phish_assets.settings import Settings
from phish_assets.store.derived_files import (
    dataset_digest,
)
from phish_assets.store.warehouse import query, replace_date
from phish_assets.training.report import evaluation_folder, readable_forward, write_tables
from phish_assets.training.splits import shortfall

_AUDITS = {
    "date_alone": "The date of an account's first transaction does not give its label away.",
    "source_alone": "The source of a history does not give its label away.",
    "best_single_feature": "No single feature gives the label away.",
    "ordinary_normals": "The normal accounts span the range of ordinary ones.",
    "shuffled_labels": "Trained on shuffled labels, each candidate scores at chance.",
    "unseen_population": "Each candidate flags few of a normal population that it never saw.",
}
_PROMOTABLE = [name for name in RECIPES if RECIPES[name].promotable]


def _check_results(audited: pl.DataFrame) -> list[dg.AssetCheckResult]:
    """A failed audit keeps the champion in place. It does not stop the night."""
    results = []
    for name in _AUDITS:
        rows = audited.filter(audit=name)
        telling = rows if rows["passed"].all() else rows.filter(~pl.col("passed"))
        description = " ".join(telling["finding"]) or "There is too little data to audit."
        passed = rows["passed"].all()
        results.append(dg.AssetCheckResult(check_name=name, passed=passed, description=description, severity=WARN))
    return results


@nightly_asset(
    "selection", {"duckdb", "scikitlearn"}, deps=["model_comparison"], check_specs=check_specs("audits", _AUDITS)
)
def audits(context: dg.AssetExecutionContext, store: Store) -> Result:
    """Whether the data has a shortcut to the label, and whether the candidates hold up on accounts unlike their
    training data. A candidate is promoted only if all pass."""
    from phish_assets.training.audits import AUDIT_COLUMNS, run_audits

    dataset = training_inputs(context, store)
    audited = AUDIT_COLUMNS.to_frame() if shortfall(dataset) else run_audits(dataset, _PROMOTABLE)
    replace_date(store.home, "audits", crawl_date(context), audited)
    return result(store, {"audits": preview(audited, limit=50)}, *_check_results(audited))


@nightly_asset("selection", {"mlflow"}, deps=["audits", "model_comparison"])
def champion(context: dg.AssetExecutionContext, store: Store, mlflow: MLflow) -> Result:
    """The model that scores: the one that MLflow's alias `champion` names. A candidate takes the alias only if
    its audits pass and it clearly beats the champion on accounts that neither trained on."""
    from phish_assets.training.champion import decide

    day = crawl_date(context)
    audited = query(store.home, "FROM audits WHERE crawl_date = $day", day=day)
    decision = decide(
        mlflow.tracker(store.home),
        training_inputs(context, store),
        audited,
        day,
        run_tags(context),
        Settings().false_alarm_budget,
    )
    return result(store, {"version": decision.version, "promoted": decision.promoted, "notice": decision.why})


class ForwardTestConfig(dg.Config):
    cutoff: str | None = Field(default=None, description="Test on phishing accounts first seen from this day on.")
    until: str | None = Field(default=None, description="Leave out phishing accounts first seen from this day on.")
    models: list[str] = Field(default=[], description="Default: all.")


@nightly_asset(
    "selection", {"mlflow"}, deps=["account_histories"], check_specs=check_specs("evaluation", _AUDITS), **ON_DEMAND
)
def evaluation(context: dg.AssetExecutionContext, store: Store, mlflow: MLflow, config: ForwardTestConfig) -> Result:
    """The forward test and the audits. Each recipe is refitted on earlier phishing accounts and must find the
    later ones within a false-alarm budget that every normal population meets."""
    from phish_assets.training.audits import run_audits
    from phish_assets.training.forward import forward_split, forward_test

    dataset, tracker = (
        store.snapshot(context).sample(Settings().training_rows).dataset(),
        mlflow.tracker(store.home, "evaluation"),
    )
    names = [name for name in dict.fromkeys(config.models or RECIPES) if recipe(name)]
    split = forward_split(dataset, *(date.fromisoformat(day) if day else None for day in (config.cutoff, config.until)))
    folder = evaluation_folder(store.home, crawl_date(context))
    with tracker.exclusive("forward-test"), tracker.run("forward-test", run_tags(context)) as run_id:
        forward, groups = forward_test(
            dataset, split, names, lambda name: context.log.info(f"{PROGRESS}refitting {name}")
        )
        audited = run_audits(dataset, [name for name in names if RECIPES[name].new().scores_new_accounts])
        write_tables(folder, forward=forward, groups=groups, audits=audited)
        whole = forward.filter(history="whole").select("model", "recall_at_1pct").iter_rows()
        measured = {f"{model}.recall_at_1pct": recall for model, recall in whole}
        tracker.record({"cutoff": split.cutoff, "dataset_digest": dataset_digest(dataset)}, measured, folder)
    metadata = {
        "notice": f"{sampling_remark(context, store)}Tested on phishing accounts first seen from {split.cutoff} on.",
        "forward test": preview(readable_forward(forward), limit=50),
        "by group": preview(groups, limit=200),
        "mlflow": dg.MetadataValue.url(tracker.url(run_id)),
    }
    return result(store, metadata, *_check_results(audited))
