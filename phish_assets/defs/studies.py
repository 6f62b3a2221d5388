"""Assets that run the papers' experiments, on demand."""

from importlib import import_module

import dagster as dg
from pydantic import Field

from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Compute, MLflow, Store
from phish_assets.defs.shared import ON_DEMAND, PROGRESS, Result, nightly_asset, picture, preview, result, run_tags
from phish_assets.defs.training_set import sampling_remark
from phish_assets.models.registry import RECIPES
from phish_assets.settings import Settings
from phish_assets.store.by_source import source_dataset
from phish_assets.store.derived_files import (
    dataset_digest,
)


class StudyConfig(dg.Config):
    full: bool = Field(default=False, description="Add the grid search, or all repeats and sweeps.")
    only: list[str] = Field(default=[], description="Methods to run. Default: all.")
    source: str | None = Field(default=None, description="Use one source's accounts. Default: all that are held.")
    literal: bool = Field(default=False, description="Take none of our shortcuts. Much slower.")
    seed: int = Field(default=0, ge=0, lt=2**24, description="Draws the splits, and starts each method.")


def _study(paper: str, description: str) -> dg.AssetsDefinition:
    name = f"{paper}_study"

    @nightly_asset(
        "studies",
        {"mlflow"},
        name=name,
        deps=["account_histories"],
        description=description,
        made_by=[f"phish_assets.studies.{paper}", *(r.detector for r in RECIPES.values())],
        **ON_DEMAND,
    )
    def study(
        context: dg.AssetExecutionContext, store: Store, compute: Compute, mlflow: MLflow, config: StudyConfig
    ) -> Result:
        from phish_assets.studies.trials import Runner

        home, day, tracker = store.home, crawl_date(context), mlflow.tracker(store.home, "studies")
        dataset = (
            source_dataset(home, day, config.source, Settings().training_rows)
            if config.source
            else store.snapshot(context).sample(Settings().training_rows).dataset()
        )
        data = "SIMULATED" if home.is_simulated else config.source or "all held accounts"
        with tracker.exclusive(name), tracker.run(name, run_tags(context)) as run_id, compute.processes() as executor:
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
            "notice": f"{sampling_remark(context, store)}{findings.remark} The report is {page}".strip(),
            "results": preview(main.table, limit=100),
            "mlflow": dg.MetadataValue.url(tracker.url(run_id)),
        }
        return result(store, metadata)

    return study


atgraph_study = _study(
    "atgraph", "The ATGraph paper's experiments on the labelled Ethereum accounts, with our models as further rows."
)
t2a2vec_study = _study(
    "t2a2vec", "The T2A2vec paper's experiments on the labelled Ethereum accounts, with ablations and our models."
)
