"""What all our assets have in common."""

import base64
import functools
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import dagster as dg
import polars as pl

from phish_assets.code_version import code_version
from phish_assets.defs.night_status import note_failure
from phish_assets.defs.partitions import CRAWL_DATES
from phish_assets.defs.resources import Store
from phish_assets.errors import PhishError
from phish_assets.sources.live.failures import Outage, TransientError
from phish_assets.store.derived_files import fingerprint

FRESHNESS = dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=48), warn_window=timedelta(hours=30))
RETRIES = dg.RetryPolicy(max_retries=2, delay=1, backoff=dg.Backoff.EXPONENTIAL)  # for steps that call a service
PROGRESS = "Progress: "  # a log message that starts so is shown on the CLI's progress bar
WARN = dg.AssetCheckSeverity.WARN

Metadata = dict[str, Any]
Result = dg.MaterializeResult
Step = Callable[..., Any]


def nightly_asset(
    group: str, kinds: set[str], made_by: Sequence[Any] = (), **options: Any
) -> Callable[[Step], dg.AssetsDefinition]:
    """`dg.asset`, partitioned by crawl date. Its `code_version` is that of its function and what it is `made_by`."""

    def decorate(compute: Step) -> dg.AssetsDefinition:
        defaults: dict[str, Any] = {"partitions_def": CRAWL_DATES, "freshness_policy": FRESHNESS}
        if "code_version" not in options:
            defaults["code_version"] = code_version(compute, *made_by)
        return dg.asset(group_name=group, kinds=kinds, hooks={note_failure}, **defaults | options)(plainly(compute))

    return decorate


def on_demand_job(name: str, compute: Step, description: str, made_by: Sequence[Any] = ()) -> dg.Definitions:
    """Return a job whose one step makes the asset of its name. "Materialize all" leaves such an asset out."""
    step = dg.op(name=f"run_{name}", description=description, code_version=code_version(compute, *made_by))
    run_step = step(plainly(compute))

    @dg.job(name=name, description=description, partitions_def=CRAWL_DATES)
    def job() -> None:
        run_step()

    asset = dg.AssetSpec(
        name,
        deps=["account_histories"],
        group_name="studies",
        kinds={"mlflow"},
        partitions_def=CRAWL_DATES,
        description=f"{description} It takes long, so only the job `{name}` makes it.",
    )
    return dg.Definitions(assets=[asset], jobs=[job])


def report_on_demand(context: dg.OpExecutionContext, made: Result) -> None:
    """Report what the step of an `on_demand_job` made."""
    key = dg.AssetKey(context.job_name)
    context.log_event(dg.AssetMaterialization(key, None, made.metadata, context.partition_key))
    for check in made.check_results:
        outcome = dg.AssetCheckEvaluation(
            key, str(check.check_name), check.passed, severity=check.severity, description=check.description
        )
        context.log_event(outcome)  # type: ignore[arg-type]  # Dagster takes it, but does not say so


def plainly(compute: Step) -> Step:
    """Make a `PhishError` the step's failure, in its own words."""

    @functools.wraps(compute)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        try:
            return compute(*args, **kwargs)
        except PhishError as error:
            raise dg.Failure(str(error), allow_retries=_may_pass(error)) from None

    return wrapped


def is_worth_retrying(context: dg.AssetExecutionContext, error: Exception) -> bool:
    """Return whether a step that could go on in spite of an error should raise it, to be tried again."""
    return _may_pass(error) and context.retry_number < RETRIES.max_retries


def _may_pass(error: Exception) -> bool:
    return isinstance(error, TransientError | Outage) or not isinstance(error, PhishError)


def check_specs(asset: str, descriptions: dict[str, str], blocking: bool = False) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(name, asset=asset, blocking=blocking, description=text) for name, text in descriptions.items()
    ]


def result(store: Store, content: Any, metadata: Metadata, *checks: dg.AssetCheckResult) -> Result:
    """Return a materialization whose data version follows its `content`, or whatever determines that."""
    mark = {"data": "simulated"} if store.home.is_simulated else {}
    version = dg.DataVersion(_digest(content))
    return dg.MaterializeResult(metadata=mark | metadata, check_results=checks, data_version=version)


def _digest(content: Any) -> str:
    if isinstance(content, tuple):
        return fingerprint([_digest(part) for part in content])
    if isinstance(content, pl.DataFrame):  # in any order of rows
        return fingerprint(content.columns, content.hash_rows().sort() if content.height else 0)
    return fingerprint(content)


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
