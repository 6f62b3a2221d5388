"""What assets are given."""

from concurrent.futures import Executor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import dagster as dg
from pydantic import Field

from phish_assets import workers
from phish_assets.defs.partitions import crawl_date
from phish_assets.settings import Settings
from phish_assets.store.dataset import Dataset
from phish_assets.store.home import Home
from phish_assets.store.snapshots import open_snapshot

if TYPE_CHECKING:
    from phish_assets.evaluation.tracking import Tracker


class Store(dg.ConfigurableResource):
    """The folder with the warehouse, the landing area and the datasets."""

    folder: str | None = Field(default=None, description="Defaults to PHISH_HOME.")

    @property
    def home(self) -> Home:
        return Home(Path(self.folder)) if self.folder else Home.configured()

    def dataset(self, context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext) -> Dataset:
        """The histories of the running partition."""
        return open_snapshot(self.home, crawl_date(context))

    def tracker(self, experiment: str = "nightly") -> "Tracker":
        from phish_assets.evaluation.tracking import Tracker

        return Tracker(self.home, experiment)


class Compute(dg.ConfigurableResource):
    """Runs work that splits. Workers read and write dataset files; only the calling step opens the warehouse."""

    dask_address: str | None = Field(default=None, description="Defaults to PHISH_DASK_ADDRESS.")

    def processes(self) -> AbstractContextManager[Executor]:
        """For tasks that each use one core."""
        address = self.dask_address or Settings().dask_address
        return workers.cluster(address) if address else workers.local_processes()


@dg.definitions
def resources() -> dg.Definitions:
    return dg.Definitions(resources={"store": Store(), "compute": Compute()}, executor=dg.in_process_executor)
