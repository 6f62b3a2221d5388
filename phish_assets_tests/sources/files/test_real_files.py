"""Real exports, lists and data sets, against values read from them with the standard library."""

import csv
import json
import re
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from phish_assets.chain.merge import merge_rows
from phish_assets.sources.files import read_frame, read_label_list, read_paths, read_pieces
from phish_assets_tests.sources.files.exports import refusal, rows_of, seconds, utc


def records(path):
    csv.field_size_limit(2**31 - 1)
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".json":
        return json.loads(text)["result"]
    return list(map(json.loads, text.splitlines()) if path.suffix == ".jsonl" else csv.DictReader(text.splitlines()))


def wei(eth):
    return int(Decimal(eth).scaleb(18))


def from_txlist(row):
    fee = int(row["gasUsed"]) * int(row["gasPrice"])
    return row["from"].lower(), row["to"] or None, int(row["value"]), fee, row["isError"] == "1"


def from_etherscan(row):
    value = wei(row["Value_IN(ETH)"]) or wei(row["Value_OUT(ETH)"])
    return row["From"], row["To"] or None, value, wei(row["TxnFee(ETH)"]), row["Status"] == "Error(0)"


def from_etl(row):
    fee = failed = None
    if "receipt_status" in row:
        fee = int(row["receipt_gas_used"]) * int(row["receipt_effective_gas_price"])
        failed = int(row["receipt_status"]) == 0
    return row["from_address"], row["to_address"] or None, int(row["value"]), fee, failed


def from_dune(row):
    return "0" + row["from"][1:], "0" + row["to"][1:], wei(row["total_eth"]), None, None


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*-api/txlist_*.json", from_txlist),
        ("txlist-csv/*.csv", from_txlist),
        ("etherscan-csv/*normal*.csv", from_etherscan),
        ("ethereum-etl/*transactions*", from_etl),
        ("bigquery/*.csv", from_etl),
        ("dune/*.csv", from_dune),
    ],
)
def test_real_exports(samples, pattern, expected):
    paths = list(samples.glob(pattern))
    assert paths
    for path in paths:
        rows = read_paths(path).transactions.select("from_address", "to_address", "value_wei", "fee_wei", "failed")
        assert rows.rows() == [expected(row) for row in records(path) if row.get("hash") != ""], path


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("*/no_token_transfers.json", "holds no rows"),
        ("*/receipts_483920.csv", "nothing without their transactions"),
        ("*/receipts_21925176.json", "no file beside it gives the time of block 21925176"),
        ("cryo/*logs*", "no file beside it gives the time of block 18426253"),
        ("*/error_*", "saved error, not data: Free API"),
        ("*/no_transactions.json", "holds no rows"),
        ("*/*_hashes.json", "only its transactions' hashes"),
        ("*/proxy_tx_*", "no column for a time"),
        ("*/*getcode*", "single value"),
    ],
)
def test_real_files_that_hold_no_ordinary_transactions(samples, pattern, cause):
    paths = list(samples.glob(pattern))
    assert paths
    for path in paths:
        assert cause in refusal(path)


def test_real_token_and_internal_exports(samples):
    def read(path, kind, amount):
        return read_paths(path).copies[kind].select("from_address", "to_address", amount).rows()

    for path in samples.glob("*-api/tokentx*"):
        assert read(path, "token_transfers", "amount") == [(r["from"], r["to"], r["value"]) for r in records(path)]
    for path in samples.glob("*-api/txlistinternal*"):
        paid = [(r["from"], r["to"], int(r["value"])) for r in records(path) if r["value"] != "0"]
        assert read(path, "internal_transfers", "value_wei") == paid
    for path in samples.glob("etherscan-csv/*internal*"):
        paid = [(r["From"], r["TxTo"], wei(r["Value_IN(ETH)"]) + wei(r["Value_OUT(ETH)"])) for r in records(path)]
        assert read(path, "internal_transfers", "value_wei") == paid
    path = samples / "etherscan-csv/2025_arbiscan_erc20.csv"
    whole = [(r["From"], r["To"], r["TokenValue"].replace(",", "")) for r in records(path)]
    assert read(path, "token_transfers", "whole_units") == whole


def test_real_traces(samples):
    (path,) = samples.glob("cryo/*traces*")
    paid = [
        (int(row["action_value"]), row["status"] == 0)
        for row in pl.read_parquet(path).iter_rows(named=True)
        if row["trace_address"] and row["call_type"] != "delegatecall" and int(row["action_value"] or 0)
    ]
    assert read_paths(path).copies["internal_transfers"].select("value_wei", "failed").rows() == paid


def test_cryos_logs_equal_bigquerys(samples, real_data):
    (cryo,) = samples.glob("cryo/*logs*")
    logs = pl.read_parquet(real_data / "blocks/logs.parquet").filter(
        pl.col("block_number").is_between(18426253, 18426303)
    )
    blocks = logs.select("block_number", "block_timestamp").unique()
    facts, expected = read_frame([pl.read_parquet(cryo), blocks]).facts, read_frame(logs).facts
    for kind in ("token_transfers", "approvals"):
        assert facts[kind].height > 1000
        assert_frame_equal(facts[kind], expected[kind], check_row_order=False)


@pytest.mark.slow
def test_whole_blocks(real_data):
    (facts,) = read_pieces(real_data / "blocks")
    assert (facts["transactions"].height, facts["delegations"].height, facts["coverage"].height) == (70_662, 522, 0)


