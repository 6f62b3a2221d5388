"""What assets are given."""

from pathlib import Path
from typing import TYPE_CHECKING

import dagster as dg
from pydantic import Field

from phish_assets.defs.partitions import crawl_date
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


@dg.definitions
def resources() -> dg.Definitions:
    return dg.Definitions(resources={"store": Store()}, executor=dg.in_process_executor)
