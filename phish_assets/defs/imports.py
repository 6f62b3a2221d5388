"""Shows what `phish import` and `phish withdraw` did. They run outside Dagster, which learns of it here."""

import dagster as dg

from phish_assets.defs.partitions import CRAWL_DATES
from phish_assets.defs.resources import Store
from phish_assets.defs.shared import Metadata, preview
from phish_assets.store.derived_files import fingerprint
from phish_assets.store.home import Home
from phish_assets.store.imports import past_imports
from phish_assets.store.landing import landed

_VERSION = "dagster/data_version"

imports = dg.AssetSpec(
    "imports",
    group_name="sources",
    kinds={"parquet"},
    partitions_def=CRAWL_DATES,
    description="The files of Ethereum transactions, transfers and labels that `phish import` landed on the date. An "
    "import or a withdrawal marks the date's facts as stale.",
)


def unreported_imports(home: Home, instance: dg.DagsterInstance) -> list[dg.AssetMaterialization]:
    """Return an event for each date whose imports are not those that Dagster last heard of."""
    past, events = past_imports(home), []
    reported = instance.get_materialized_partitions(imports.key)
    for day in sorted({*past["crawl_date"].cast(str), *reported} & {*CRAWL_DATES.get_partition_keys()}):
        rows = past.filter(past["crawl_date"].cast(str) == day)
        version = fingerprint(rows["id"].to_list())
        last = instance.fetch_materializations(dg.AssetRecordsFilter(imports.key, asset_partitions=[day]), 1).records
        if not last or (last[0].asset_materialization.tags or {}).get(_VERSION) != version:  # type: ignore[union-attr]
            metadata: Metadata = {"imports": rows.height, "files": preview(rows.drop("crawl_date"), limit=50)}
            events.append(dg.AssetMaterialization(imports.key, None, metadata, day, {_VERSION: version}))
    return events


@dg.sensor(minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
def new_imports(context: dg.SensorEvaluationContext, store: Store) -> dg.SensorResult:
    """Reports imports and withdrawals as materializations of `imports`."""
    cursor = fingerprint([batch.id for batch in landed(store.home)])
    events = unreported_imports(store.home, context.instance) if cursor != context.cursor else []
    return dg.SensorResult(asset_events=events, cursor=cursor)
