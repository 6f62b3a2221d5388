"""Stores of other format versions."""

import duckdb
import pytest

from phish_assets.errors import PhishError
from phish_assets.store.load import load
from phish_assets.store.warehouse import migrations, query
from phish_assets_tests.helpers import DAY1, transactions, tx


@pytest.mark.parametrize("version", [4, 11])
def test_a_store_of_a_released_format_opens_whole(home, version):
    rows = transactions([tx(1, 2, 1, 0), tx(2, 3, 0.5, 9)]).with_columns(crawl_date=DAY1)
    home.root.mkdir()
    with duckdb.connect(home.warehouse) as connection:
        for script in list(migrations().values())[:version]:
            connection.execute(script.read_text())
        connection.execute(f"CREATE TABLE format_version AS SELECT {version} AS version")
        connection.register("facts", rows.with_columns(valid_from=DAY1).to_arrow())
        connection.execute("INSERT INTO transaction_versions BY NAME FROM facts")
    assert query(home, "FROM format_version").item() == max(migrations())
    assert query(home, "FROM transactions ORDER BY hash").equals(rows)


def test_a_newer_store_is_refused(home):
    assert query(home, "FROM format_version").item() == max(migrations())
    with duckdb.connect(home.warehouse) as connection:
        connection.execute("UPDATE format_version SET version = 999")
    with pytest.raises(PhishError, match="format version 999, newer than this phish_assets"):
        load(home, DAY1)