def test_accounts_with_tokens_and_calls(real_data):
    pieces = read_pieces(real_data / "early-2022")
    (facts,) = pieces
    assert (facts["coverage"].height, facts["token_transfers"].height, pieces.messages) == (482, 8_067, [])


def test_two_explorers_agree(samples):
    internal = [read_paths(path).facts["internal_transfers"] for path in samples.glob("*/txlistinternal_pair.json")]
    assert_frame_equal(*internal)
    assert rows_of(samples / "etherscan-api/txlist_pair.json") == rows_of(samples / "blockscout-api/txlist_pair.json")


def test_a_node_and_ethereum_etl_agree(samples):
    exported = rows_of(*samples.glob("ethereum-etl/*_483920.csv"))
    assert rows_of(*samples.glob("jsonrpc/*_483920*")) == exported
    assert (seconds(exported[2]), exported[2]["fee_wei"], exported[2]["failed"]) == (
        1446561880,
        21_000 * 50 * 10**9,
        None,
    )


def test_written_times(samples):
    assert rows_of(samples / "dune/legacy_query_result.csv")[0]["block_time"] == utc(2022, 3, 29, 21, 41, 18)
    assert rows_of(samples / "bigquery/transactions_via_pandas.csv")[0]["block_time"] == utc(2024, 5, 22, 8, 2, 23)


@pytest.mark.parametrize(("name", "warned"), [("2025_arbiscan_normal.csv", True), ("2024_txhash_normal.csv", False)])
def test_another_chains_export_draws_a_warning(samples, name, warned):
    assert (
        any("another chain" in message for message in read_paths(samples / "etherscan-csv" / name).messages) == warned
    )


@pytest.mark.parametrize(
    "name",
    [
        "data/labels/forta_phishing_scams.csv",
        "data/labels/scamsniffer_address.json",
        "samples/labels/forta_etherscan_malicious_labels.csv",
    ],
)
def test_real_phishing_lists(samples, name):
    path = samples.parent / name
    listed = sorted(set(re.findall(r"(?m)^\W*(0x[0-9a-f]{40})", path.read_text(encoding="utf-8").lower())))
    assert read_paths(path).labels.select("address", "label").rows() == [(address, "phishing") for address in listed]


def test_the_darklist(real_data):
    path = real_data / "labels/mew_darklist.json"
    assert set(read_paths(path).labels["address"]) == {
        entry["address"].lower() for entry in json.loads(path.read_bytes())
    }


@pytest.mark.slow
def test_cryptoscamdb(real_data):
    path = real_data / "labels/cryptoscamdb_urls.yaml"
    entries = "".join(re.findall(r"ETH: ?\n((?: +- .*\n)+)", path.read_text(encoding="utf-8"))).lower()
    reading = read_paths(path)
    assert set(reading.labels["address"]) == set(re.findall(r"0x[0-9a-f]{40}\b", entries))
    assert reading.refused.height == 23


def test_named_accounts(real_data, samples):
    reading = read_label_list(real_data / "labels/etherscan_known_accounts.json")
    services = reading.names.filter("service")["name"]
    assert reading.labels.is_empty()
    assert {"Binance 14", "Kraken 4"} <= set(services)
    assert not services.str.contains("(?i)exploit|hack|drainer").any()
    sanctioned = read_label_list(samples / "labels/ofac_eth_2024.txt")
    assert (sanctioned.labels.height, sanctioned.names.height, sanctioned.names["service"].any()) == (0, 20, False)


@pytest.mark.slow
def test_xblock(real_data):
    reading = read_paths(real_data / "xblock.tar.xz")
    rows = reading.transactions
    assert (rows.height, rows["hash"].n_unique(), rows["account"].null_count()) == (222_091, 221_208, 0)
    assert dict(reading.labels["label"].value_counts().rows()) == {"normal": 1_699, "phishing": 1_660}
    assert reading.coverage["address"].equals(reading.labels["address"])


@pytest.mark.slow
def test_crawl_2022(real_data):
    reading = read_paths(real_data / "crawl-2022")
    counts = reading.transactions.select(
        pl.len(),
        pl.col("hash").n_unique(),
        genesis=(pl.col("from_address") == "genesis").sum(),
        creations=(pl.col("kind") == "create").sum(),
        failed=pl.col("failed").sum(),
        zero=(pl.col("value_wei") == 0).sum(),
    )
    assert counts.row(0) == (1_238_093, 1_233_284, 6, 2_759, 30_818, 231_725)
    assert (reading.coverage.height, reading.labels.height) == (9_554, 9_554)


@pytest.mark.slow
def test_crawl_2022_without_hashes_loses_and_doubles_no_row(real_data):
    part = pl.scan_parquet(real_data / "crawl-2022/transactions.parquet").filter(pl.col("account") < "0x2").collect()
    hashed, unhashed = (read_frame(rows).transactions for rows in (part, part.drop("hash")))
    assert unhashed["occurrence"].max() > 1
    for copies in (unhashed, pl.concat([unhashed, hashed])):
        assert merge_rows("transactions", copies).height == part["hash"].n_unique()


def test_crawl_2025(real_data):
    reading = read_paths(real_data / "crawl-2025/transactions.parquet", labels=real_data / "crawl-2025/labels.csv")
    written = pl.read_parquet(real_data / "crawl-2025/transactions.parquet")["value_eth"]
    assert reading.transactions["value_wei"].to_list() == [round(Decimal(eth).scaleb(18)) for eth in written]
    assert reading.transactions["failed"].is_null().all()
    assert reading.coverage.height == 642
