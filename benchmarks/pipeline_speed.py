"""Time and peak memory of importing some data into an empty home, of its first night, and of a night without news.

python benchmarks/pipeline_speed.py [PATH...]

Each PATH is one `phish import`. Without any, it times the demo.
"""

import os
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from phish_assets.settings import today


def measure(what: str, *arguments: object) -> None:
    started = time.perf_counter()
    process = subprocess.Popen([Path(sys.executable).with_name("phish"), *map(str, arguments)], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{what} failed.")
    print(f"| {what} | {time.perf_counter() - started:.1f} | {usage.ru_maxrss / 2**20:.1f} |", flush=True)


with tempfile.TemporaryDirectory() as home:
    os.environ["PHISH_HOME"] = home
    yesterday = today() - timedelta(days=1)
    print("| Step | Seconds | Peak GB |\n|---|---|---|")
    for path in map(Path, sys.argv[1:]):
        measure(f"import {path.name}", "import", path, "--date", yesterday)
    if sys.argv[1:]:
        measure("first night", "run", "--date", yesterday)
        measure("a night without news", "run")
    else:
        measure("demo", "demo")
