import shutil

import pytest

from phish_assets.store.home import Home
from phish_assets_tests.alerts.nights import SCAMS, USER, copy_home, land_histories, run_night, scam, user
from phish_assets_tests.alerts.theft import land_theft
from phish_assets_tests.helpers import DAY1

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def first_night(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("first-night"))
    land_histories(home, DAY1, {account: scam(account) for account in SCAMS} | {USER: user(USER)})
    run_night(home, DAY1)
    return home


@pytest.fixture
def reviewed(first_night, home):
    """A home after one night, with three scams and one ordinary user."""
    copy_home(first_night, home)
    return home


@pytest.fixture
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="session")
def night_of_theft(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("theft"))
    land_histories(home, DAY1, {1: scam(1)})
    land_theft(home, DAY1)
    run_night(home, DAY1)
    return home


@pytest.fixture
def robbed(night_of_theft, home):
    """A home after one night, with one scam and the story of `theft.py`."""
    copy_home(night_of_theft, home)
    return home
