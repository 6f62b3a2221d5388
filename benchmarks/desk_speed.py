"""How fast the desk answers over HTTP with a large store: idle, and while the store is held as a night holds it.

python benchmarks/desk_speed.py FOLDER [--times 10] [--alerts 5000] [--home KEPT] [--night]

FOLDER is as for scale.py. Its copies are imported with their labels, except those of the accounts that are to be
reviewed, and a night is run. `--home` keeps the store for the next time, and `--night` also measures beside the start
of another `phish run`.
"""

import argparse
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import numpy as np
import polars as pl
from scale import write_copies
from timing import PHISH

from phish_assets.store.home import Home
from phish_assets.store.warehouse import query, writing

ROUNDS = 30


def build(export: Path, times: int, alerts: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_copies(export, times, Path(scratch))
        labels = pl.read_csv(path := Path(scratch, "first", "labels.csv")).sort("label", descending=True)
        labels.slice(alerts).write_csv(path)  # phishing sorts first
        subprocess.run([PHISH, "import", path.parent], check=True, capture_output=True)
    subprocess.run([PHISH, "run", "--model", "behaviour"], check=True, capture_output=True)


@contextmanager
def running(*command: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def review(desk: httpx.Client, when: str, rounds: int) -> None:
    """Open an alert, label it and look at the queue, with a short pause for reading in between."""
    seconds: dict[str, list[float]] = {"queue": [], "label": [], "account page": []}
    partial = 0
    for alert in desk.get("/api/alerts", params={"limit": rounds, "group": "none"}).json():
        for what, method, url, form in [
            ("account page", "GET", f"/accounts/{alert['address']}", None),
            ("label", "POST", "/labels", {"address": alert["address"], "label": "phishing"}),
            ("queue", "GET", "/?sort=amount&page=3", None),
        ]:
            started = time.perf_counter()
            reply = desk.request(method, url, data=form)
            seconds[what].append(time.perf_counter() - started)
            assert reply.status_code in (200, 303), reply.text
            partial += "data-retry>" in reply.text
        time.sleep(0.5)
    for what, taken in seconds.items():
        median, most = np.quantile(taken, [0.5, 0.95]) * 1000
        remark = f" ({partial} of {len(taken)} from memory only)" if what == "account page" and partial else ""
        print(f"| {what}, {when}{remark} | {median:.0f} | {most:.0f} |", flush=True)


def main(export: Path, times: int, alerts: int, home: Home, with_night: bool) -> None:
    os.environ["PHISH_HOME"] = str(home.root)
    if not home.warehouse.exists():
        build(export, times, alerts)
    print(query(home, "SELECT (SELECT count(*) FROM coverage) AS accounts, count(*) AS alerts FROM alerts").to_dicts())
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    transport = httpx.HTTPTransport(retries=8)
    with (
        running(PHISH, "desk", "--port", port),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, transport=transport, trust_env=False) as desk,
    ):
        desk.get("/")
        print("\n| Milliseconds | Median | 95th percentile |\n|---|---|---|")
        review(desk, "idle", ROUNDS)
        with writing(home):
            review(desk, "store being written", ROUNDS // 3)
        if with_night:
            with running(PHISH, "run") as night:
                time.sleep(10)
                review(desk, "night running", ROUNDS)
                assert night.poll() in (None, 0), "The night failed."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--alerts", type=int, default=5000)
    parser.add_argument("--home", type=Path)
    parser.add_argument("--night", action="store_true")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        root = arguments.home or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        main(arguments.folder, arguments.times, arguments.alerts, Home(root.resolve()), arguments.night)
