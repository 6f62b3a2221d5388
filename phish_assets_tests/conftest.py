import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

from phish_assets.store.home import Home

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(os.environ["PHISH_TEST_DATA"]).resolve() if os.environ.get("PHISH_TEST_DATA") else None
for name in [name for name in os.environ if name.startswith("PHISH_") and not name.startswith("PHISH_TEST_")]:
    del os.environ[name]
os.environ.pop("MLFLOW_TRACKING_URI", None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI provides everything that a test can need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("PHISH_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty PHISH_HOME, and a working directory without the developer's `.env`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PHISH_HOME", str(tmp_path / "home"))
    return Home(tmp_path / "home")


@pytest.fixture(scope="session")
def real_data():
    """The folder with xblock.tar.xz, crawl-2022, crawl-2025 and labels."""
    if SHARED is None:
        pytest.skip("set PHISH_TEST_DATA to the folder of real data")
    return SHARED / "data" if (SHARED / "data").is_dir() else SHARED


@pytest.fixture(scope="session")
def samples(real_data):
    """Recorded API replies and real exports."""
    return real_data.parent / "samples"


@pytest.fixture(scope="session")
def xblock_folder(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("xblock")
    with tarfile.open(real_data / "xblock.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "xblock"
