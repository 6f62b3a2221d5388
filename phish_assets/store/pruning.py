"""Keeps the home from growing with the number of nights. It deletes what can be derived again, or has expired."""

import shutil
import time
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from phish_assets.clock import today
from phish_assets.store.derived_files import UNREADABLE, read_table
from phish_assets.store.home import Home
from phish_assets.store.landing import landed
from phish_assets.store.locks import locked
from phish_assets.store.warehouse import named_query, query, writing

GRACE_SECONDS = 12 * 3600  # a backfill or a study may still be using what was touched this recently
EVIDENCE_DAYS, BRIEF_EVIDENCE_DAYS = 365, 31  # as long as `kept_evidence_on` shows it


def prune_datasets(home: Home, keep_dates: int) -> int:
    """Delete the folders that none of the newest dates uses, and what killed processes left. Returns how many."""
    with locked(home, "datasets"):
        dated = list(home.datasets.glob("[0-9]*.*"))
        newest = sorted({path.name[:10] for path in dated})[-keep_dates:]
        wanted: set[str] = set()
        for path in dated:
            if path.name[:10] not in newest and _is_idle(path):
                path.unlink()
            else:
                wanted |= _folders_named_in(path)
        unwanted = {folder for folder in home.datasets.glob("*/") if folder.name not in wanted}
        for parent in (
            home.root,
            home.calibration,
            home.landing,
            home.withdrawn,
            home.champion,
            home.reports,
            *home.datasets.glob("*/"),
        ):
            unwanted.update(parent.glob(".partial-*"))
        stale = [folder for folder in unwanted if _is_idle(folder)]
        for folder in stale:
            shutil.rmtree(folder, ignore_errors=True)
    return len(stale)


def prune_tables(home: Home, keep_dates: int, spare: date) -> None:
    """Delete the per-account rows of all but the newest dates and one other."""
    with writing(home) as connection:
        for statement in connection.extract_statements(named_query("prune_tables")):
            parameters = {"keep_dates": keep_dates, "spare": spare}
            connection.execute(statement, {name: parameters[name] for name in statement.named_parameters})


def prune_evidence(home: Home) -> int:
    """Delete the landed evidence from blocks that no finding rests on any more, and its rows. Count the files."""
    newest = query(home, "SELECT max(found_on) FROM screened_facts").item()
    if newest is None:
        return 0
    limits = {
        "evidence": today() - timedelta(days=EVIDENCE_DAYS),
        "brief_evidence": min(today(), newest) - timedelta(days=BRIEF_EVIDENCE_DAYS),
    }
    with locked(home, "load"):
        expired = [
            (batch, part)
            for part, limit in limits.items()
            for batch in landed(home, limit)
            if batch.path(part).exists() and _last_found(batch.path(part)) < limit
        ]
        if expired:
            # Rows first: a file that a killed process leaves is loaded again, whereas a missing one stops every load.
            with writing(home) as connection:
                for batch, part in expired:
                    connection.execute("DELETE FROM loaded_facts WHERE batch = ? AND part = ?", [batch.id, part])
                    connection.execute(f"DELETE FROM {part}_facts WHERE batch = ?", [batch.id])
        for batch, part in expired:
            batch.path(part).unlink()
    return len(expired)


def _last_found(path: Path) -> date:
    """A batch's own date may be earlier: the scans of an upgraded home land as one."""
    found: date = pl.scan_parquet(path, glob=False).select(pl.col("found_on").max()).collect().item()
    return found


def _is_idle(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return path.stat().st_mtime < time.time() - GRACE_SECONDS
    return False


def _folders_named_in(path: Path) -> set[str]:
    with suppress(*UNREADABLE):
        return set(read_table(path)["shard"]) if path.suffix == ".parquet" else {path.read_text()}
    return set()
