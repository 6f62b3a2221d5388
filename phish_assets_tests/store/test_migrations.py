"""Stores of other format versions."""

import duckdb
import pytest

from phish_assets.errors import PhishError
from phish_assets.store.landing import land
from phish_assets.store.load import load
from phish_assets.store.warehouse import migrations, query
from phish_assets_tests.helpers import DAY1, all_tables, assert_same_tables, simulated_facts


def test_a_version_1_store_opens_whole(home, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("phish_assets.store.warehouse.migrations", lambda: {1: migrations()[1]})
        facts = simulated_facts(accounts_per_day=1)
        land(home, "export", DAY1, {name: facts[name] for name in ("transactions", "coverage", "labels")})
        load(home, DAY1)
        before = all_tables(home)
    assert before.pop("format_version").item() == 1 and before["transaction_versions"].height > 100
    after = all_tables(home)
    assert after["format_version"].item() == max(migrations()) and "scores" in after.keys() - before.keys()
    assert_same_tables({name: after[name].select(rows.columns) for name, rows in before.items()}, before)


def test_a_newer_store_is_refused(home):
    assert query(home, "FROM format_version").item() == max(migrations())
    with duckdb.connect(home.warehouse) as connection:
        connection.execute("UPDATE format_version SET version = 999")
    with pytest.raises(PhishError, match="format version 999, newer than this phish_assets"):
        load(home, DAY1)
