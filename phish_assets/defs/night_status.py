"""Notes how the night's scoring goes, for the desk's Health page."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import dagster as dg

from phish_assets.clock import now
from phish_assets.store.home import Home
from phish_assets.store.nights import Night, last_night, record_night


def note_start(home: Home, run: dg.DagsterRun, lock: Path | None) -> None:
    """Note a run that raises a date's alerts and writes its report. With some executors every step calls this."""
    ends = {dg.AssetKey("alerts"), dg.AssetKey("nightly_report")}
    is_night = (
        ends <= run.asset_selection if run.asset_selection else run.job_name in ("nightly", "scoring", "rescoring")
    )
    if is_night and not _night_of(home, run.run_id):
        day = date.fromisoformat(run.tags["dagster/partition"])
        record_night(home, Night(day, run.run_id, "running", now(), lock=str(lock) if lock else None))


def note_end(home: Home, run_id: str) -> None:
    if (night := _night_of(home, run_id)) and night.status == "running":
        record_night(home, replace(night, status="finished", ended_at=now()))


@dg.failure_hook(required_resource_keys={"store"})
def note_failure(context: dg.HookContext) -> None:
    home, error = context.resources.store.home, context.op_exception
    if (night := _night_of(home, context.run_id)) and not night.problem:
        problem = f"{context.op.name} failed: {getattr(error, 'description', None) or error}"
        record_night(home, replace(night, status="failed", ended_at=now(), problem=problem))


def _night_of(home: Home, run_id: str) -> Night | None:
    night = last_night(home)
    return night if night and night.run_id == run_id else None
