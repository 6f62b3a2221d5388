"""A full build, and a night with 1% new rows, on copies of an export whose addresses and hashes are renamed.

python benchmarks/scale.py FOLDER [--extras FOLDER] [--times 1 10] [--model NAME] [--unlabelled] [--keep FOLDER]

FOLDER has transactions.parquet, in txlist's columns with `account`, and labels.csv. The 1% are the newest tenth of
the rows of one account in ten.
`--model` trains only that model, and with `--unlabelled` nothing trains. `--keep` leaves a copy of each size's store
in a folder. The extras are Parquet files of the same accounts' calls and token transfers.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import polars as pl
from timing import PHISH, empty_home, heading, measure, print_steps, step_seconds

from phish_assets.clock import today
from phish_assets.store.facts import read_facts
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query


def renamed(rows: pl.LazyFrame, copy: int) -> pl.LazyFrame:
    """The copy's number replaces two digits in the middle, which leaves real addresses and hashes distinct."""
    names = pl.selectors.by_name("account", "hash", "from", "to", "contractAddress", "address", require_all=False)
    return rows.with_columns(names.str.replace(r"^(.{22})..", f"${{1}}{copy:02x}"))


def write_copies(export: Path, times: int, folder: Path) -> None:
    rows = pl.read_parquet(export / "transactions.parquet").sort("account", "timeStamp")
    is_late = (pl.col("account").hash() % 10 == 0) & (pl.int_range(pl.len()) >= 0.9 * pl.len()).over("account")
    for name, part in (("first", rows.remove(is_late)), ("later", rows.filter(is_late))):
        copies = pl.concat(renamed(part.lazy(), copy) for copy in range(times))
        copies.sink_parquet(folder / name / "transactions.parquet", mkdir=True)
        print(f"{name}: {part.height * times:,} rows of {part['account'].n_unique() * times:,} accounts")
    labels = pl.scan_csv(export / "labels.csv")
    pl.concat(renamed(labels, copy) for copy in range(times)).sink_csv(folder / "first" / "labels.csv")


def write_extras(extras: Path, times: int, folder: Path) -> None:
    for path in extras.glob("*.parquet"):
        pl.concat(renamed(pl.scan_parquet(path), copy) for copy in range(times)).sink_parquet(folder / path.name)


def one_account_seconds(home: Home) -> float:
    """Return the median time to read all of one account's facts, opening the store included."""
    seconds = []
    for address in query(home, "SELECT address FROM coverage ORDER BY hash(address) LIMIT 15")["address"]:
        started = time.perf_counter()
        read_facts(home, today(), [address])
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def start_up_seconds(export: Path, models: list[str]) -> float:
    """Return the time of a night with its import in a home of one account: what it takes whatever the data."""
    with tempfile.TemporaryDirectory() as scratch, empty_home():
        rows = pl.read_parquet(export / "transactions.parquet", n_rows=2)
        heading("One account")
        for number, day in enumerate([today() - timedelta(days=1), today()]):
            rows[number].write_parquet(file := Path(scratch, f"{number}.parquet"))
            seconds = measure("import", PHISH, "import", file, "--date", day)
            seconds += measure("night", PHISH, "run", "--date", day, *models)
    return seconds


def main(options: argparse.Namespace, times: int, folder: Path, home: Path, start_up: float) -> dict[str, float]:
    """Print the times at one size, and return those of the full build."""
    export, models = options.folder, options.models
    write_copies(export, times, folder)
    if options.unlabelled:
        (folder / "first" / "labels.csv").unlink()
    if options.extras:
        write_extras(options.extras, times, folder / "first")
    yesterday = today() - timedelta(days=1)
    heading(f"{times} x {export.name}")
    full = {"import": measure("import", PHISH, "import", folder / "first", "--date", yesterday)}
    full["first night"] = measure("first night", PHISH, "run", "--date", yesterday, *models)
    steps = {"first night": step_seconds(home)}
    night = measure("import 1% more", PHISH, "import", folder / "later")
    night += measure("second night", PHISH, "run", *models)
    steps["second night"] = step_seconds(home)
    scoring = measure("score --transactions", PHISH, "score", "--transactions", folder / "first", "--format", "csv")
    print(f"| one account's facts | {one_account_seconds(Home(home)):.2f} | |")
    print_steps(steps)
    first = sum(full.values())
    print(f"\nThe second night, with its import, takes {night / first:.1%} of the first.")
    print(f"Beyond the {start_up:.1f} s of start-up in each, it takes {(night - start_up) / (first - start_up):.1%}.")
    for path in sorted(home.iterdir()):
        size = sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
        print(f"{path.name}: {size / 2**20:,.0f} MB")
    return full | {"score --transactions": scoring} | steps["first night"]


def print_ratios(small: dict[str, float], large: dict[str, float]) -> None:
    print("\n| Step | Smallest, s | Largest, s | Ratio |\n|---|---|---|---|")
    for step in sorted(large, key=lambda step: -large[step] / small[step]):
        if large[step] >= 2:
            print(f"| {step} | {small[step]:.1f} | {large[step]:.1f} | {large[step] / small[step]:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--extras", type=Path)
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--model")
    parser.add_argument("--unlabelled", action="store_true")
    parser.add_argument("--keep", type=Path)
    arguments, results = parser.parse_args(), []
    arguments.models = ["--model", arguments.model] if arguments.model else []
    fixed = start_up_seconds(arguments.folder, arguments.models)
    for times in sorted(arguments.times):
        with tempfile.TemporaryDirectory() as scratch, empty_home() as home:
            results.append(main(arguments, times, Path(scratch), home, fixed))
            if arguments.keep:
                shutil.copytree(home, arguments.keep / str(times))
    print_ratios(results[0], results[-1])
