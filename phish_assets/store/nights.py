"""How the last night went. The Health page reads it without Dagster."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Literal

from phish_assets.files import atomic_file
from phish_assets.store.home import Home
from phish_assets.store.locks import is_free


@dataclass(frozen=True)
class Night:
    """The newest run that scores the newest crawl date. Its process holds `lock` for as long as it lives."""

    crawl_date: date
    run_id: str
    status: Literal["running", "finished", "failed"]
    started_at: datetime
    ended_at: datetime | None = None
    problem: str | None = None
    lock: str | None = None


def last_night(home: Home) -> Night | None:
    night = _recorded(home)
    if night and night.status == "running" and night.lock:
        with suppress(OSError):  # a read-only home cannot tell
            if not Path(night.lock).exists() or is_free(Path(night.lock)):
                return replace(night, status="failed", problem="The run's process was killed.")
    return night


def record_night(home: Home, night: Night) -> None:
    """Note how a night stands, unless it is a backfill."""
    if (last := _recorded(home)) is None or last.crawl_date <= night.crawl_date:
        with atomic_file(_file(home)) as draft:
            draft.write_text(json.dumps(asdict(night), default=str), encoding="utf-8")


def _recorded(home: Home) -> Night | None:
    from pydantic import TypeAdapter

    with suppress(OSError, ValueError):
        return TypeAdapter(Night).validate_json(_file(home).read_bytes())
    return None


def _file(home: Home) -> Path:
    return home.root / "last_night.json"
