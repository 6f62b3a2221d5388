"""The embedded source."""

import dagster as dg

from phish_assets.defs.resources import Store
from phish_assets.defs.shared import Result, nightly_asset, result


@nightly_asset("sources", {"python"})
def simulated_chain(context: dg.AssetExecutionContext, store: Store) -> Result:
    """In the demo's home, lands what the seeded simulated chain has shown by the date. Idle elsewhere."""
    return result(store, {"status": "idle: this home holds real data"})
