"""Time and peak memory of each command, and the time of each asset, in a home with the given imports.

python benchmarks/commands.py [PATH...]

Each PATH is one `phish import`. Without any, it times the demo and what starts up. With both papers' sets among
them, it also times the forward test and the studies.
"""

import subprocess
import sys
from datetime import timedelta
from pathlib import Path

from timing import PHISH, empty_home, heading, measure, print_steps, step_seconds

from phish_assets.clock import today


def main(paths: list[Path], home: Path) -> None:
    yesterday = today() - timedelta(days=1)
    heading(", ".join(path.name for path in paths))
    for path in paths:
        measure(f"import {path.name}", PHISH, "import", path, "--date", yesterday)
    measure("run, the first night", PHISH, "run", "--date", yesterday)
    steps = {"first night": step_seconds(home)}
    measure("run, a night without news", PHISH, "run")
    steps["without news"] = step_seconds(home)
    top = [PHISH, "sql", "SELECT address FROM alerts ORDER BY score DESC LIMIT 1"]
    address = subprocess.check_output(top, text=True).split()[-1]
    for command in ("score", "score ADDRESS", "alerts", "explain ADDRESS", "label ADDRESS normal", "watch ADDRESS"):
        measure(command, PHISH, *command.replace("ADDRESS", address).split())
    measure("sql", PHISH, "sql", "SELECT count(*) FROM transactions")
    if {"xblock", "crawl-2022"} <= {path.name.split(".")[0] for path in paths}:
        for command in ("evaluate", "study atgraph --source xblock", "study t2a2vec --source crawl-2022"):
            measure(command, PHISH, *command.split())
    print_steps(steps)
    print(flush=True)
    subprocess.run([PHISH, "sql", "FROM model_comparison WHERE crawl_date = current_date"], check=True)


with empty_home() as folder:
    if sys.argv[1:]:
        main([*map(Path, sys.argv[1:])], folder)
    else:
        heading("No data")
        measure("--help", PHISH, "--help")
        measure(
            "loading the Dagster definitions", sys.executable, "-c", "import phish_assets.definitions as d; d.defs()"
        )
        measure("demo", PHISH, "demo")
