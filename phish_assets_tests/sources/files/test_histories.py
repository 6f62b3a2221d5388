"""Whose history a row belongs to, and how far that history is held."""

import polars as pl
import pytest

from phish_assets.sources.files import read_frame, read_paths
from phish_assets_tests.sources.files import events
from phish_assets_tests.sources.files.exports import (
    CONTRACT,
    HISTORY,
    OWNER,
    PAYER,
    SHOP,
    as_csv,
    etherscan,
    etl,
    export,
    refusal,
    saved,
    txlist,
)

STRANGER = "0x" + "e5" * 20
TIMES = [row["block_time"] for row in HISTORY]


def accounts_of(reading):
    return reading.transactions["account"].to_list()


def test_the_file_name_says_whose_history_it_is():
    reading = read_paths(saved(export(txlist, HISTORY[::-1]), f"{OWNER.upper()} (1).csv"), accounts=[PAYER])
    assert accounts_of(reading) == [OWNER] * 4
    assert reading.coverage.rows() == [(OWNER, TIMES[0], TIMES[3], 12_000_004, True)]


def test_a_dump_holds_nobodys_history_by_itself():
    reading = read_paths(saved(export(etl), "blocks.csv"))
    assert accounts_of(reading) == [None] * 4
    assert reading.coverage.is_empty()
    assert "--accounts" in reading.messages[0]


def test_the_one_address_in_every_row_is_whose_history_it_is():
    saved(export(txlist), "case/transactions.csv")
    saved(export(events.tokentx, events.TRANSFERS[:1]), "case/tokens.csv")  # two are in every row: the other file tells
    reading = read_paths("case")
    assert accounts_of(reading) == [OWNER] * 4
    assert reading.facts["fact_coverage"]["address"].to_list() == [OWNER] * 2
    assert f"history of {OWNER}, which is in every row" in reading.messages[0]
    assert read_paths("case/tokens.csv").coverage.is_empty()
    unrelated = HISTORY[0] | {"hash": "0x" + "5e" * 32, "to_address": SHOP}
    assert read_paths(saved(export(txlist, [*HISTORY, unrelated]), "a.csv")).coverage.is_empty()


def test_a_row_stands_once_in_each_listed_history():
    reading = read_paths(saved(export(etl), "blocks.csv"), accounts=[OWNER, SHOP, STRANGER])
    assert accounts_of(reading) == [OWNER, OWNER, SHOP, OWNER, OWNER]
    assert reading.coverage.select("address", "since", "until").rows() == [
        (OWNER, TIMES[0], TIMES[3]),
        (SHOP, TIMES[1], TIMES[1]),
        (STRANGER, None, None),
    ]


def test_labels_say_whose_history_it_is_but_claim_no_empty_one():
    labels = saved(f"address,label\n{PAYER},normal\n{STRANGER},phishing\n", "labels.csv")
    reading = read_paths(saved(export(etl), "blocks.csv"), labels=labels)
    assert accounts_of(reading) == [PAYER, None, None, None]
    assert reading.coverage["address"].to_list() == [PAYER]


def test_a_self_transfer_is_one_row_of_one_amount():
    row = etherscan(HISTORY[1]) | {"To": OWNER, "Value_IN(ETH)": "1.234"}
    reading = read_paths(saved(as_csv([row]), "a.csv"), accounts=[OWNER])
    assert reading.transactions.select("account", "value_wei").rows() == [(OWNER, 1234 * 10**15)]


@pytest.mark.parametrize("told", [{"contractAddress": CONTRACT}, {"account": CONTRACT}])
def test_a_contracts_creation_is_in_its_history(told):
    reading = read_frame(pl.DataFrame([txlist(HISTORY[3]) | told]), accounts=[CONTRACT])
    assert reading.transactions.select("account", "created_address").rows() == [(CONTRACT, CONTRACT)]


