"""What assets are given."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import dagster as dg
from pydantic import Field

from phish_assets import workers
from phish_assets.defs.dead_runs import claim_run
from phish_assets.defs.partitions import crawl_date
from phish_assets.settings import Settings, configured_home
from phish_assets.store.dataset import Dataset
from phish_assets.store.home import Home
from phish_assets.store.snapshots import Map, Snapshot, open_snapshot
from phish_assets.training.retraining import training_set

if TYPE_CHECKING:
    from phish_assets.training.tracking import Tracker


class Store(dg.ConfigurableResource):
    """The folder with the warehouse, the landing area and the datasets."""

    folder: str | None = Field(default=None, description="Defaults to PHISH_HOME.")

    def setup_for_execution(self, context: dg.InitResourceContext) -> None:
        if context.instance and context.run:
            claim_run(context.instance, context.run.run_id)

    @property
    def home(self) -> Home:
        return configured_home(Path(self.folder) if self.folder else None)

    def snapshot(self, context: dg.AssetExecutionContext) -> Snapshot:
        """Every held account, as of the running partition."""
        return open_snapshot(self.home, crawl_date(context))

    def training_set(self, context: dg.AssetExecutionContext) -> Dataset:
        """What the running partition's models are trained on."""
        return training_set(self.home, crawl_date(context))

    def research_set(self, context: dg.AssetExecutionContext) -> Dataset:
        """The running partition's own histories, as many as training may take."""
        return self.snapshot(context).sample(Settings().training_rows).dataset()

    def sampling_remark(self, context: dg.AssetExecutionContext) -> str:
        """A sentence if the store is too large to train on whole, or else nothing."""
        rows, most = self.snapshot(context).accounts["transactions"].sum(), Settings().training_rows
        remark = f"Of {rows:,} rows, models learn from a sample of at most {most:,} (PHISH_TRAINING_ROWS). "
        return remark if rows > most else ""

    def tracker(self, experiment: str = "nightly") -> "Tracker":
        from phish_assets.training.tracking import Tracker

        return Tracker(self.home, experiment)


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


@dg.definitions
def resources() -> dg.Definitions:
    return dg.Definitions(resources={"store": Store(), "compute": Compute()}, executor=dg.in_process_executor)
