"""How long scoring takes through each interface, for one account and for a whole export.

python benchmarks/scoring_speed.py DATA

DATA holds crawl-2022, crawl-2022-extras and early-2022.
Run it from a checkout: it starts the model server as the tests do.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

import phish_assets
from phish_assets.store.home import Home

sys.path.append(str(Path(__file__).parents[1]))
from phish_assets_tests.servers import served_model


def report(what: str, actions: list[Callable[[], object]]) -> None:
    seconds = []
    for action in actions:
        started = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - started)
    print(f"| {what} | {statistics.median(seconds):.3f} | {max(seconds):.3f} |", flush=True)


def phish(*arguments: object) -> None:
    subprocess.run([Path(sys.executable).with_name("phish"), *map(str, arguments)], check=True, capture_output=True)


def main(data: Path, folder: Path) -> None:
    export, extras = data / "crawl-2022" / "transactions.parquet", data / "crawl-2022-extras"
    os.environ["PHISH_HOME"] = str(folder / "home")
    rows = pl.read_parquet(export)
    sizes = rows["account"].value_counts().sort("account")
    accounts = sizes.filter(pl.col("count") >= 5).sample(100, seed=0)["account"]
    histories = [rows.filter(account=account) for account in accounts]
    largest = rows.filter(account=sizes.sort("count")["account"][-1])
    histories[0].write_csv(folder / "one.csv")
    print("| Interface and input | Median, s | Slowest, s |\n|---|---|---|")
    report("CLI, one account from a CSV", [partial(phish, "score", "--transactions", folder / "one.csv")] * 5)
    report(f"CLI, all {sizes.height:,} accounts", [partial(phish, "score", "--transactions", export)] * 3)
    both = partial(phish, "score", "--transactions", export, "--transactions", extras)
    report("CLI, the same with their call data and token transfers", [both] * 3)
    phish_assets.score(histories[0])
    report("Python, each of 100 accounts", [partial(phish_assets.score, history) for history in histories])
    early = [pl.read_parquet(data / "early-2022" / f"{name}.parquet") for name in ("transactions", "token_transfers")]
    thieves = early[0]["account"].unique().sort().sample(100, seed=0)
    tables = [[own for frame in early if (own := frame.filter(account=account)).height] for account in thieves]
    report(
        "Python, each of 100 phishing accounts, with calls and tokens", [partial(phish_assets.score, t) for t in tables]
    )
    report(f"Python, the largest ({largest.height:,} rows)", [partial(phish_assets.score, largest)] * 5)
    report(f"Python, all {sizes.height:,} accounts", [partial(phish_assets.score, rows)] * 2)
    phish("run")  # registers the bundled model
    with served_model(Home(folder / "home")) as post:
        requests = [partial(lambda body: post(body).raise_for_status(), history.to_dicts()) for history in histories]
        requests[0]()
        report("Served, each of 100 accounts", requests)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
