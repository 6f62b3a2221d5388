"""What all our assets have in common."""

import base64
import functools
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import dagster as dg
import polars as pl

from phish_assets.code_version import code_version
from phish_assets.defs.partitions import CRAWL_DATES
from phish_assets.defs.resources import Store
from phish_assets.errors import PhishError
from phish_assets.settings import Settings

FRESHNESS = dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=48), warn_window=timedelta(hours=30))
# Options of an asset that is no part of the nightly job.
ON_DEMAND: dict[str, Any] = {"tags": {"on_demand": "true"}, "freshness_policy": None}
PROGRESS = "Progress: "  # a log message that starts so is shown on the CLI's progress bar
WARN = dg.AssetCheckSeverity.WARN

Metadata = dict[str, Any]
Result = dg.MaterializeResult


def nightly_asset(
    group: str, kinds: set[str], made_by: Sequence[Any] = (), **options: Any
) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    """`dg.asset`, partitioned by crawl date. A `PhishError` becomes the step's failure, in its own words.

    Its `code_version` is that of its function, and of whatever else it is `made_by`.
    """

    def decorate(compute: Callable[..., Any]) -> dg.AssetsDefinition:
        @functools.wraps(compute)
        def plainly(*args: Any, **kwargs: Any) -> Any:
            try:
                return compute(*args, **kwargs)
            except PhishError as error:
                raise dg.Failure(str(error), allow_retries=False) from None

        defaults: dict[str, Any] = {"partitions_def": CRAWL_DATES, "freshness_policy": FRESHNESS}
        if "code_version" not in options:
            defaults["code_version"] = code_version(compute, *made_by)
        return dg.asset(group_name=group, kinds=kinds, **defaults | options)(plainly)

    return decorate


def check_specs(asset: str, descriptions: dict[str, str], blocking: bool = False) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(name, asset=asset, blocking=blocking, description=text) for name, text in descriptions.items()
    ]


def result(store: Store, metadata: Metadata, *checks: dg.AssetCheckResult) -> Result:
    """A materialization, marked if its data is simulated."""
    mark = {"data": "simulated"} if store.home.is_simulated else {}
    return dg.MaterializeResult(metadata=mark | metadata, check_results=checks)


def run_tags(context: dg.AssetExecutionContext) -> dict[str, str]:
    """What an MLflow run needs to lead back to this materialization."""
    return {
        "crawl_date": context.partition_key,
        "code_version": str(context.assets_def.code_versions_by_key[context.asset_key]),
        "dagster_run_id": context.run.run_id,
        "dagster_run_url": f"http://127.0.0.1:{Settings().dagster_port}/runs/{context.run.run_id}",
    }


def preview(rows: pl.DataFrame, limit: int = 10) -> dg.TableMetadataValue:
    shown = rows.head(limit).with_columns(pl.selectors.float().round_sig_figs(5).fill_nan(None))
    plain = shown.with_columns((~(pl.selectors.float() | pl.selectors.integer())).cast(pl.String))
    return dg.MetadataValue.table([dg.TableRecord(row) for row in plain.to_dicts()], _schema(rows))


def table_metadata(rows: pl.DataFrame, shown: Sequence[str], limit: int = 5) -> Metadata:
    """Return a table's row count, its column schema, and a preview of a few narrow columns."""
    shown_rows = preview(rows.select(shown), limit)
    return {"preview": shown_rows, "dagster/row_count": rows.height, "dagster/column_schema": _schema(rows)}


def _schema(rows: pl.DataFrame) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(name, str(dtype)) for name, dtype in rows.schema.items()])


def picture(png: bytes) -> dg.MarkdownMetadataValue:
    return dg.MetadataValue.md(f"![plot](data:image/png;base64,{base64.b64encode(png).decode()})")
