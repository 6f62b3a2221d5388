"""What assets are given."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import dagster as dg
from pydantic import Field, PrivateAttr

from phish_assets import workers
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.defs.dead_runs import claim_run
from phish_assets.defs.night_status import note_start
from phish_assets.defs.partitions import Context, crawl_date
from phish_assets.settings import Settings, configured_home
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.snapshots import Map, Snapshot, open_snapshot

if TYPE_CHECKING:
    from phish_assets.training.tracking import Tracker


class Store(dg.ConfigurableResource):
    """The folder with the warehouse, the landing area and the datasets."""

    folder: str | None = Field(default=None, description="Defaults to PHISH_HOME.")
    _home: Home | None = PrivateAttr(None)

    def setup_for_execution(self, context: dg.InitResourceContext) -> None:
        self._home = self.home  # the settings are read once, so that all of a run's steps have the same
        if context.instance and context.run:
            note_start(self.home, context.run, claim_run(context.instance, context.run.run_id))

    @property
    def home(self) -> Home:
        return self._home or configured_home(Path(self.folder) if self.folder else None)

    def snapshot(self, context: Context) -> Snapshot:
        """Every held account, as of the running partition."""
        return open_snapshot(self.home, crawl_date(context))


class Configuration(dg.ConfigurableResource):
    """The PHISH_* settings. Each field overrides its setting for one run; keys and URLs stay in the environment."""

    training_rows: int | None = Field(default=None, description="The most transactions that models learn from.")
    retrain_days: int | None = Field(default=None, description="Models are trained at least this often.")
    keep_dates: int | None = Field(default=None, description="Dates whose derived files are kept.")
    keep_table_dates: int | None = Field(default=None, description="Dates whose per-account rows are kept.")
    keep_models: int | None = Field(default=None, description="Runs of each model whose files are kept.")
    review_budget: int | None = Field(default=None, description="Alerts that the team reviews in a day.")

    @property
    def pipeline(self) -> Settings:
        return Settings(**self.model_dump(exclude_none=True))

    @property
    def review(self) -> ReviewSettings:
        return ReviewSettings(**self.model_dump(exclude_none=True))

    @property
    def live(self) -> LiveSettings:
        return LiveSettings()


class MLflow(dg.ConfigurableResource):
    """Where runs and models are kept: the server at MLFLOW_TRACKING_URI, or else a database in the home."""

    port: int | None = Field(default=None, description="Of the local UI, for links. Defaults to PHISH_MLFLOW_PORT.")

    def tracker(self, home: Home, experiment: str = "nightly") -> "Tracker":
        from phish_assets.training.tracking import Tracker

        return Tracker(home, experiment, self.port or Settings().mlflow_port)

    def tags(self, context: Context) -> dict[str, str]:
        """Return what an MLflow run needs to lead back to this step."""
        return {
            "crawl_date": context.partition_key,
            "code_version": str(context.op_def.output_defs[0].code_version),
            "dagster_run_id": context.run.run_id,
            "dagster_run_url": f"http://127.0.0.1:{Settings().dagster_port}/runs/{context.run.run_id}",
        }


class Compute(dg.ConfigurableResource):
    """Runs work that splits. Workers read and write dataset files; only the calling step opens the warehouse."""

    dask_address: str | None = Field(default=None, description="Defaults to PHISH_DASK_ADDRESS.")

    def processes(self) -> AbstractContextManager[Executor]:
        """For tasks that each use one core."""
        address = self.dask_address or Settings().dask_address
        return workers.cluster(address) if address else workers.local_processes()

    @contextmanager
    def over_shards(self) -> Iterator[Map]:
        """Without a cluster, shards take turns in this process, as each uses every core."""
        if self.dask_address or Settings().dask_address:
            with self.processes() as executor:
                yield executor.map
        else:
            yield map


# Steps use every core themselves, so they share one process unless a run's configuration says otherwise.
_EXECUTOR = dg.multi_or_in_process_executor.configured(
    lambda chosen: chosen,
    name="in_process_by_default",
    config_schema=dg.Field(
        dg.Selector({"in_process": {}, "multiprocess": dg.Permissive()}), default_value={"in_process": {}}
    ),
)


@dg.definitions
def resources() -> dg.Definitions:
    return dg.Definitions(
        resources={"store": Store(), "settings": Configuration(), "compute": Compute(), "mlflow": MLflow()},
        executor=_EXECUTOR,
    )
