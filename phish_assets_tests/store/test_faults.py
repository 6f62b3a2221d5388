"""Whatever dies, the next run finishes the job.

PHISH_TEST_KILLS sets how many moments are tried, and has each night train every model in place of one.
"""

import os
import random
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import pytest

from phish_assets.cli.materialize import dagster_instance
from phish_assets.models.registry import RECIPES
from phish_assets.store.home import Home
from phish_assets.store.locks import is_free
from phish_assets.training.tracking import Tracker
from phish_assets_tests.helpers import DAY1, PHISH, all_tables, assert_same_tables, phish, phish_rows, simulated_facts

pytestmark = pytest.mark.slow
KILLS = int(os.environ.get("PHISH_TEST_KILLS", 2))
MODELS = list(RECIPES) if "PHISH_TEST_KILLS" in os.environ else ["behaviour"]


@dataclass
class Undisturbed:
    home: Home
    commands: list
    seconds: list
    tables: dict

    def assert_like(self, home):
        assert_same_tables(all_tables(home), self.tables)
        assert all(map(is_free, home.root.rglob("*.lock")))
        with dagster_instance(home) as instance:
            assert not [run for run in instance.get_runs() if run.status.value == "STARTED"]
        tracker = Tracker(home)
        assert not tracker.client.search_runs([tracker.experiment_id], "attributes.status = 'RUNNING'")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder, facts = tmp_path_factory.mktemp("export"), simulated_facts(accounts_per_day=4, backlog_days=45)
    facts["transactions"].write_csv(folder / "transactions.csv")
    facts["labels"].select("address", "label").write_csv(folder / "labels.csv")
    home, seconds = Home(tmp_path_factory.mktemp("undisturbed")), []
    commands = [["import", str(folder), "--date", str(DAY1)], ["run", "--date", str(DAY1)]]
    commands[1] += [f"--model={name}" for name in MODELS]
    for command in commands:
        started = time.monotonic()
        phish(*command, PHISH_HOME=str(home.root))
        seconds.append(time.monotonic() - started)
    tables = all_tables(home)
    assert set(tables["model_comparison"]["model"]) - {"champion"} == set(MODELS)
    return Undisturbed(home, commands, seconds, tables)


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_kill_during_the_import_and_another_during_the_run(undisturbed, home, seed):
    moments = random.Random(seed)
    for command, seconds in zip(undisturbed.commands, undisturbed.seconds, strict=True):
        with subprocess.Popen([PHISH, *command], start_new_session=True, stderr=subprocess.DEVNULL) as process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(moments.uniform(0.1, 0.95) * seconds)
            process.send_signal(signal.SIGKILL)
        phish("sql", "SELECT count(*) FROM transactions")
        phish(*command)
    undisturbed.assert_like(home)


def test_two_imports_then_two_runs_at_once_while_an_analyst_works(undisturbed, home):
    importing, running = undisturbed.commands
    account = undisturbed.tables["scores"].drop_nulls("score").row(0, named=True)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda _: phish(*importing), range(2)))
        nights = [threads.submit(phish, *running) for _ in range(2)]
        for _ in range(3):
            assert phish_rows("sql", "FROM coverage")
            assert phish_rows("score", account["address"])[0]["score"] == account["score"]
        assert not all(night.done() for night in nights)
        assert all(night.result() for night in nights)
    undisturbed.assert_like(home)


def test_a_full_disk_is_named_and_loses_nothing(undisturbed, home):
    home.root.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", home.root], check=False).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        for command, room in zip(undisturbed.commands, (2**18, 2**22), strict=True):
            with (filler := home.root / "filler").open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(home.root).free - room)
            assert "disk is full" in phish(*command, succeeds=False).stderr
            filler.unlink()
            phish(*command)
        undisturbed.assert_like(home)
    finally:
        subprocess.run(["umount", "--lazy", home.root], check=True)


def test_a_backup_restores_the_whole_home_to_another_path(undisturbed, home, tmp_path):
    """The two commands of docs/operation.md."""
    root, archive = undisturbed.home.root, tmp_path / "phish-backup.tar"
    subprocess.run(["tar", "-cf", archive, "--exclude=./datasets", "-C", root, "."], check=True)
    shutil.rmtree(root)
    subprocess.run(["tar", "-xf", archive, f"--one-top-level={home.root}"], check=True)
    undisturbed.assert_like(home)
    phish(*undisturbed.commands[1])
    undisturbed.assert_like(home)
    assert len(Tracker(home).find("behaviour")) == 1 and not root.exists()
