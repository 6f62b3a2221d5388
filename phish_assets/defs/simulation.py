"""The embedded source."""

from datetime import timedelta

import dagster as dg

from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import Store
from phish_assets.defs.shared import Result, nightly_asset, result
from phish_assets.sources.simulation import SimulatedChain
from phish_assets.store.landing import SIMULATED, land, landed


@nightly_asset("sources", {"python"})
def simulated_chain(context: dg.AssetExecutionContext, store: Store) -> Result:
    """In the demo's home, lands what the seeded simulated chain has shown by the date. Idle elsewhere."""
    home = store.home
    if not home.is_simulated:
        return result(store, None, {"status": "idle: this home holds real data"})
    chain = SimulatedChain.model_validate_json(home.simulation.read_text())
    nights = (chain.first_date + timedelta(night) for night in range((crawl_date(context) - chain.first_date).days + 1))
    missing = sorted(set(nights) - {batch.crawl_date for batch in landed(home) if batch.source == SIMULATED})
    for night in missing:
        land(home, SIMULATED, night, chain.crawl(night))
    return result(
        store, (chain.model_dump_json(), context.partition_key), {"nights landed": len(missing), "seed": chain.seed}
    )
