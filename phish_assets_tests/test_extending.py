"""The examples of docs/extending.md, added as written to a copy of the source."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from phish_assets.store.landing import land
from phish_assets_tests.helpers import DAY1, address, phish_rows, simulated_facts

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "extending.md").read_text()

USE = """
import datetime, polars as pl
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.standings import Standings
from phish_assets.engine.answers import find
from phish_assets.settings import configured_home
from phish_assets.store.facts import read_facts
from phish_assets.store.landing import land
from phish_assets.store.load import load
from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import APPROVALS

home, day, one, two = configured_home(), datetime.date(2026, 3, 1), *(f"0x{n:040x}" for n in (1, 2))
land(home, "first", day, {"withdrawals": pl.DataFrame({"withdrawal": [1, 2], "to_address": [one, two]})})
land(home, "second", day, {"withdrawals": pl.DataFrame({"withdrawal": [1], "to_address": [one], "value_wei": [5]})})
load(home, day)
assert read_facts(home, day, [one])["withdrawals"]["withdrawal", "value_wei"].rows() == [(1, 5)]
approval = {"hash": "0x1", "block_time": day, "owner": one, "spender": two, "amount": "9"}
approvals = conform(pl.DataFrame(approval), APPROVALS)
found = find(Facts(approvals=approvals), Standings.of(listed=[two])).findings.filter(kind="approval_bait")
print(found["address", "victims"].write_json())
"""


@pytest.fixture
def extended(tmp_path, monkeypatch):
    for folder in ("phish_assets", "sql"):
        shutil.copytree(ROOT / folder, tmp_path / "source" / folder)
    for path, code in re.findall(r"```\w+\n(?:#|--) (\S+)\n(.*?)```", PAGE, re.DOTALL):
        with (tmp_path / "source" / path).open("a") as file:
            file.write(code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "source"))


def test_a_detector_takes_one_file_and_a_kind_of_fact_one_declaration_and_one_migration(extended):
    printed = subprocess.run([sys.executable, "-c", USE], stdout=subprocess.PIPE, check=True).stdout
    assert json.loads(printed) == [{"address": address(2), "victims": [address(1)]}]


@pytest.mark.slow
def test_a_registered_model_runs_alone_and_enters_a_study(extended, home):
    land(home, "export", DAY1, simulated_facts())
    night, study = (phish_rows(*shlex.split(line)) for line in re.findall(r"^phish (.*)$", PAGE, re.MULTILINE))
    assert {row["model"]: row["verdict"] for row in night} == {"champion": "stays", "sender_count": "never eligible"}
    assert [(row["method"], row["auroc"] > 0.5) for row in study] == [("sender_count", True)]
