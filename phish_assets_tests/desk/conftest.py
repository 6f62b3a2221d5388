import pytest
from fastapi.testclient import TestClient

from phish_assets.alerts.settings import ReviewSettings
from phish_assets.desk.app import create_app
from phish_assets.sources.live.settings import LiveSettings
from phish_assets_tests.alerts.conftest import browser, first_night, night_of_theft, reviewed, robbed  # noqa: F401
from phish_assets_tests.alerts.nights import give_store


@pytest.fixture
def open_desk(home):
    """Opens the desk in this process."""

    def open_it(**settings):
        give_store(home)
        tools = {"Dagster": "http://127.0.0.1:3000", "MLflow": "http://127.0.0.1:5000"}
        app = create_app(home, ReviewSettings(analyst="ana", **settings), LiveSettings(), tools)
        return TestClient(app, base_url="http://127.0.0.1:8000")

    return open_it
