import signal
import subprocess
import sys
from datetime import date, datetime

import polars as pl
import pytest

from phish_assets.crawl.watchlist import set_watched
from phish_assets.errors import PhishError
from phish_assets.store.home import Home
from phish_assets.store.landing import land
from phish_assets.store.records import DELIVERIES, FILE, LABELS, Table
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import query, writing
from phish_assets_tests.alerts.nights import give_store
from phish_assets_tests.helpers import DAY1, address

NOON = datetime.fromisoformat("2026-03-01 12:00")


def confirm(home, number):
    LABELS.append(home, pl.DataFrame({"address": [address(number)], "label": "phishing", "stated_at": NOON}))


def test_every_type_comes_back_and_a_later_column_is_null_in_older_rows(home):
    rows = pl.DataFrame(
        {
            "text": ["'; --", None],
            "day": [date.max, None],
            "at": [NOON, None],
            "flag": [True, None],
            "share": [0.1, None],
        }
    ).with_columns(path=pl.Series([[{"hop": 1, "via": "a"}], None]))
    Table("t", rows.drop("path").schema).append(home, rows.head(1))
    table = Table("t", rows.schema)
    table.append(home, rows)
    assert table.read(home, last=2).equals(rows)
    assert table.read(home, "at = ?", NOON)["path"].is_null().to_list() == [True, False]


def test_sql_knows_a_record_at_once_also_one_made_while_the_warehouse_was_held(home):
    give_store(home)
    assert load_standings(home) is load_standings(home)
    with writing(home):
        confirm(home, 1)
        set_watched(home, DAY1, [address(2)], True)
    assert load_standings(home).listed.to_list() == [address(1)]
    for _ in ("behind", "copied"):
        assert query(home, "SELECT address, source FROM labeled_accounts").rows() == [(address(1), "analyst")]
        assert query(home, "SELECT address FROM watchlist").item() == address(2)
        with writing(home):
            pass


@pytest.mark.slow
def test_a_label_outlives_a_killed_process(home):
    code = (
        "import os, sys, pathlib, polars as pl\n"
        "from phish_assets.alerts.labels import state_labels\n"
        "from phish_assets.store.home import Home\n"
        "said = pl.DataFrame({'address': [sys.argv[2]], 'label': 'phishing'})\n"
        "state_labels(Home(pathlib.Path(sys.argv[1])), said, 'ana')\n"
        "os.kill(os.getpid(), 9)"
    )
    assert (
        subprocess.run([sys.executable, "-c", code, home.root, address(1)], check=False).returncode == -signal.SIGKILL
    )
    assert query(home, "SELECT address, author FROM analyst_labels").rows() == [(address(1), "ana")]


@pytest.mark.parametrize("read_only", [False, True])
def test_what_earlier_releases_landed_is_taken_over_once(home, monkeypatch, read_only):
    said = pl.DataFrame({"address": [address(1)], "label": "normal", "note": "first"})
    land(home, "analyst", DAY1, {"labels": said})
    signed = said.with_columns(note=pl.lit("second"), stated_at=NOON)
    land(home, "analyst", DAY1, {"labels": signed, "reviews": signed.with_columns(author=pl.lit("ana"))})
    land(home, "darklist", DAY1, {"labels": said})
    land(home, "webhook", DAY1, {"deliveries": pl.DataFrame({"address": [address(3)], "delivered_at": NOON})})
    monkeypatch.setattr(Home, "is_read_only", read_only)
    for _ in range(2):
        assert sorted(LABELS.read(home)["note", "author"].rows()) == [("first", None), ("second", "ana")]
    assert DELIVERIES.read(home)["address"].to_list() == [address(3)]
    assert (home.root / FILE).exists() != read_only


def test_a_read_only_home_is_read_and_left_as_it_is(home, monkeypatch):
    confirm(home, 1)
    files = set(home.root.iterdir())
    monkeypatch.setattr(Home, "is_read_only", True)
    assert load_standings(home).listed.to_list() == [address(1)]
    with pytest.raises(PhishError, match="read-only"):
        confirm(home, 2)
    assert set(home.root.iterdir()) == files


def test_a_damaged_file_is_named(home):
    home.root.mkdir()
    (home.root / FILE).write_text("not a database, but long enough to be read as one")
    with pytest.raises(PhishError, match=FILE):
        load_standings(home)
