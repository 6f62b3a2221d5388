"""`phish scan --blocks` beside ethereum-etl, both reading the same blocks and receipts from a local node.

    python -m benchmarks.node_scan DATA/blocks --etl VENV/bin/python [--blocks 678] [--tune]

ethereum-etl needs an environment of its own: `pip install ethereum-etl 'setuptools<80'`, and then
`pip install parsimonious==0.10.0`, since the version that it pins does not run on Python 3.11. It exports blocks,
transactions, receipts, logs and token transfers. To spare it three start-ups, its four commands run in one process,
and the range is split over one such process per core. `--tune` tries its other settings too.
"""

import argparse
import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.replay_node import replay_node
from benchmarks.timing import PHISH

TARGET = 3
BEST = (os.cpu_count() or 1, 100, 1)  # ethereum-etl's processes, batch size and threads
_EXPORT = """
import sys
from ethereumetl.cli import cli
url, first, last, batch, threads = sys.argv[1:]
node = f"-p {url} -b {batch} -w {threads}"
for command in [
    f"export_blocks_and_transactions -s {first} -e {last} {node} --blocks-output b.csv --transactions-output t.csv",
    "extract_csv_column -i t.csv -c hash -o hashes.txt",
    f"export_receipts_and_logs -t hashes.txt {node} --receipts-output r.csv --logs-output l.csv",
    f"extract_token_transfers -l l.csv -w {threads} -o transfers.csv",
]:
    cli.main(command.split(), standalone_mode=False)
"""


def measure(what: str, commands: Sequence[Sequence[object]], **environment: str) -> float:
    """Run the commands at once, each in an empty folder, and print their wall and CPU time."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as messages:
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        processes = [
            subprocess.Popen(
                [*map(str, command)],
                cwd=tempfile.mkdtemp(dir=folder),
                env=os.environ | {"PHISH_HOME": f"{folder}/home"} | environment,
                stdout=subprocess.DEVNULL,
                stderr=messages,
            )
            for command in commands
        ]
        codes = [process.wait() for process in processes]
        seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        if any(codes):
            messages.seek(0)
            sys.exit(f"{what} failed: {messages.read()[-2_000:].decode()}")
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"| {what} | {seconds:.1f} | {cpu:.1f} |", flush=True)
    return seconds


def export(python: Path, url: str, blocks: int, processes: int, batch: int, threads: int) -> float:
    ends = [blocks * part // processes for part in range(processes + 1)]
    commands = [
        [python, "-c", _EXPORT, url, after + 1, last, batch, threads] for after, last in itertools.pairwise(ends)
    ]
    return measure(f"ethereum-etl: {processes} processes, batches of {batch}, {threads} threads", commands)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--etl", type=Path, required=True)
    parser.add_argument("--blocks", type=int, default=678)
    parser.add_argument("--tune", action="store_true")
    arguments = parser.parse_args()
    settings = [BEST, *itertools.product([BEST[0]], [20, 500], [1, 5]), (1, 100, 5)] if arguments.tune else [BEST]
    with replay_node(arguments.data, arguments.blocks) as (url, size):
        print(", ".join(f"{count:,} {name}" for name, count in size.items()))
        print("\n| Program | Seconds | CPU seconds |\n|---|---|---|")
        ours = measure("phish scan --blocks", [[PHISH, "scan", "--blocks", f"1:{arguments.blocks}"]], PHISH_RPC_URL=url)
        theirs = min(export(arguments.etl.absolute(), url, arguments.blocks, *tried) for tried in settings)
    print(f"\n{theirs / ours:.1f} times as fast; the target is {TARGET}.")
    sys.exit(theirs / ours < TARGET)
