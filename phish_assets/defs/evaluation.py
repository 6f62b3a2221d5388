"""The job that runs the forward test, on demand."""

from datetime import date

import dagster as dg
from pydantic import Field

from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Configuration, MLflow, Store
from phish_assets.defs.selection import audit_checks
from phish_assets.defs.shared import PROGRESS, on_demand_job, preview, report_on_demand, result
from phish_assets.defs.training_set import sampling_remark
from phish_assets.errors import PhishError
from phish_assets.graphs.dgl_support import NO_DGL
from phish_assets.models.registry import RECIPES, recipe
from phish_assets.store.derived_files import dataset_digest
from phish_assets.training.report import evaluation_folder, readable_forward, write_tables


class ForwardTestConfig(dg.Config):
    cutoff: str | None = Field(default=None, description="Test on phishing accounts first seen from this day on.")
    until: str | None = Field(default=None, description="Leave out phishing accounts first seen from this day on.")
    models: list[str] = Field(default=[], description="Default: all.")


def evaluate(
    context: dg.OpExecutionContext, store: Store, settings: Configuration, mlflow: MLflow, config: ForwardTestConfig
) -> None:
    """Whether each model would have found Ethereum phishing accounts newer than all that it learnt from. Each is
    refitted on the earlier ones, and must keep to the false-alarm budget on every group of normal accounts."""
    from phish_assets.engine.choosing import chosen_model
    from phish_assets.investigation.measuring import rule_kinds
    from phish_assets.training.audits import run_audits
    from phish_assets.training.forward import forward_split, forward_test

    most_rows, tracker = settings.pipeline.training_rows, mlflow.tracker(store.home, "evaluation")
    dataset = store.snapshot(context).sample(most_rows).dataset()
    asked = dict.fromkeys(config.models or RECIPES)
    names = [name for name in asked if not recipe(name).unavailable]
    if not names:
        raise PhishError(NO_DGL)
    split = forward_split(dataset, *(date.fromisoformat(day) if day else None for day in (config.cutoff, config.until)))
    folder = evaluation_folder(store.home, crawl_date(context))
    with tracker.exclusive("forward-test"), tracker.run("forward-test", mlflow.tags(context)) as run_id:
        forward, groups = forward_test(
            dataset, split, names, lambda name: context.log.info(f"{PROGRESS}refitting {name}")
        )
        audited = run_audits(dataset, [name for name in names if RECIPES[name].new().scores_new_accounts])
        context.log.info(f"{PROGRESS}running the other detectors")
        # The champion learnt from these accounts, so only the forward test can speak for it.
        kinds = rule_kinds(store.home, crawl_date(context), chosen_model(store.home))
        write_tables(folder, kinds=kinds, forward=forward, groups=groups, audits=audited)
        whole = forward.filter(history="whole").select("model", "recall_at_1pct").iter_rows()
        measured = {f"{model}.recall_at_1pct": recall for model, recall in whole}
        tracker.record({"cutoff": split.cutoff, "dataset_digest": dataset_digest(dataset)}, measured, folder)
    skipped = f" {NO_DGL}" if len(names) < len(asked) else ""
    tested = f"Tested on phishing accounts first seen from {split.cutoff} on."
    metadata = {
        "notice": f"{sampling_remark(context, store, most_rows)}{tested}{skipped}",
        "forward test": preview(readable_forward(forward), limit=50),
        "other detectors": preview(kinds),
        "by group": preview(groups, limit=200),
        "mlflow": dg.MetadataValue.url(tracker.url(run_id)),
    }
    report_on_demand(context, result(store, forward, metadata, *audit_checks(audited)))


evaluation = on_demand_job("evaluation", evaluate, " ".join(str(evaluate.__doc__).split()))
