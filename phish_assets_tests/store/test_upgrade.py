"""A home that release 0.1.0 made, with that release's own code, works with today's."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import polars as pl
import pytest

from phish_assets.clock import today
from phish_assets.engine.choosing import chosen_model
from phish_assets.engine.predicting import snapshot_predictions
from phish_assets.store.home import Home
from phish_assets.store.snapshots import take_snapshot
from phish_assets.store.warehouse import query, reading
from phish_assets_tests.crawl.servers import KEY, LocalExplorer, TinyChain
from phish_assets_tests.helpers import address, phish, phish_rows
from phish_assets_tests.servers import served_model

pytestmark = pytest.mark.slow
RELEASE = "a7f12bc"
HERE = Path(__file__).parent


@pytest.fixture
def old_python(tmp_path):
    """Return a function that runs Python on the release's code, and returns what it printed."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=HERE.parents[1], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("needs the git history")
    (code := tmp_path / "release").mkdir()
    subprocess.run(["tar", "-x", "-C", code], input=archive.stdout, check=True)

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(code), "WATCHED": address(1)}
        return subprocess.run([sys.executable, *arguments], env=environment, stdout=subprocess.PIPE, check=True).stdout

    return run


@pytest.fixture
def chain(monkeypatch):
    """Return the chain behind the configured explorer."""
    with closing(LocalExplorer(TinyChain())) as explorer:
        settings = {"URL": f"{explorer.url}/v2/api", "API_KEY": KEY, "CALLS_PER_SECOND": "2000"}
        for name, value in settings.items():
            monkeypatch.setenv(f"PHISH_EXPLORER_{name}", value)
        for name in ("NORMAL_SAMPLES", "CANDIDATES"):
            monkeypatch.setenv(f"PHISH_{name}_PER_NIGHT", "0")
        yield explorer.chain


def test_an_old_home_opens_whole_and_when_restored_elsewhere_serves_and_runs(home, old_python, chain, monkeypatch):
    for block in range(10, 16):
        chain.pay(block, 1, block)
    old_python(HERE / "make_old_home.py")
    with duckdb.connect(home.warehouse, read_only=True) as connection:
        names = connection.sql("SHOW TABLES").pl()["name"]
        before = {name: connection.sql(f"FROM {name} ORDER BY ALL").pl() for name in {*names} - {"format_version"}}
    for name in ("transactions", "analyst_labels", "watchlist_facts", "checkpoints", "alerts", "scores"):
        assert before[name].height, name
    champion = before["champions"]["version"].item()
    assert champion.startswith("blend-") and champion == (home.champion / "current").read_text()
    assert champion != json.loads(Path("release/phish_assets/models/bundled/model.json").read_text())["version"]

    with reading(home):
        for name, rows in before.items():
            columns = ", ".join(f'"{column}"' for column in rows.columns)
            assert query(home, f"SELECT {columns} FROM {name} ORDER BY ALL").equals(rows), name
    assert len(phish_rows("imports")) == 1
    assert phish_rows("alerts")

    # The commands of docs/operation.md.
    moved = Home(Path("elsewhere").absolute())
    subprocess.run(["tar", "-cf", "backup.tar", "--exclude=./datasets", "-C", home.root, "."], check=True)
    subprocess.run(["tar", "-xf", "backup.tar", f"--one-top-level={moved.root}"], check=True)
    shutil.rmtree(home.root)
    monkeypatch.setenv("PHISH_HOME", str(moved.root))

    scores = pl.DataFrame(phish_rows("score"), infer_schema_length=None).join(before["scores"], on="address")
    assert scores.height == before["scores"].height and set(scores["model"]) == {champion}
    # The command shows the highest of all detectors' scores, and this the champion's own.
    modelled = snapshot_predictions(take_snapshot(moved, today()), chosen_model(moved)).join(
        before["scores"], on="address"
    )
    assert modelled.height == scores.height
    # Not equal: an old model reads today's features, in which dust is no payment and a balance may be unknown.
    assert modelled.select(pl.corr("score", "score_right")).item() > 0.99

    chain.finalized += 100
    chain.pay(20, 1, chain.finalized - 1)
    phish("run", "--model", "behaviour")
    tonight = query(moved, "FROM scores WHERE crawl_date = $day", day=today())
    assert tonight.height == scores.height and set(tonight["model"]) == {champion}
    assert tonight.filter(address=address(1))["transactions"].item() == 7

    account = modelled.filter(pl.col("address") != address(1)).drop_nulls("score").row(0, named=True)
    rows = pl.read_csv("transactions.csv", infer_schema=False).filter(account=account["address"]).to_dicts()
    with served_model(moved) as post:
        (served,) = post(rows).json()["predictions"]
    # A logged model carries the code that made it, so it serves the old score exactly.
    assert (served["model"], served["score"]) == (champion, pytest.approx(account["score_right"]))
    assert not home.root.exists()
