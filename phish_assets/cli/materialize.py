"""Runs the same Dagster assets as the UI and the schedule, in this process."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from datetime import date

import dagster as dg

from phish_assets.chain.token_facts import MERGED
from phish_assets.cli.output import progress_bar, say
from phish_assets.definitions import defs
from phish_assets.defs.dead_runs import claim_run, fail_dead_runs
from phish_assets.defs.partitions import CRAWL_DATES
from phish_assets.defs.shared import PROGRESS
from phish_assets.errors import PhishError
from phish_assets.files import publish_folder, scratch_folder
from phish_assets.models.registry import recipe
from phish_assets.store.home import Home
from phish_assets.store.locks import locked

STORE_ASSETS = ("labeled_accounts", *MERGED)

# Steps use every core themselves, so runs queue. That also takes a backfill's dates in order.
_INSTANCE_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 1
"""


def dagster_instance(home: Home) -> dg.DagsterInstance:
    """The home's Dagster storage, created on first use."""
    home.check_writable()
    with locked(home, "dagster"):
        if not (home.dagster / "dagster.yaml").exists():
            # Elsewhere first: Dagster cannot open storage whose creation was interrupted.
            with scratch_folder(home.root) as scratch:
                (draft := scratch / "dagster").mkdir()
                (draft / "dagster.yaml").write_text(_INSTANCE_SETTINGS)
                with dg.DagsterInstance.from_config(str(draft)) as created:
                    created.all_instigator_state()
                if not publish_folder(draft, home.dagster):  # `dagster dev` was here first
                    (draft / "dagster.yaml").rename(home.dagster / "dagster.yaml")
        instance = dg.DagsterInstance.from_config(str(home.dagster))
        fail_dead_runs(instance)
        return instance


def materialize(
    home: Home,
    crawl_date: date,
    assets: Sequence[str] | None = None,
    config: dict[str, dg.Config] | None = None,
    quiet: bool = False,
    models: list[str] | None = None,
) -> dg.ExecuteInProcessResult:
    """Materialize the named assets for a date, or the whole night with all, some or none of the `models`.

    `config` is by asset name. What an asset puts in its metadata under `notice`, and each failed check, is
    told to the user unless `quiet`.
    """
    definitions = defs()
    if assets is None:
        job = definitions.resolve_job_def("without_training" if models == [] else "nightly")
        if models:
            job = job.get_subset(
                asset_selection=_night_with(models).resolve(job.asset_layer.asset_graph)
                & {*job.asset_layer.executable_asset_keys}
            )
    else:
        whole = definitions.resolve_implicit_global_asset_job_def()
        job = whole.get_subset(asset_selection={dg.AssetKey(name) for name in assets})
    if not CRAWL_DATES.has_partition_key(crawl_date.isoformat()):
        raise PhishError(
            f"{crawl_date} is before this home's first crawl date, {CRAWL_DATES.get_first_partition_key()}."
        )
    run_config = dg.RunConfig(
        ops=config,
        resources={"store": {"config": {"folder": str(home.root)}}},
        loggers={"console": {"config": {"log_level": "CRITICAL"}}},
    )
    with dagster_instance(home) as instance, progress_bar() as bar:
        task = bar.add_task(str(crawl_date), total=len(job.nodes))

        def advance(entry: dg.EventLogEntry) -> None:
            if entry.dagster_event_type == dg.DagsterEventType.STEP_START:
                bar.update(task, description=f"{crawl_date} {entry.step_key}")
            elif entry.dagster_event_type == dg.DagsterEventType.STEP_SUCCESS:
                bar.advance(task)
            elif entry.user_message.startswith(PROGRESS):
                bar.update(task, description=f"{crawl_date} {entry.step_key}: {entry.user_message[len(PROGRESS) :]}")

        run_id = str(uuid.uuid4())
        claim_run(instance, run_id)
        instance.add_event_listener(run_id, advance)
        outcome = job.execute_in_process(
            run_config, instance, crawl_date.isoformat(), raise_on_error=False, run_id=run_id
        )
        bar.update(task, description=str(crawl_date))
    _report(outcome, quiet)
    return outcome


def _night_with(models: Sequence[str]) -> dg.AssetSelection:
    """Return all assets but the other models, and the embeddings that only those read."""
    wanted = dg.AssetSelection.assets(*(f"{name}_model" for name in models if recipe(name))).upstream()
    return (dg.AssetSelection.all() - dg.AssetSelection.groups("models", "embeddings")) | wanted


def _report(outcome: dg.ExecuteInProcessResult, quiet: bool) -> None:
    made = [event.step_materialization_data.materialization for event in outcome.get_asset_materialization_events()]
    notices = [str(asset.metadata["notice"].value) for asset in made if "notice" in asset.metadata]
    failed = [check for check in outcome.get_asset_check_evaluations() if not check.passed]
    findings = [check.description or f"The check {check.check_name} failed." for check in failed]
    for message in dict.fromkeys(notices + findings):
        if not quiet and not any(message in notice and message != notice for notice in notices):
            say(message)
    steps_by_cause = defaultdict(list)
    for event in outcome.get_step_failure_events():
        steps_by_cause[_cause(event)].append(str(event.step_key))
    if steps_by_cause:
        raise PhishError("\n".join(f"{', '.join(steps)} failed: {cause}" for cause, steps in steps_by_cause.items()))
    if not outcome.success:
        raise PhishError(f"Dagster run {outcome.run_id} did not finish.")


def _cause(failure: dg.DagsterEvent) -> str:
    data = failure.step_failure_data
    if data.user_failure_data and data.user_failure_data.description:
        return data.user_failure_data.description
    assert data.error is not None
    return (data.error.cause or data.error).message.strip()