def test_an_account_must_take_part_in_its_rows():
    assert "line 2: its account is neither" in refusal(saved(as_csv([txlist(HISTORY[0]) | {"account": SHOP}])))


def test_repeats_without_a_hash_are_numbered_per_file_and_account():
    row = txlist(HISTORY[0]) | {"hash": ""}
    content = as_csv([row | {"account": account} for account in (OWNER, PAYER, OWNER)])
    reading = read_paths([saved(content, "a.csv"), saved(content, "b.csv")])
    assert reading.transactions["occurrence"].to_list() == [1, 1, 2, 1, 1, 2]


def test_contracts_created_together_stay_apart_without_hashes():
    creation = txlist(HISTORY[3]) | {"hash": ""}
    own = [creation | {"contractAddress": contract} for contract in (CONTRACT, SHOP)]
    paths = [saved(as_csv([row]), f"{row['contractAddress']}.csv") for row in own]
    rows = read_paths([*paths, saved(as_csv(own))]).transactions
    assert rows.select("created_address", "occurrence").rows() == [(CONTRACT, 2), (SHOP, 1)] * 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (f"{OWNER}.csv", export(txlist).splitlines()[0]),
        (f"{OWNER}.json", '{"status": "0", "message": "No transactions found", "result": []}'),
        ("a.csv", as_csv([dict.fromkeys(txlist(HISTORY[0])) | {"AccountId": OWNER}])),
    ],
)
def test_an_empty_history_is_held(name, content):
    reading = read_paths(saved(content, name))
    assert reading.transactions.is_empty()
    assert reading.coverage.rows() == [(OWNER, None, None, None, True)]


def test_an_empty_frame_is_an_empty_history():
    assert read_frame(pl.DataFrame(), accounts=[OWNER]).coverage.rows() == [(OWNER, None, None, None, True)]


@pytest.mark.parametrize(("count", "complete"), [(4_999, True), (5_000, False), (5_001, True)])
def test_an_export_of_exactly_5000_rows_is_cut_short(count, complete):
    rows = [HISTORY[0] | {"hash": f"0x{number:064x}"} for number in range(count)]
    reading = read_paths(saved(export(etherscan, rows) + "\n\n"))
    assert reading.coverage["complete"].to_list() == [complete]
    assert any("cut short" in message for message in reading.messages) != complete
    continued = saved(export(etherscan), f"later-{OWNER}.csv")
    assert read_paths([reading.files[0].name, continued]).coverage["complete"].to_list() == [True]


def test_a_folder_sets_aside_other_exports_but_not_broken_ones():
    saved(export(txlist), f"case/{OWNER}.csv")
    tokens = saved(export(txlist).replace("gasPrice", "tokenName"), f"case/tokens-{OWNER}.csv")
    saved("# Notes", "case/README.md")
    saved(OWNER, "case/accounts.txt")
    reading = read_paths("case")
    assert (reading.transactions.height, reading.labels.height) == (4, 0)
    assert sum("is set aside" in message for message in reading.messages) == 3
    assert "token transfers" in refusal(tokens, f"case/{OWNER}.csv")
    saved("", f"case/{PAYER}.csv")
    assert f"{PAYER}.csv is empty" in refusal("case")


@pytest.mark.parametrize(
    ("folder", "labels"),
    [
        ("Phishing first-order nodes", ["phishing"]),
        ("non-phishing", ["normal"]),
        ("Normal_txn", []),
        ("phishing-case-7", []),
    ],
)
def test_only_a_class_name_makes_a_folder_a_label(folder, labels):
    assert read_paths(saved(export(txlist), f"{folder}/{OWNER}.csv")).labels["label"].to_list() == labels


def test_a_label_file_beats_the_folder():
    saved(export(txlist), f"phishing/{OWNER}.csv")
    labels = saved(f"address,label\n{OWNER},normal\n", "phishing/labels.csv")
    assert read_paths("phishing", labels=labels).labels["label"].to_list() == ["normal"]
