"""Many readers, one writer, other programs, and homes that cannot be written."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import polars as pl
import pytest

from phish_assets.errors import PhishError
from phish_assets.store import warehouse
from phish_assets.store.landing import land
from phish_assets.store.load import load
from phish_assets.store.locks import StoreBusy
from phish_assets.store.recording import catch_up, record
from phish_assets.store.warehouse import query, reading, writing
from phish_assets_tests.helpers import DAY1, address, phish_rows, simulated_facts

NOTEBOOK = "import duckdb, sys; kept = duckdb.connect(sys.argv[1], read_only={}); print(flush=True); input()"


def label(number):
    return {"labels": pl.DataFrame({"address": [address(number)], "label": "phishing"})}


@pytest.mark.parametrize("read_only", [True, False])
def test_a_notebook_with_the_store_open_is_waited_for_then_named(home, read_only):
    record(home, "list", DAY1, label(1))
    land(home, "list", DAY1, label(2))
    command = [sys.executable, "-c", NOTEBOOK.format(read_only), home.warehouse]
    with (
        ThreadPoolExecutor(1) as thread,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as notebook,
    ):
        notebook.stdout.readline()
        night = thread.submit(load, home, DAY1)
        with pytest.raises(StoreBusy, match=f"another program to close the store.*PID {notebook.pid}"):
            record(replace(home, lock_timeout_seconds=1), "list", DAY1, label(2))
        assert not night.done()
        if read_only:  # a writer that waits keeps no reader out
            assert query(home, "FROM labeled_accounts").height == 1
        notebook.communicate(b"\n")
        night.result()
    assert query(home, "FROM labeled_accounts").height == 2


def test_readers_share_the_store_and_let_a_writer_in(home):
    record(home, "list", DAY1, label(1))
    together = threading.Barrier(3, timeout=60)

    def read_until_written():
        with reading(home):
            together.wait()
        while query(home, "FROM labeled_accounts").height < 2:
            pass

    with ThreadPoolExecutor(2) as threads:
        readers = [threads.submit(read_until_written) for _ in range(2)]
        together.wait()
        record(home, "list", DAY1, label(2))
    assert [reader.result() for reader in readers] == [None, None]


def test_nested_reads_use_one_connection_and_wait_for_a_writer(home):
    with reading(home) as outer, reading(home) as inner:
        assert inner is outer
    with writing(home), pytest.raises(StoreBusy, match="warehouse lock"):
        query(replace(home, lock_timeout_seconds=0), "SELECT 1")


def test_recording_looks_at_no_other_batch_and_loads_once(home):
    land(home, "list", DAY1, label(1))
    for _ in range(2):
        record(home, "analyst", DAY1, label(2))
    assert query(home, "SELECT address FROM labels_facts").item() == address(2)
    catch_up(home, DAY1)
    assert query(home, "FROM labels_facts").height == 2


@contextmanager
def read_only(folder):
    """Permissions do not bind root, who mounts the folder read-only."""
    if os.getuid():
        begin, end = ["chmod", "-R", "a-w", folder], ["chmod", "-R", "u+w", folder]
    else:
        begin, end = ["mount", "--bind", "-o", "ro", folder, folder], ["umount", "--lazy", folder]
    if subprocess.run(begin, check=False).returncode:
        pytest.skip("needs the right to mount a folder")
    try:
        yield
    finally:
        subprocess.run(end, check=True)


@pytest.mark.parametrize("newest_migration", [pytest.param(4, marks=pytest.mark.slow), 999])
def test_a_read_only_home_can_be_read_whatever_its_format(home, monkeypatch, newest_migration):
    facts = {name: simulated_facts(accounts_per_day=1, backlog_days=5)[name] for name in ("transactions", "coverage")}
    scripts = {number: path for number, path in warehouse.migrations().items() if number <= newest_migration}
    with monkeypatch.context() as older:
        older.setattr(warehouse, "migrations", lambda: scripts)
        older.setattr(warehouse, "_newer_records", lambda home, connection: {})  # an old format has no copy of them
        land(home, "export", DAY1, facts)
        load(home, DAY1)
    with read_only(home.root):
        assert query(home, "FROM coverage").height == len(phish_rows("score")) == facts["coverage"].height
        with pytest.raises(PhishError, match="is read-only"):
            record(home, "analyst", DAY1, label(1))
