"""Whether what the service knows is recent enough to rely on."""

import time
from contextlib import suppress
from datetime import date, datetime, timedelta

from phish_assets.clock import now
from phish_assets.engine.recall import head_file
from phish_assets.investigation.check.knowledge import Memory
from phish_assets.service.models import Health
from phish_assets.service.settings import ServiceSettings
from phish_assets.store.home import Home


def head_age(home: Home) -> float | None:
    """Return the seconds since the follower last wrote, or None if it never has."""
    with suppress(FileNotFoundError):
        return max(0.0, time.time() - head_file(home).stat().st_mtime)
    return None


def data_age(home: Home) -> float | None:
    """Return the seconds since anything arrived, or None for an empty home. A past date's data is that old."""
    ages = [] if (head := head_age(home)) is None else [head]
    for folder in sorted(home.landing.glob("????-??-??"), reverse=True):
        if arrivals := [manifest.stat().st_mtime for manifest in folder.glob("*/batch.json")]:
            end = datetime.combine(date.fromisoformat(folder.name) + timedelta(days=1), datetime.min.time())
            ages.append(max(0.0, time.time() - max(arrivals), (now() - end).total_seconds()))
            break
    return min(ages, default=None)


def health(memory: Memory, settings: ServiceSettings) -> Health:
    data, head, problems = data_age(memory.home), head_age(memory.home), []
    if data is not None and data > settings.serve_stale_hours * 3600:
        problems.append(f"No data has arrived for {data / 3600:,.0f} hours (PHISH_SERVE_STALE_HOURS).")
    if (most := settings.serve_stale_head_seconds) and (head is None or head > most):
        problems.append(f"The follower has written nothing for {most:g} s (PHISH_SERVE_STALE_HEAD_SECONDS).")
    if memory.problem:
        problems.append(f"The home could not be read again ({memory.problem}). The service's log has the details.")
    return Health(
        status="stale" if problems else "empty" if data is None else "ok",
        problems=problems,
        data_age_seconds=data,
        head_age_seconds=head,
        chain_id=memory.home.chain.id,
        simulated=memory.home.is_simulated,
    )
