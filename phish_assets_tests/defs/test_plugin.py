"""`examples/plugin`, installed with pip, beside a plugin that cannot be loaded and one that raises."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from phish_assets.store.warehouse import query
from phish_assets_tests.alerts.nights import land_histories, scam
from phish_assets_tests.helpers import DAY1, address, phish, phish_rows, tx

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
FAULTY = """
from phish_assets.detectors.detector import Detector, Sign
DETECTOR = Detector("faulty", [Sign("faulty_sign", "", 0.5)], judge=print, observe=lambda unit: 1 / 0)
"""


@pytest.mark.slow
def test_a_plugin_reaches_every_output_and_a_broken_one_costs_only_its_check(home, tmp_path, monkeypatch):
    offline = ["--no-index", "--no-build-isolation", "--no-deps", "--disable-pip-version-check", "--no-cache-dir"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", "site", EXAMPLE], check=True)
    (about := tmp_path / "site" / "faulty-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[phish_assets.detectors]\nfaulty = faulty:DETECTOR\ngone = gone:DETECTOR\n"
    )
    (about.parent / "faulty.py").write_text(FAULTY)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(about.parent), os.environ.get("PYTHONPATH", "")]))
    land_histories(home, DAY1, {1: scam(1), 2: [tx(8, 2, 1001, 0)], 3: [tx(9, 3, 1000, 0)]})

    said = phish("run", "--from", DAY1, "--to", DAY1, "--model", "behaviour").stderr
    assert "faulty failed: ZeroDivisionError" in said and "gone failed: ModuleNotFoundError" in said
    expected = {address(1): ["payment_scam"], address(2): ["large_gift"]}
    assert {row["address"]: row["kinds"] for row in phish_rows("score") if row["kinds"]} == expected
    assert {row["address"]: row["kinds"] for row in phish_rows("alerts")} == expected
    assert phish("blocklist", "--source", "findings", "--kind", "large_gift").stdout.split() == [address(2)]
    assert query(home, "SELECT flagged FROM detector_scorecard WHERE kind = 'large_gift'")["flagged"].to_list() == [
        1,
        1,
    ]
    (shadowed,) = phish_rows("score", address(2), PHISH_DETECTORS='{"large_gift": "shadow"}')
    assert shadowed["kinds"] == []
