"""Small builders and a way to call the CLI."""

import json
import os
import subprocess
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl

from phish_assets.sources.facts import TRANSACTIONS, conform

PHISH = str(Path(sys.executable).with_name("phish"))
DAY1, DAY2, DAY3 = date(2026, 3, 1), date(2026, 3, 2), date(2026, 3, 3)
EPOCH = datetime(2020, 1, 1)  # noqa: DTZ001 (the store's times are naive UTC)


def address(number):
    return f"0x{number:040x}"


def tx(sender, receiver, eth, second, **fields):
    """A transfer between two numbered accounts, `second` seconds after EPOCH."""
    return {
        "block_time": EPOCH + timedelta(seconds=second),
        "from_address": address(sender),
        "to_address": None if receiver is None else address(receiver),
        "value_wei": int(Decimal(str(eth)) * 10**18),
        "value_exact": True,
        "kind": "create" if receiver is None else "transfer",
        "failed": False,
    } | fields


def transactions(rows):
    """A frame of `tx` rows. Those that do not mention a hash get a distinct one."""
    rows = [{"hash": f"0x{number:064x}"} | row for number, row in enumerate(rows, 1)]
    return conform(pl.DataFrame(rows, schema=TRANSACTIONS), TRANSACTIONS)


def phish(*arguments, succeeds=True, **environment):
    """Run the real command in a process of its own."""
    done = subprocess.run([PHISH, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment)
    assert (done.returncode == 0) == succeeds, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def phish_rows(*arguments, **environment):
    return json.loads(phish(*arguments, "--format", "json", **environment).stdout)
