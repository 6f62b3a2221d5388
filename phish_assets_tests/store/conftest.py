import shutil

import pytest

from phish_assets.store import warehouse
from phish_assets.store.home import Home


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("empty"))
    warehouse.query(home, "SELECT 1")
    return home.warehouse


@pytest.fixture
def quick_stores(empty_store, monkeypatch):
    """A new store is a copy of an empty one, which spares it the migrations."""
    monkeypatch.setattr(warehouse, "_create", lambda home, path: shutil.copyfile(empty_store, path))
