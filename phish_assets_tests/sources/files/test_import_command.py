"""`phish import`, `imports` and `withdraw`."""

import json
from itertools import permutations

import pytest
from typer.testing import CliRunner

from phish_assets.cli import app
from phish_assets.errors import PhishError
from phish_assets.store.home import Home
from phish_assets.store.landing import landed
from phish_assets.store.warehouse import query
from phish_assets_tests.helpers import DAY1, DAY2, phish
from phish_assets_tests.sources.files import events
from phish_assets_tests.sources.files.exports import (
    COLUMNS,
    HISTORY,
    OWNER,
    PAYER,
    as_csv,
    etherscan,
    etl,
    export,
    saved,
    txlist,
)


def run(*arguments):
    """Run a command in this process."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def summary(*arguments):
    rows = json.loads(run("import", *arguments, "--format", "json").stdout)
    return {row.pop("what"): tuple(row.values()) for row in rows}


def tables(home):
    names = ("transaction_versions", "coverage", "labeled_accounts", "known_accounts")
    return [query(home, f"FROM {name} ORDER BY ALL").rows() for name in names]


def test_an_import_says_what_it_added_and_can_be_withdrawn(home):
    saved(export(etherscan, HISTORY[:3]), f"monday/phishing/{OWNER}.csv")
    first = summary("monday", "--date", DAY1)
    assert first == {
        "transactions": (3, 3, 0, 0),
        "calls": (1, 1, 0, 0),
        "histories": (1, 1, 0, 0),
        "labels": (1, 1, 0, 0),
    }
    assert query(home, "SELECT address, source, crawl_date FROM labeled_accounts").rows() == [(OWNER, "monday", DAY1)]
    before = tables(home)

    labels = saved(f"address,label\n{OWNER},1\n{PAYER},0\n", "labels.csv")
    second = summary(saved(export(txlist), "tuesday/dump.csv"), "--labels", labels, "--date", DAY2)
    assert second == {
        "transactions": (4, 1, 3, 0),
        "calls": (1, 0, 1, 0),
        "histories": (2, 1, 1, 0),
        "labels": (2, 1, 1, 0),
    }
    assert query(home, "FROM transactions ORDER BY block_time").select(COLUMNS).to_dicts() == HISTORY

    listed = json.loads(run("imports", "--format", "json").stdout)
    assert [(row["source"], row["transactions"]) for row in listed] == [("monday", 3), ("tuesday", 4)]
    run("withdraw", listed[1]["id"])
    assert tables(home) == before
    assert summary("monday", "--date", DAY1)["transactions"] == (3, 0, 3, 0)
    assert [batch.id for batch in landed(home)] == [listed[0]["id"]]
    with pytest.raises(PhishError, match="no import"):
        run("withdraw", listed[1]["id"])


@pytest.mark.slow
def test_one_bad_row_stops_the_whole_import_unless_skipped(home):
    saved(export(txlist), f"case/{OWNER}.csv")
    saved(export(etl).replace(PAYER, "0x12"), "case/dump.csv")
    message = phish("import", "case", succeeds=False).stderr
    assert 'dump.csv, line 2: from_address "0x12"' in message
    assert "--skip-bad" in message
    assert not landed(home)

    assert summary("case", "--skip-bad", "--accounts", OWNER)["transactions"] == (4, 4, 0, 1)
    (report,) = home.reports.glob("refused-*")
    assert "dump.csv, line 2" in report.read_text()


def test_every_kind_is_landed_and_counted(home):
    saved(export(txlist), f"case/{OWNER}.csv")
    saved(export(events.tokentx, events.TRANSFERS), f"case/tokens-{OWNER}.csv")
    counts = summary("case")
    assert (counts["token_transfers"], counts["tokens"], counts["calls"]) == ((5, 5, 0, 0), (2, 2, 0, 0), (1, 1, 0, 0))
    assert summary("case", "--source", "again")["token_transfers"] == (5, 0, 5, 0)
    assert sorted(query(home, "FROM fact_coverage")["kind"]) == ["calls", "token_transfers"]


@pytest.mark.slow
def test_logs_tokentx_and_an_export_give_the_same_rows_in_any_order(tmp_path, monkeypatch):
    formats = {"logs": events.etl_log, "api": events.tokentx, "export": events.etherscan_tokens}
    for name, format in formats.items():
        saved(export(format, events.TRANSFERS), f"{name}/rows.csv")
    saved(export(events.block), "logs/blocks.csv")
    for order in permutations(formats):
        monkeypatch.setenv("PHISH_HOME", str(root := tmp_path / "-".join(order)))
        for name in order:
            run("import", name)
        assert events.transfers_in({"token_transfers": query(Home(root), "FROM token_transfers")}) == events.TRANSFERS


@pytest.mark.parametrize("change", [{"value": "5"}, {"to": PAYER, "from": OWNER}, {"timeStamp": "1700000000"}])
def test_a_copy_that_disagrees_refuses_the_import_and_loads_nothing(home, change):
    summary(saved(export(txlist), f"first/{OWNER}.csv"))
    before = tables(home)
    saved(as_csv([txlist(HISTORY[0]) | change, txlist(HISTORY[1]) | {"hash": "0x" + "5e" * 32}]), f"second/{OWNER}.csv")
    with pytest.raises(PhishError, match=f"{HISTORY[0]['hash']}") as raised:
        run("import", "second")
    assert "first" in str(raised.value) and "second" in str(raised.value)
    assert (len(landed(home)), tables(home)) == (1, before)


def test_each_list_in_a_folder_keeps_its_source_and_a_sanction_stays_one(home):
    saved(f"{OWNER}\n{PAYER}\n", "lists/phishing.txt")
    saved(json.dumps({"address": [OWNER], "domains": []}), "lists/all.json")
    saved(OWNER, "lists/ofac.txt")
    saved(json.dumps({OWNER: {"name": "An Exchange", "labels": ["exchange"]}}), "lists/known.json")
    assert summary("lists") == {"labels": (2, 2, 0, 0), "names": (1, 1, 0, 0)}
    assert query(home, "SELECT source, address FROM source_labels_on('infinity') ORDER BY ALL").rows() == [
        ("lists/all", OWNER),
        ("lists/phishing", OWNER),
        ("lists/phishing", PAYER),
    ]
    assert query(home, "SELECT name, sanctioned, service FROM known_accounts").rows() == [("An Exchange", True, False)]


def test_an_import_reads_the_homes_chain(home, monkeypatch):
    monkeypatch.setenv("PHISH_CHAIN_ID", "56")
    assert summary(saved(export(etherscan).replace("(ETH)", "(BNB)")))["transactions"] == (4, 4, 0, 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Name a file"),
        (["missing.csv"], "does not exist"),
        (["a.csv", "--source", "Analyst"], "reserved"),
        (["a.csv", "--labels", "missing.csv"], "missing.csv cannot be read"),
        (["--labels", "a.csv"], "holds transactions, not labels"),
        (["a.csv", "--accounts", "0x12"], "not an address"),
    ],
)
def test_mistaken_arguments(home, arguments, cause):
    saved(export(txlist), "a.csv")
    with pytest.raises(PhishError, match=cause):
        run("import", *arguments)
    assert not landed(home)
