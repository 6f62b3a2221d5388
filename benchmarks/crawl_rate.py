"""How much of the allowed rate a crawl holds against a slow explorer, and whether it ever passes it.

    python -m benchmarks.crawl_rate [--rates 3 5 30] [--latency 0.3] [--seconds 20]

The explorer is the tests' local one, in a process of its own. It times each call as it arrives.
"""

import argparse
import multiprocessing
import sys
import tempfile
from bisect import bisect_left
from multiprocessing.connection import Connection
from pathlib import Path

from phish_assets.clock import today
from phish_assets.crawl import ACTIONS
from phish_assets.crawl.night import crawl
from phish_assets.crawl.watchlist import set_watched
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets_tests.crawl.servers import KEY, LocalExplorer, TinyChain
from phish_assets_tests.helpers import address


def serve(pipe: Connection, accounts: int, rate: int, latency: float) -> None:
    chain = TinyChain()
    for account in range(1, accounts + 1):
        for row in range(2_500 if account % 50 == 1 else 40):  # a few take three pages
            chain.pay(10**6 + row, account, block=row // 10)
    explorer = LocalExplorer(chain, rate)
    explorer.latency = latency
    pipe.send(explorer.url)
    pipe.recv()
    pipe.send((explorer.arrivals, explorer.throttled))


def measure(rate: int, latency: float, seconds: int) -> bool:
    accounts = rate * seconds // len(ACTIONS)
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs, accounts, rate, latency))
    server.daemon = True
    server.start()
    settings = LiveSettings(
        _env_file=None,
        explorer_url=ours.recv(),
        explorer_api_key=KEY,
        explorer_calls_per_second=rate,
        rpc_url=None,
        candidates_per_night=0,
        normal_samples_per_night=0,
    )
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        set_watched(home, today(), [address(account) for account in range(1, accounts + 1)], watched=True)
        report = crawl(home, today(), settings)
    ours.send("done")
    arrivals, throttled = ours.recv()
    share = (len(arrivals) - 1) / (arrivals[-1] - arrivals[0]) / rate
    busiest = max(bisect_left(arrivals, moment + 1) - index for index, moment in enumerate(arrivals))
    print(f"{rate:>7}  {len(arrivals):>5}  {share:>5.1%}  {busiest:>14}  {throttled:>9}")
    return report.problems is None and share >= 0.9 and busiest <= rate


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rates", type=int, nargs="+", default=[3, 5, 30])
    parser.add_argument("--latency", type=float, default=0.3)
    parser.add_argument("--seconds", type=int, default=20)
    arguments = parser.parse_args()
    print("allowed  calls   held  busiest second  throttled")
    held = [measure(rate, arguments.latency, arguments.seconds) for rate in arguments.rates]
    sys.exit(not all(held))
