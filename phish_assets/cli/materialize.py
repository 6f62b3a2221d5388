"""Runs the same Dagster assets as the UI and the schedule, in this process."""

import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import date
from functools import cache

import dagster as dg

from phish_assets.chain.token_facts import MERGED
from phish_assets.cli.output import progress_bar, say
from phish_assets.definitions import defs
from phish_assets.defs.dead_runs import claim_run, fail_dead_runs
from phish_assets.defs.imports import unreported_imports
from phish_assets.defs.partitions import CRAWL_DATES
from phish_assets.defs.schedules import due_after_training
from phish_assets.defs.shared import PROGRESS
from phish_assets.engine.policy import load_policy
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


@dataclass
class Outcome:
    """The Dagster runs that one call made."""

    runs: list[dg.ExecuteInProcessResult] = field(default_factory=list)

    @property
    def events(self) -> list[dg.DagsterEvent]:
        return [event for run in self.runs for event in run.all_events]

    @property
    def materializations(self) -> dict[str, dg.AssetMaterialization]:
        """The last of each asset."""
        made = (
            event.step_materialization_data.materialization for event in self.events if event.is_step_materialization
        )
        return {one.asset_key.to_user_string(): one for one in made}

    def get_asset_check_evaluations(self) -> list[dg.AssetCheckEvaluation]:
        """Return the last of each check."""
        checks = (check for run in self.runs for check in run.get_asset_check_evaluations())
        return list({check.asset_check_key: check for check in checks}.values())


def materialize(
    home: Home,
    crawl_date: date,
    assets: Sequence[str] | None = None,
    config: dict[str, dg.Config] | None = None,
    quiet: bool = False,
    models: list[str] | None = None,
) -> Outcome:
    """Materialize the named assets for a date, or the whole night with all, some or none of the `models`.

    A night is the jobs that the schedule and the sensors would start. `config` is by asset name. What an asset puts
    in its metadata under `notice`, and each failed check, is told to the user unless `quiet`.
    """
    check_date(crawl_date)
    load_policy(home)  # a wrong setting is named once, and before any work
    definitions, outcome, config = _definitions(), Outcome(), config or {}
    wanted_models = _night_with(models) if models else None
    with dagster_instance(home) as instance:
        for event in unreported_imports(home, instance):
            instance.report_runless_asset_event(event)

        def run(job: dg.JobDefinition, ops: dict[str, dg.Config] | None = None) -> None:
            outcome.runs.append(_execute(job, home, crawl_date, instance, ops))

        if assets is None:
            run(definitions.resolve_job_def("scoring"))
            if models != [] and outcome.runs[0].success:
                run(_subset(definitions.resolve_job_def("training"), wanted_models))
                if (due := due_after_training(home, crawl_date)) and due[0] == crawl_date:
                    only = dg.AssetSelection.assets(*due[1]) if due[1] else None
                    run(_subset(definitions.resolve_job_def("rescoring"), only))
        else:
            on_demand = [name for name in assets if definitions.get_repository_def().has_job(name)]
            if nightly := [name for name in assets if name not in on_demand]:
                whole = definitions.resolve_implicit_global_asset_job_def()
                run(
                    whole.get_subset(asset_selection={*map(dg.AssetKey, nightly)}),
                    {n: config[n] for n in nightly if n in config},
                )
            for name in on_demand if all(done.success for done in outcome.runs) else []:
                run(definitions.resolve_job_def(name), {f"run_{name}": config[name]} if name in config else None)
    _report(outcome, quiet)
    return outcome


def check_date(crawl_date: date) -> None:
    if not CRAWL_DATES.has_partition_key(crawl_date.isoformat()):
        raise PhishError(
            f"{crawl_date} is before this home's first crawl date, {CRAWL_DATES.get_first_partition_key()}."
        )


@cache
def _definitions() -> dg.Definitions:
    return defs()


def _subset(job: dg.JobDefinition, assets: dg.AssetSelection | None) -> dg.JobDefinition:
    if assets is None:
        return job
    keys = assets.resolve(_definitions().resolve_asset_graph()) & {*job.asset_layer.executable_asset_keys}
    return job.get_subset(asset_selection=keys)


def _execute(
    job: dg.JobDefinition, home: Home, day: date, instance: dg.DagsterInstance, ops: dict[str, dg.Config] | None
) -> dg.ExecuteInProcessResult:
    run_config = dg.RunConfig(
        ops=ops,
        resources={"store": {"config": {"folder": str(home.root)}}},
        loggers={"console": {"config": {"log_level": "CRITICAL"}}},
    )
    title = f"{day} {job.name}" if not job.name.startswith("_") else str(day)
    with progress_bar() as bar, ExitStack() as held:
        task = bar.add_task(title, total=len(job.nodes))

        def advance(entry: dg.EventLogEntry) -> None:
            if entry.dagster_event_type == dg.DagsterEventType.RUN_START:
                _hold_event_logs(home, run_id, held)
            elif entry.dagster_event_type == dg.DagsterEventType.STEP_START:
                bar.update(task, description=f"{day} {entry.step_key}")
            elif entry.dagster_event_type == dg.DagsterEventType.STEP_SUCCESS:
                bar.advance(task)
            elif entry.user_message.startswith(PROGRESS):
                bar.update(task, description=f"{day} {entry.step_key}: {entry.user_message[len(PROGRESS) :]}")

        run_id = str(uuid.uuid4())
        claim_run(instance, run_id)
        instance.add_event_listener(run_id, advance)
        done = job.execute_in_process(run_config, instance, day.isoformat(), raise_on_error=False, run_id=run_id)
        bar.update(task, description=title)
    return done


def _hold_event_logs(home: Home, run_id: str, held: ExitStack) -> None:
    """Dagster opens its SQLite files for each event. Unless one reader stays, each close writes the whole log back."""
    for path in (home.dagster / "history" / "runs" / f"{name}.db" for name in ("index", run_id)):
        if path.exists():
            held.enter_context(closing(sqlite3.connect(path))).execute("PRAGMA schema_version")


def _night_with(models: Sequence[str]) -> dg.AssetSelection:
    """Return all assets but the other models, and the embeddings that only those read."""
    wanted = dg.AssetSelection.assets(*(f"{name}_model" for name in models if recipe(name))).upstream()
    return (dg.AssetSelection.all() - dg.AssetSelection.groups("models", "embeddings")) | wanted


def _report(outcome: Outcome, quiet: bool) -> None:
    made = outcome.materializations.values()
    notices = [str(asset.metadata["notice"].value) for asset in made if "notice" in asset.metadata]
    failed = [check for check in outcome.get_asset_check_evaluations() if not check.passed]
    findings = [check.description or f"The check {check.check_name} failed." for check in failed]
    for message in dict.fromkeys(notices + findings):
        if not quiet and not any(message in notice and message != notice for notice in notices):
            say(message)
    steps_by_cause = defaultdict(list)
    for event in outcome.events:
        if event.is_step_failure:
            steps_by_cause[_cause(event)].append(str(event.step_key).removeprefix("run_"))
    if steps_by_cause:
        raise PhishError("\n".join(f"{', '.join(steps)} failed: {cause}" for cause, steps in steps_by_cause.items()))
    for run in outcome.runs:
        if not run.success:
            raise PhishError(f"Dagster run {run.run_id} did not finish.")


def _cause(failure: dg.DagsterEvent) -> str:
    data = failure.step_failure_data
    if data.user_failure_data and data.user_failure_data.description:
        return data.user_failure_data.description
    assert data.error is not None
    return (data.error.cause or data.error).message.strip()
