"""Jobs that run the papers' experiments, on demand."""

from importlib import import_module

import dagster as dg
from pydantic import Field

from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Compute, Configuration, MLflow, Store
from phish_assets.defs.shared import PROGRESS, on_demand_job, picture, preview, report_on_demand, result
from phish_assets.defs.training_set import sampling_remark
from phish_assets.models.registry import RECIPES
from phish_assets.store.by_source import source_dataset
from phish_assets.store.derived_files import dataset_digest


class StudyConfig(dg.Config):
    full: bool = Field(default=False, description="Add the grid search, or all repeats and sweeps.")
    only: list[str] = Field(default=[], description="Methods to run. Default: all.")
    source: str | None = Field(default=None, description="Use one source's accounts. Default: all that are held.")
    literal: bool = Field(default=False, description="Take none of our shortcuts. Much slower.")
    seed: int = Field(default=0, ge=0, lt=2**24, description="Draws the splits, and starts each method.")


def _study(paper: str, description: str) -> dg.Definitions:
    name = f"{paper}_study"

    def study(
        context: dg.OpExecutionContext,
        store: Store,
        settings: Configuration,
        compute: Compute,
        mlflow: MLflow,
        config: StudyConfig,
    ) -> None:
        from phish_assets.studies.trials import Runner

        home, day, tracker = store.home, crawl_date(context), mlflow.tracker(store.home, "studies")
        most_rows = settings.pipeline.training_rows
        dataset = (
            source_dataset(home, day, config.source, most_rows)
            if config.source
            else store.snapshot(context).sample(most_rows).dataset()
        )
        data = "SIMULATED" if home.is_simulated else config.source or "all held accounts"
        with (
            tracker.exclusive(name),
            tracker.run(name, mlflow.tags(context)) as run_id,
            compute.processes() as executor,
        ):
            runner = Runner(
                dataset, executor, lambda done, total: context.log.info(f"{PROGRESS}{done}/{total} trials"), config.seed
            )
            findings = import_module(f"phish_assets.studies.{paper}").study(
                runner, config.only, config.full, config.literal
            )
            page = findings.write(home.study_reports(paper, day), dataset, data)
            tracker.record(
                config.model_dump() | {"dataset_digest": dataset_digest(dataset)}, findings.metrics(), page.parent
            )
        main = findings.sections[0]
        metadata = {
            "f1": picture(main.picture),
            "notice": f"{sampling_remark(context, store, most_rows)}{findings.remark} The report is {page}".strip(),
            "results": preview(main.table, limit=100),
            "mlflow": dg.MetadataValue.url(tracker.url(run_id)),
        }
        report_on_demand(context, result(store, main.table, metadata))

    made_by = [f"phish_assets.studies.{paper}", *(recipe.estimator for recipe in RECIPES.values())]
    return on_demand_job(name, study, description, made_by)


@dg.definitions
def studies() -> dg.Definitions:
    accounts = "paper's experiments on the labelled Ethereum accounts"
    return dg.Definitions.merge(
        _study("atgraph", f"The ATGraph {accounts}, with our models as further rows."),
        _study("t2a2vec", f"The T2A2vec {accounts}, with ablations and our models."),
    )
