import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

from phish_assets_tests.helpers import simulated_facts

ROOT = Path(__file__).parents[1]


def test_a_wheel_built_from_the_sdist_works_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--directory", tmp_path, "--target"]
    subprocess.run([*build, "sdist"], cwd=ROOT, check=True)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        sdist.extractall(tmp_path / "source", filter="data")
    subprocess.run([*build, "wheel"], cwd=next((tmp_path / "source").iterdir()), check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed := tmp_path / "installed")
    assert len(list(installed.rglob("*.html"))) == len(list((ROOT / "phish_assets").rglob("*.html"))) > 0

    def run(*arguments):
        script = f"import phish_assets.cli as cli; assert cli.__file__.startswith('{installed}'); cli.main()"
        environment = os.environ | {"PYTHONPATH": str(installed)}
        return subprocess.check_output([sys.executable, "-c", script, *arguments], env=environment, text=True)

    simulated_facts(accounts_per_day=1)["transactions"].write_csv("rows.csv")
    assert "bundled-" in run("score", "--transactions", "rows.csv")
    assert run("sql", "SELECT count(*) AS held FROM coverage").split() == ["held", "0"]
