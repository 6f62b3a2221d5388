"""The explorer and the node, as resources. Their URLs and keys stay in the environment, out of every run's record."""

from typing import ClassVar

import dagster as dg
from pydantic import Field

from phish_assets.sources.live.settings import LiveSettings


class _Service(dg.ConfigurableResource):
    prefix: ClassVar[str]
    calls_per_second: float | None = Field(default=None, gt=0, description="Overrides the setting for this run.")
    calls_per_day: int | None = Field(default=None, ge=1, description="Overrides the setting for this run.")

    def configure(self, settings: LiveSettings) -> LiveSettings:
        """Return the settings with this run's limits for the service."""
        limits = {"calls_per_second": self.calls_per_second, "calls_per_day": self.calls_per_day}
        return settings.model_copy(update={f"{self.prefix}_{name}": limit for name, limit in limits.items() if limit})


class ExplorerService(_Service):
    """Etherscan or Blockscout, which lists an account's history. Set PHISH_EXPLORER_API_KEY or PHISH_EXPLORER_URL."""

    prefix = "explorer"


class NodeService(_Service):
    """The Ethereum JSON-RPC node at PHISH_RPC_URL, which serves whole blocks."""

    prefix = "rpc"


@dg.definitions
def services() -> dg.Definitions:
    return dg.Definitions(resources={"explorer": ExplorerService(), "node": NodeService()})
