"""Times `phish` commands, and the Dagster steps that they ran."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PHISH = Path(sys.executable).with_name("phish")
# A child's peak memory begins at its parent's size, so a small process starts each command.
_PEAK = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print("", status, usage.ru_maxrss)
"""


@contextmanager
def empty_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PHISH_HOME"] = folder
        yield Path(folder)


def heading(title: str) -> None:
    print(f"\n| {title} | Seconds | Peak GB |\n|---|---|---|", flush=True)


def measure(what: str, *command: object) -> float:
    """Print the time and peak memory of a whole process."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-S", "-c", _PEAK, *map(str, command)], capture_output=True, text=True)
    seconds = time.perf_counter() - started
    status, kilobytes = map(int, done.stdout.split()[-2:])
    if status:
        sys.exit(f"{what} failed: {done.stderr}")
    print(f"| {what} | {seconds:.2f} | {kilobytes / 2**20:.2f} |", flush=True)
    return seconds


def step_seconds(home: Path) -> dict[str, float]:
    """Of the Dagster runs of the newest date, by asset."""
    import dagster as dg

    with dg.DagsterInstance.from_config(str(home / "dagster")) as instance:
        night = {"dagster/partition": instance.get_runs(limit=1)[0].tags["dagster/partition"]}
        runs, seconds = instance.get_run_ids(dg.RunsFilter(tags=night)), Counter()
        for step in (step for run in runs for step in instance.get_run_step_stats(run)):
            seconds[step.step_key] += step.end_time - step.start_time
    return seconds


def print_steps(runs: dict[str, dict[str, float]]) -> None:
    print(f"\n| Dagster asset, seconds | {' | '.join(runs)} |\n|---|{'---|' * len(runs)}")
    for asset in next(iter(runs.values())):
        if max(steps[asset] for steps in runs.values()) >= 0.5:
            print(f"| {asset} | {' | '.join(f'{steps[asset]:.1f}' for steps in runs.values())} |", flush=True)
