"""The same transactions give the same rows in every format and container."""

import gzip
import json
import shutil
import subprocess
import sys
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from phish_assets.chain.facts import COVERAGE, TRANSACTIONS
from phish_assets.errors import PhishError
from phish_assets.sources.files import facts_from_api_rows, read_frame, read_paths
from phish_assets.sources.files.containers import documents, inputs
from phish_assets_tests.sources.files.exports import (
    COLUMNS,
    HISTORY,
    OWNER,
    PAYER,
    as_csv,
    as_json_lines,
    bigquery,
    dune,
    etherscan,
    etl,
    export,
    receipt,
    refusal,
    rows_of,
    saved,
    seconds,
    txlist,
)

CONTAINERS = {
    "a.csv": as_csv,
    "a.json": json.dumps,
    "a.jsonl": as_json_lines,
    "a.csv.gz": lambda records: gzip.compress(as_csv(records).encode()),
    "no-extension": lambda records: gzip.compress(as_json_lines(records).encode()),
}


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("format", [txlist, etherscan, bigquery, dune])
def test_every_format_gives_the_same_rows(format, name):
    records = [format(row) | ({"DateTime (UTC)": ""} if format is etherscan else {}) for row in HISTORY]
    assert rows_of(saved(CONTAINERS[name](records), name)) == HISTORY


def test_receipts_add_the_fee_and_the_status():
    transactions = saved(export(etl), "etl/transactions.csv")
    assert rows_of(transactions) == [row | {"fee_wei": None, "failed": None} for row in HISTORY]
    receipts = saved(export(receipt, HISTORY[::-1]), "etl/receipts.csv")
    assert rows_of("etl") == HISTORY
    assert "nothing without their transactions" in refusal(receipts)


def test_the_fee_includes_blobs():
    blobs = {"receipt_blob_gas_used": 131_072, "receipt_blob_gas_price": 3}
    assert rows_of(saved(as_csv([bigquery(HISTORY[0]) | blobs])))[0]["fee_wei"] == 420 * 10**12 + 393_216


def test_aws_parquet_holds_doubles_and_timestamps():
    frame = pl.DataFrame([bigquery(row) | {"value": float(row["value_wei"])} for row in HISTORY])
    times = pl.Series([row["block_time"] for row in HISTORY]).dt.replace_time_zone("UTC")
    frame.with_columns(block_timestamp=times.dt.convert_time_zone("Asia/Tokyo")).write_parquet("aws[1].parquet")
    assert rows_of("aws[1].parquet") == [HISTORY[0] | {"value_wei": 12345000000000001 * 10**5}, *HISTORY[1:]]
    assert read_paths("aws[1].parquet").transactions["value_exact"].to_list() == [False] * 4


def test_cryo_holds_raw_bytes():
    row = HISTORY[0]
    raw = {"transaction_hash": row["hash"], "from_address": PAYER, "to_address": OWNER, "input": "0x"}
    frame = pl.DataFrame([{name: bytes.fromhex(text[2:]) for name, text in raw.items()}]).with_columns(
        block_number=row["block_number"],
        value_string=pl.lit(str(row["value_wei"])),
        value_f64=1.2345e21,
        gas_used=21_000,
        gas_price=20 * 10**9,
        success=True,
        chain_id=1,
    )
    frame.write_parquet("untimed.parquet")
    frame.with_columns(timestamp=seconds(row)).write_parquet("timed.parquet")
    assert rows_of("timed.parquet") == [row]
    assert "no column for a time" in refusal("untimed.parquet")


def test_xblock_sister_sets():
    header = "TxHash, BlockHeight, TimesStamp, From, To, Value\n"
    (row,) = read_paths(saved(f"{header}0, 0, 1612325106, {PAYER}, {OWNER}, 1e-05\n")).transactions.to_dicts()
    assert (row["hash"], row["block_number"], row["occurrence"]) == (None, None, 1)
    assert (row["block_time"], row["value_wei"], row["value_exact"]) == (HISTORY[0]["block_time"], 10**13, False)


def test_only_amounts_that_no_float_prints_count_as_exact_eth():
    assert read_paths(saved(export(etherscan))).transactions["value_exact"].to_list() == [True, False, True, False]
    assert read_paths(saved(export(txlist))).transactions["value_exact"].all()


def test_the_stores_own_columns_read_back():
    stored = read_paths(saved(export(etherscan))).transactions
    assert read_frame(stored).transactions.equals(stored)
    assert read_paths(saved(stored.drop("account").write_csv())).transactions.equals(stored)


def test_pandas_default_json():
    pd.DataFrame([txlist(row) for row in HISTORY]).to_json("frame.json")
    assert rows_of("frame.json") == HISTORY


def test_a_frame_of_api_rows():
    genesis = {"hash": f"GENESIS_{OWNER[2:]}", "from": "GENESIS", "blockNumber": "0", "input": "", "gasUsed": "0"}
    frame = pl.DataFrame([txlist(HISTORY[0]) | genesis, *map(txlist, HISTORY)])
    reading = read_frame(frame, accounts=[OWNER.upper()])
    assert reading.transactions.schema == {**TRANSACTIONS, "account": pl.String}
    assert reading.coverage.schema == COVERAGE
    first, *rest = reading.transactions.select(COLUMNS).to_dicts()
    assert (first["from_address"], first["block_number"], first["kind"]) == ("genesis", 0, "transfer")
    assert rest == HISTORY
    assert reading.transactions["account"].to_list() == [OWNER] * 5


