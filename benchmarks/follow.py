"""`phish follow` against a local node whose chain grows by real blocks.

    python -m benchmarks.follow DATA/blocks [--stages 1x40 20x600 0x7200 0.5x20]

Each stage is blocks a second and a number of blocks. At a rate of 0 they all come at once, to be caught up with.
A block's delay runs from its appearance at the node to the event on the look-alike that is planted in it.
"""

import argparse
import json
import os
import statistics
import subprocess
import threading
import time
from multiprocessing import get_context
from pathlib import Path

from benchmarks.replay_node import lookalike_of, replay_node
from benchmarks.timing import PHISH, empty_home

REAL_BLOCKS = 339


def resident_gb(process: int) -> float:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**30


def main(data: Path, stages: list[str]) -> None:
    head, told = get_context("spawn").Value("q", 0), {}
    with empty_home(), replay_node(data, REAL_BLOCKS, head) as (url, _):
        environment = os.environ | {"PHISH_RPC_URL": url}
        follower = subprocess.Popen([PHISH, "follow"], stdout=subprocess.PIPE, env=environment)

        def listen() -> None:
            for line in follower.stdout:
                told.setdefault(json.loads(line)["address"], time.monotonic())

        def wait_for(number: int, memory: list[float]) -> None:
            while lookalike_of(number) not in told:
                if follower.poll() is not None:
                    raise SystemExit("The follower stopped.")
                memory.append(resident_gb(follower.pid))
                time.sleep(0.2)

        threading.Thread(target=listen, daemon=True).start()
        try:
            head.value = 1
            wait_for(1, [])
            print("| Stage | Blocks a second | Median delay, s | 95th percentile | Peak GB in each quarter |")
            print("|---|---|---|---|---|", flush=True)
            for stage in stages:
                rate, count = map(float, stage.split("x"))
                numbers = range(head.value + 1, head.value + 1 + int(count))
                started, appeared, memory = time.monotonic(), {}, []
                for number in numbers:
                    if rate:
                        time.sleep(max(0, started + (number - numbers.start) / rate - time.monotonic()))
                        memory.append(resident_gb(follower.pid))
                    head.value, appeared[number] = number, time.monotonic()
                wait_for(numbers[-1], memory)
                delays = [told[lookalike_of(number)] - appeared[number] for number in numbers]
                speed = count / (told[lookalike_of(numbers[-1])] - started)
                quarters = [max(memory[len(memory) * at // 4 : len(memory) * (at + 1) // 4 + 1]) for at in range(4)]
                late = statistics.quantiles(delays, n=20, method="inclusive")[-1]
                peaks = ", ".join(f"{peak:.2f}" for peak in quarters)
                print(f"| {stage} | {speed:.1f} | {statistics.median(delays):.2f} | {late:.2f} | {peaks} |", flush=True)
        finally:
            follower.terminate()
            follower.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--stages", nargs="+", default=["1x40", "20x600", "0x7200", "0.5x20"])
    arguments = parser.parse_args()
    main(arguments.data, arguments.stages)
