"""Small builders and a way to call the CLI."""

import json
import os
import subprocess
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path

import polars as pl
from hypothesis import strategies as st

from phish_assets.chain.facts import TRANSACTIONS, conform
from phish_assets.sources.simulation import SimulatedChain
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.warehouse import query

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


def dataset(accounts, rows):
    """Numbered accounts, each with every one of the rows that it took part in."""
    frame, names = transactions(rows), [address(number) for number in accounts]
    parties = pl.concat_list("from_address", pl.coalesce("to_address", "created_address")).list.unique()
    owned = frame.with_columns(account=parties).explode("account").filter(pl.col("account").is_in(names))
    return Dataset.of(conform(pl.DataFrame({"address": names}), ACCOUNTS), owned)


@cache
def simulated_facts(accounts_per_day=5, backlog_days=60):
    return SimulatedChain(first_date=DAY1, accounts_per_day=accounts_per_day, backlog_days=backlog_days).crawl(DAY1)


def simulated_dataset(**size):
    facts = simulated_facts(**size)
    accounts = facts["coverage"].join(facts["labels"], on="address", how="left").sort("address")
    accounts = accounts.with_columns(source=pl.lit("simulated"), collector=pl.lit("simulated"))
    return Dataset.of(conform(accounts, ACCOUNTS), facts["transactions"])


def simulate(home, **size):
    """Make this a simulated home, just big enough to train in."""
    home.root.mkdir(parents=True, exist_ok=True)
    chain = SimulatedChain(**{"first_date": DAY1, "accounts_per_day": 4, "backlog_days": 45} | size)
    home.simulation.write_text(chain.model_dump_json())
    return home


def metadata(outcome, asset):
    """What an asset reported in a run."""
    return {name: entry.value for name, entry in outcome.materializations[asset].metadata.items()}


def all_tables(home):
    names = query(home, "SELECT table_name FROM duckdb_tables() ORDER BY 1").to_series()
    return {name: query(home, f"FROM {name} ORDER BY ALL") for name in names}


def assert_same_tables(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert ours[name].equals(theirs[name]), f"{name} differs:\n{ours[name]}\n{theirs[name]}"


def histories():
    """Random rows among a few accounts, with repeats, ties in time, self-transfers and creations."""
    receivers = st.sampled_from([1, 2, 3, 4, 5, None])
    return st.lists(
        st.builds(tx, st.integers(1, 6), receivers, st.sampled_from([0, 1, 2.5]), st.integers(0, 5)), max_size=25
    )


def mirrored(addresses):
    return "0x" + addresses.str.slice(2).str.reverse()


def disguised(rows):
    """The same behaviour three years apart, under other addresses, in another order."""
    parties = ("account", "from_address", "to_address", "created_address")
    renamed = rows.with_columns(**{name: mirrored(pl.col(name)) for name in parties})
    days = 1096 if rows["block_time"].max().year < 2023 else -1096  # neither into the future, nor before Ethereum
    shifted = renamed.with_columns(pl.col("block_time") + timedelta(days=days, hours=7))
    return shifted.sample(fraction=1, shuffle=True, seed=0)


def accounts_worked_on(home, files_before):
    """Return the accounts of the shards that have gained a file."""
    folders = {path.parent for path in set(home.datasets.glob("shard-*/*")) - files_before}
    return sorted(account for folder in folders for account in pl.read_parquet(folder / "accounts.parquet")["address"])
