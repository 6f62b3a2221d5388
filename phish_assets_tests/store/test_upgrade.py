"""A home that a release made, with that release's own code, works with today's."""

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

from phish_assets.alerts.queue import answer_query
from phish_assets.clock import today
from phish_assets.engine.choosing import chosen_model
from phish_assets.engine.predicting import snapshot_predictions
from phish_assets.store.home import Home
from phish_assets.store.snapshots import take_snapshot
from phish_assets.store.warehouse import query, reading
from phish_assets_tests.crawl.servers import KEY, LocalExplorer, TinyChain
from phish_assets_tests.detectors.scenes import AFFILIATE, BYSTANDER, DOLLAR, ETHER, THIEF, USDT, VICTIM, Scene, pull
from phish_assets_tests.engine.worlds import lookalike
from phish_assets_tests.helpers import address, phish, phish_rows, simulated_facts
from phish_assets_tests.servers import served_model

pytestmark = pytest.mark.slow
RELEASES = {"0.1.0": "a7f12bc", "0.2.0": "2b6a0b7"}
HERE = Path(__file__).parent


def python_of(release, tmp_path):
    """Return a function that runs Python on the release's code, and returns what it printed."""
    archive = subprocess.run(
        ["git", "archive", RELEASES[release]], cwd=HERE.parents[1], capture_output=True, check=False
    )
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


def as_it_was(home, name, rows):
    columns = ", ".join(f'"{column}"' for column in rows.columns)
    # The view of that name is judged anew, by today's detectors.
    name = "alerts_on((SELECT max(crawl_date) FROM alert_nights))" if name == "alerts" else name
    return answer_query(home, f"SELECT {columns} FROM {name} ORDER BY ALL")


def test_an_old_home_opens_whole_and_when_restored_elsewhere_serves_and_runs(home, tmp_path, chain, monkeypatch):
    for block in range(10, 16):
        chain.pay(block, 1, block)
    python_of("0.1.0", tmp_path)(HERE / "make_old_home.py")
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
            assert as_it_was(home, name, rows).equals(rows), name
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


def test_a_home_of_0_2_0_keeps_its_findings_labels_and_models_also_without_its_warehouse(home, tmp_path):
    old_python = python_of("0.2.0", tmp_path)

    def old_phish(*arguments):
        return old_python("-c", "from phish_assets.cli import main; main()", *arguments)

    facts, scene = simulated_facts(accounts_per_day=4, backlog_days=45), Scene()
    facts["transactions"].write_csv("transactions.csv")
    facts["labels"].select("address", "label").write_csv("labels.csv")
    scene.send(VICTIM, payee := AFFILIATE, wei=ETHER)
    scene.send(planted := lookalike(payee), VICTIM, wei=1)
    scene.send(VICTIM, planted, wei=3 * ETHER)
    scene.send(THIEF, USDT, pull(BYSTANDER, THIEF, 5000 * DOLLAR))
    dump = (
        pl.DataFrame(scene.rows).drop("kind", "gas_used", "failed").with_columns(receipt_status=1, transaction_index=0)
    )
    dump.rename({"block_time": "block_timestamp", "value_wei": "value"}).write_parquet("blocks.parquet")
    old_phish("import", "transactions.csv", "--labels", "labels.csv", "--source", "export")
    kept = json.loads(old_phish("scan", "blocks.parquet", "--keep", "--format", "json"))
    assert {row["address"] for row in kept} == {planted, THIEF}
    for label in ("unsure", "phishing"):
        old_phish("label", address(5), label, "--note", f"seemed {label}")
    old_phish("watch", address(6))
    old_phish("run", "--model", "behaviour")
    history = json.loads(old_phish("label", "--history", "--format", "json"))
    with duckdb.connect(home.warehouse, read_only=True) as connection:
        names = ("transactions", "scores", "alerts", "campaigns", "model_comparison", "lookalike_payments")
        before = {name: connection.sql(f"FROM {name} ORDER BY ALL").pl() for name in names}
        before = {name: rows.drop("pair", "causes", strict=False) for name, rows in before.items()}
        before["findings"] = connection.sql("SELECT * EXCLUDE (evidence) FROM findings ORDER BY ALL").pl()

    for name, rows in before.items():
        assert as_it_was(home, name, rows).equals(rows), name
    assert phish_rows("alerts")
    trained = before["model_comparison"].filter(model="behaviour")["version"].item()
    assert {row["model"] for row in phish_rows("score", "--model", "behaviour")} == {trained}
    for _ in ("upgraded", "rebuilt"):
        rows = {row["address"]: row for row in phish_rows("score", planted, THIEF)}
        assert {one: row["kinds"] for one, row in rows.items()} == {row["address"]: [row["kind"]] for row in kept}
        assert "was paid 3 ETH" in rows[planted]["reasons"]
        assert [{name: row[name] for name in history[0]} for row in phish_rows("label", "--history")] == history
        assert [row["address"] for row in phish_rows("watch")] == [address(6)]
        home.warehouse.unlink()
