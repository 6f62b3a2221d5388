"""Checks that real data gets exactly the same answers by every route, alone and in a batch.

python benchmarks/one_answer.py DATA

It imports the real sets and the lists, keeps a scan of the blocks, and runs a night without training.
"""

import json
import os
import random
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
from fastapi.testclient import TestClient
from timing import PHISH, empty_home, heading, measure

import phish_assets
from phish_assets.alerts.queue import Queue
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.cli.materialize import materialize
from phish_assets.clock import today
from phish_assets.desk.app import create_app
from phish_assets.engine.answers import assess_facts, assess_store
from phish_assets.engine.choosing import chosen_model
from phish_assets.investigation.decisions import decide
from phish_assets.settings import configured_home
from phish_assets.sources.files import read_paths
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.warehouse import query

COLUMNS = ["address", "score", "verdict", "kinds", "decision", "decision_reason", "reasons"]
SETS = ["xblock.tar.xz", "crawl-2022", "crawl-2022-extras", "crawl-2025", "early-2022"]


def compare(route: str, theirs: pl.DataFrame, expected: pl.DataFrame, key: tuple[str, ...] = ("address",)) -> int:
    """Print how many rows differ from the store's, in the columns that both have."""
    columns = [name for name in expected.columns if name in theirs.columns]
    theirs = theirs.select(columns).cast(expected.select(columns).schema)
    both = theirs.join(expected, on=key, how="left")
    differing = both.filter(
        pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_right")) for name in columns if name not in key)
    )
    print(f"| {route} | {theirs.height:,} | {differing.height:,} |", flush=True)
    if differing.height:
        print(differing.head(2).to_dicts(), file=sys.stderr)
    return differing.height


def main(data: Path, root: Path) -> int:
    heading("Setting up")
    measure("the lists", PHISH, "import", data / "labels", "--skip-bad")
    measure("the blocks", PHISH, "scan", data / "blocks", "--keep")
    for name in SETS:
        for labels in (data / name).glob("labels.csv"):
            measure(f"the labels of {name}", PHISH, "import", labels)
    files = [path for name in SETS for path in sorted((data / name).glob("*.parquet")) or [data / name]]
    reading, home = read_paths(files), configured_home()
    reading.labels.write_csv(root / "labels.csv")
    measure("the labels of xblock", PHISH, "import", root / "labels.csv", "--source", "sets")
    without_facts = replace(home, root=Path(shutil.copytree(root, root.with_name(f"{root.name}-lists"))))
    measure("the sets", PHISH, "import", *files, "--source", "sets")
    materialize(home, today(), models=[], quiet=True)

    model = chosen_model(home)
    store = decide(assess_store(home, today(), None, model), home)
    scores, findings = store.scores.select(COLUMNS), store.findings.drop("evidence")
    flagged = scores.filter(verdict="phishing")["address"].to_list()
    some = random.Random(0).sample(flagged, 30) + random.Random(0).sample(scores["address"].to_list(), 10)
    print("\n| Route | Rows | Differing |\n|---|---|---|")
    wrong = compare("the night's scores", query(home, "FROM scores"), scores)
    wrong += compare("the night's findings", query(home, "FROM findings"), findings, ("address", "kind"))
    wrong += compare("the queue's cards", Queue.of(home).alerts.join(scores, "address", "semi"), scores)
    printed = subprocess.run([PHISH, "score", *some, "--format", "json"], capture_output=True, check=True).stdout
    wrong += compare("the command, in a batch", pl.DataFrame(json.loads(printed), infer_schema_length=None), scores)
    with TestClient(create_app(home, ReviewSettings(), LiveSettings(), {}), base_url="http://127.0.0.1:8000") as desk:
        alone = [desk.get(f"/api/accounts/{address}").json() for address in some]
    wrong += compare("the desk, each alone", pl.DataFrame(alone, infer_schema_length=None), scores)
    without_facts = replace(without_facts, unit_rows=170_000)
    from_files = decide(assess_facts(without_facts, reading.facts, None, model), without_facts)
    wrong += compare("files, in other chunks", from_files.scores, scores)
    wrong += compare("their findings", from_files.findings, store.findings, ("address", "kind"))
    os.environ["PHISH_HOME"] = str(without_facts.root)
    frames = [pl.read_parquet(path) for path in files if path.parent.name == "early-2022"]
    whole = phish_assets.score(frames)
    one_by_one = [phish_assets.score(frames, address) for address in whole["address"].sample(4, seed=0)]
    wrong += compare("Python, alone against a batch", pl.concat(one_by_one), whole.select(COLUMNS))
    shutil.rmtree(without_facts.root)
    return wrong


if __name__ == "__main__":
    with empty_home() as folder:
        sys.exit(bool(main(Path(sys.argv[1]), folder)))