def test_api_rows_are_read_whole_or_not_at_all():
    rows = [txlist(row) for row in HISTORY]
    assert facts_from_api_rows("txlist", rows)["transactions"].select(COLUMNS).to_dicts() == HISTORY
    assert facts_from_api_rows("txlist", [])["transactions"].schema == TRANSACTIONS
    for bad, cause in [(rows[0] | {"value": "1.5"}, 'row 5: value "1.5"'), ({}, "row 5: hash has no value")]:
        with pytest.raises(PhishError, match=cause):
            facts_from_api_rows("txlist", [*rows, bad])


def test_a_frame_with_decimal_eth():
    frame = pl.DataFrame(
        [{"time": 1612325106, "from": PAYER, "to": OWNER, "value_eth": Decimal("1.000000000000000001")}]
    )
    assert read_frame(frame).transactions.select("value_wei", "value_exact").row(0) == (10**18 + 1, True)


@pytest.mark.parametrize("kind", ["zip", "gztar", "xztar"])
def test_an_archive_reads_like_its_folder(kind):
    saved(export(txlist), f"set/phishing/{OWNER}.csv")
    saved(export(txlist, HISTORY[:1]), f"set/normal/{PAYER}.csv")
    saved(b"\0\5\26\7", f"set/normal/._{PAYER}.csv")
    packed, unpacked = read_paths(shutil.make_archive("packed", kind, "set")), read_paths("set")
    assert packed.transactions.equals(unpacked.transactions)
    assert packed.labels.select("address", "label").rows() == [(OWNER, "phishing"), (PAYER, "normal")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "name,age\nAda,36\n", "no known format"),
        ("a.csv", "<!DOCTYPE html><title>Just a moment</title>", "is a web page"),
        ("a.csv", export(txlist).encode("utf-16"), "save it as UTF-8"),
        ("a.csv", export(etherscan).replace("(ETH)", "(BNB)"), "amounts are in BNB"),
        ("a.csv", export(txlist).replace("gasPrice", "value"), "two columns named value"),
        ("a.csv", export(txlist).replace("timeStamp", "when"), "no column for a time"),
        ("a.csv", export(txlist).replace("gasPrice", "tokenSymbol"), "holds token transfers"),
        ("a.csv", export(txlist).replace("gasPrice", "traceType"), "holds internal transactions"),
        ("a.csv", export(txlist).replace(",0x,", ',"0x,', 1), "not closed properly, on line 2"),
        ("a.csv.gz", gzip.compress(export(txlist).encode())[:-20], "cannot be read"),
        ("a.xlsx", b"PK\3\4rest", "Save it as CSV"),
        ("a.zip", b"PK\3\4rest", "cannot be read"),
        ("a.tar.xz", b"rest", "cannot be read"),
        ("a.parquet", b"PAR1 and no more", "damaged Parquet"),
        ("a.json", '[{"from": 1},\n{"from"', "not valid JSON at line 2"),
        ("a.json", "[" * 5000, "nested too deeply"),
        ("a.json", '{"status": "0", "message": "NOTOK", "result": "Invalid API Key"}', "Invalid API Key"),
        ("a.yaml", "- a: [", "not valid YAML"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_an_unreadable_file_is_named_with_its_cause(name, content, cause):
    message = refusal(saved(content, name))
    assert message.startswith(name)
    assert cause in message


def test_size_limits(monkeypatch):
    monkeypatch.setattr(inputs, "MAX_BYTES", 2**20)
    monkeypatch.setattr(documents, "MAX_JSON_BYTES", 2**19)
    large = b"0" * (2**20 + 1)
    saved(large, "folder/a.csv")
    for path in ("folder", saved(gzip.compress(large)), shutil.make_archive("packed", "gztar", "folder")):
        assert "more than 1 MiB" in refusal(path)
    assert "the limit for its kind" in refusal(saved(b"[" + b" " * 2**19 + b"]", "a.json"))


def test_the_package_imports_nothing_heavy():
    code = "import sys, phish_assets.sources.files; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "pyarrow", "duckdb", "dagster", "yaml"} & set(loaded)


def test_a_subgraph_file_gives_its_own_accounts_history_once(tmp_path):
    folder = tmp_path / "subgraphs"
    folder.mkdir()
    rows = [f"{PAYER},{OWNER},0.25,1753635503,23011826,{root},legitimate" for root in (PAYER, OWNER, OWNER)]
    header = "from_address,to_address,value_eth,timestamp,block_number,root_address,label"
    (folder / f"{OWNER}_legitimate_edges.csv").write_text("\n".join([header, *rows]))
    (folder / f"{OWNER}_legitimate_nodes.csv").write_text(f"total_txs,sent_received_ratio,address\n2,0.0,{PAYER}\n")
    reading = read_paths(folder)
    assert reading.transactions.select("account", "occurrence").rows() == [(OWNER, 1), (OWNER, 2)]
    assert reading.labels.select("address", "label").rows() == [(OWNER, "normal")]
    assert "neighbours' partial histories" in " ".join(reading.messages)
