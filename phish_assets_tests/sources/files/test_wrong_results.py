"""Files that were once read wrongly, or that took the reader down."""

import gzip
import json
import tracemalloc
from datetime import timedelta

import polars as pl
import pytest

from phish_assets import parts
from phish_assets.chain.chains import chain_by_id
from phish_assets.clock import now
from phish_assets.errors import PhishError
from phish_assets.sources.files import intake, parse_addresses, read_addresses, read_label_list, read_paths
from phish_assets.sources.files.containers import inputs
from phish_assets_tests.sources.files import events
from phish_assets_tests.sources.files.events import SPAM, USDT
from phish_assets_tests.sources.files.exports import (
    COLUMNS,
    HISTORY,
    OWNER,
    PAYER,
    SHOP,
    as_csv,
    etherscan,
    export,
    refusal,
    rows_of,
    saved,
    txlist,
)

PAYMENT = {"timestamp": 1612325106, "from": PAYER, "to": OWNER}


def values(*rows, **options):
    return read_paths(saved(as_csv([PAYMENT | row for row in rows])), **options).transactions["value_wei"].to_list()


@pytest.mark.parametrize(
    ("column", "coin", "token"),
    [
        ("asset", "ETH", "USDT"),
        ("Currency", "Ether", "usdt"),
        ("Token Symbol", "", "WETH"),
        ("symbol", " eth ", "\u0415TH"),
        ("Coin", "Ethereum", "BTC"),
        ("ticker", "ETH.", "DAI"),
        ("Amount Currency", "ETH", "USD"),
        ("unit", "ETH", "USDT"),
        ("token_address", "0x" + "e" * 40, USDT),
        ("category", "external", "erc20"),
    ],
)
def test_only_the_coin_is_stored_as_the_coin(column, coin, token):
    assert values({"value": "0.5", column: coin}, {"value": "25000", column: token}) == [5 * 10**17]


def test_columns_that_only_look_like_an_assets_set_no_row_aside():
    assert values({"value_eth": "0.5", "currency": "USD", "category": "Token sale", "type": "0x2"}) == [5 * 10**17]
    receipt_like = {"transaction_hash": HISTORY[0]["hash"], "gas_used": 21_000, "status": 1, "amount": "0.5"}
    assert values(receipt_like) == [5 * 10**17]


def test_a_token_that_calls_itself_eth_is_not_the_coin():
    real, fake = ({"value": "0.5", "asset": "ETH", "contract_address": contract} for contract in ("", SPAM))
    assert values(real, fake) == [5 * 10**17]


def test_a_table_of_tokens_alone_needs_their_addresses():
    row = PAYMENT | {"value": "0.5", "asset": "USDT"}
    assert "not each token's contract address" in refusal(saved(as_csv([row])))
    facts = read_paths(saved(as_csv([row | {"contract_address": USDT}]))).facts
    assert (facts["transactions"].height, facts["token_transfers"]["amount"].to_list()) == (0, ["500000"])
    unclear = saved(as_csv([row | {"contract_address": USDT, "value": "5"}]))
    assert "base units or whole tokens" in refusal(unclear)
    for unit, amount in (("wei", "5"), ("eth", "5000000")):
        assert read_paths(unclear, unit=unit).facts["token_transfers"]["amount"].to_list() == [amount]


@pytest.mark.parametrize("format", [txlist, etherscan, events.tokentx])
def test_a_time_in_the_future_is_refused_by_line(format):
    rows = [
        HISTORY[0] | events.TRANSFERS[0],
        HISTORY[1] | events.TRANSFERS[2] | {"block_time": now() + timedelta(hours=2)},
    ]
    path = saved(export(format, rows))
    assert "line 3" in refusal(path) and "is in the future" in refusal(path)
    reading = read_paths(path, skip_bad=True)
    assert {*reading.coverage["until"], *reading.facts["fact_coverage"]["until"]} - {None} == {HISTORY[0]["block_time"]}


@pytest.mark.parametrize(
    "name",
    [
        "not_scam.txt", "NotPhishers-maybe.txt", "notscam.txt", "phishing_victims.txt", "scam-false-positives.json",
        "unsanctioned.txt", "removed from blacklist.txt", "anti-phishing.txt", "possible_scams.txt", "victims.txt",
        "phishing_and_normal.txt", "abnormal.txt", "phishing/victims.txt", "normal/scams.txt", "not_legit.txt",
    ],
)  # fmt: skip
def test_a_name_in_doubt_decides_no_label(name):
    path = saved(json.dumps([OWNER]) if name.endswith("json") else OWNER, name)
    assert "--label" in refusal(path)
    assert "--label" in refusal(labels=path)
    assert read_paths(path, label="normal").labels["label"].to_list() == ["normal"]


def test_other_words_in_a_name_leave_it_open_unless_it_is_given_as_labels():
    path = saved(OWNER, "kein_scam.txt")
    assert "--label" in refusal(path)
    assert read_label_list(path.rename("acme-phishing-feed.txt")).labels["label"].to_list() == ["phishing"]
    assert read_paths(saved(OWNER, "Known Scammers 2024-05.txt")).labels["label"].to_list() == ["phishing"]


def test_a_name_in_doubt_also_stops_a_folders_class_and_a_darklists_shape():
    assert read_paths(saved(export(txlist), f"phishing/victim-{OWNER}.csv")).labels.is_empty()
    assert read_paths(saved(export(txlist), f"phishing/{OWNER}_normal_txs.csv")).labels.height == 1
    entries = json.dumps([{"address": OWNER, "comment": "A wallet", "date": "2018-01-01"}])
    assert read_paths(saved(entries, "addresses-lightlist.json")).labels["label"].to_list() == ["normal"]


def blockscout(row):
    return {
        "TxHash": row["hash"],
        "BlockNumber": row["block_number"],
        "UnixTimestamp": f"{row['block_time']}.000000Z",
        "FromAddress": row["from_address"],
        "ToAddress": row["to_address"],
        "ContractAddress": "",
        "Type": "IN",
        "Value": row["value_wei"],
        "Fee": row["fee_wei"],
        "Status": "error" if row["failed"] else "ok",
        "ErrCode": "",
        "CurrentPrice": 2000,
    }


def many(count, start=0, **changes):
    first = HISTORY[0] | changes
    minutes = range(start, start + count)
    return [first | {"hash": f"0x{n:064x}", "block_time": first["block_time"] + timedelta(minutes=n)} for n in minutes]


def completeness(*paths, **options):
    return dict(read_paths(paths, **options).coverage.select("address", "complete").rows())


def test_blockscouts_export_has_fees():
    unknown_kinds = [row | {"kind": row["kind"] if row["kind"] == "create" else None} for row in HISTORY]
    assert rows_of(saved(export(blockscout))) == unknown_kinds
    assert set(unknown_kinds[0]) == set(COLUMNS)


def test_blockscouts_limit_cuts_off_the_oldest_rows():
    capped = saved(export(blockscout, many(10_000, start=5)[::-1]))
    assert completeness(capped) == {OWNER: False}
    assert completeness(capped, saved(export(blockscout, many(3, start=10_005)), f"later-{OWNER}.csv")) == {
        OWNER: False
    }
    assert completeness(capped, saved(export(blockscout, many(6)), f"earlier-{OWNER}.csv")) == {OWNER: True}


def test_a_history_at_the_limit_is_cut_short_beside_other_accounts():
    rows = [*many(1_000), *many(3, start=1_000, to_address=SHOP)]
    named = saved(as_csv([txlist(row) | {"account": row["to_address"]} for row in rows]), "named.csv")
    assert completeness(named) == {OWNER: False, SHOP: True}
    assert completeness(saved(export(txlist, rows), "joined.csv"), accounts=[OWNER, SHOP]) == {OWNER: False, SHOP: True}


def test_the_homes_chain_decides_which_files_fit():
    bnb, polygon = chain_by_id(56), chain_by_id(137)
    in_coin = {
        coin: saved(export(etherscan).replace("(ETH)", f"({coin})"), f"{coin}.csv") for coin in ("ETH", "BNB", "MATIC")
    }
    assert rows_of(in_coin["BNB"], chain=bnb) == rows_of(in_coin["MATIC"], chain=polygon) == HISTORY
    assert "amounts are in ETH, not BNB" in refusal(in_coin["ETH"], chain=bnb)
    assert values({"value_bnb": "1.5 BNB", "chain_id": 56}, chain=bnb) == [15 * 10**17]
    assert values({"value": "0.5", "asset": "BNB"}, {"value": "2", "asset": "ETH"}, chain=bnb) == [5 * 10**17]
    mainnet = saved(as_csv([txlist(HISTORY[0]) | {"chainId": 1}]))
    assert "from chain 1, not from BNB Smart Chain" in refusal(mainnet, chain=bnb)
    listed = saved(f"address,chainId,label,nameTag\n{OWNER},1,phish-hack,\n{PAYER},56,phish-hack,\n", "accounts.csv")
    assert read_paths(listed, chain=bnb).labels["address"].to_list() == [PAYER]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("all.json", {"address": [OWNER, "0x12", PAYER], "domains": ["a.example"], "combined": {"a.example": [OWNER]}}),
        ("blacklist/address.json", [OWNER, "0x12", PAYER]),
        ("combined.json", {"a.example": [OWNER, "0x12"], "localhost": [PAYER]}),
        ("known.json", {OWNER: {"labels": ["phish-hack"]}, "oops": {"labels": []}, PAYER: {"labels": ["phish-hack"]}}),
    ],
)
def test_a_public_list_loses_only_its_bad_entry(name, content):
    reading = read_paths(saved(json.dumps(content), name))
    assert reading.labels.select("address", "label").rows() == [(OWNER, "phishing"), (PAYER, "phishing")]
    assert len(reading.skipped) == 1 and "record 2: address" in reading.skipped[0]


def test_a_followed_list_skips_bad_lines_but_the_users_own_stops_an_import():
    path = saved(f"{OWNER}\n{PAYER[:-1]}\n", "phishing.txt")
    assert (read_label_list(path).labels.height, len(read_label_list(path).skipped)) == (1, 1)
    assert "line 2" in refusal(path)
    assert read_paths(path.rename("sanctioned_addresses_ETH.txt")).names.height == 1


def test_one_bad_address_loses_no_batch_if_it_may_be_skipped():
    told = []
    assert parse_addresses([OWNER, "0x12", PAYER], on_bad=told.append) == [OWNER, PAYER]
    assert read_addresses(saved(f"{OWNER}\n0x12\n{PAYER}\n", "list.txt"), on_bad=told.append) == [OWNER, PAYER]
    assert ['"0x12" is not an address' in message for message in told] == [True, True]
    with pytest.raises(PhishError, match="is not an address"):
        parse_addresses([OWNER, "0x12"])


def test_a_parquet_file_without_columns_is_an_empty_history():
    saved(export(txlist), f"case/{OWNER}.csv")
    pl.DataFrame().write_parquet(f"case/{PAYER}.parquet")
    pl.DataFrame().write_parquet("case/part-0.parquet")
    assert completeness("case") == {OWNER: True, PAYER: True}


HEADER = export(txlist).encode()


@pytest.mark.parametrize(
    ("start", "repeated", "cause"),
    [
        (HEADER, b"\n", "blank"),
        (b"", b"\r\n", "blank"),
        (HEADER, b",,,\r", "blank"),
        (HEADER, b"aaaa", "a line of more than"),
        (b"[", b"{},", "entries are empty"),
        (
            b'{"result": [',
            b'{"name":"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa","a":0,"b":0},',
            "entries are empty",
        ),
        (b"", b"{}\n", "entries are empty"),
    ],
    ids=range(7),
)
def test_a_small_file_that_unpacks_to_nothing_useful_is_refused_unparsed(start, repeated, cause, monkeypatch):
    monkeypatch.setattr(inputs, "BLOCK_BYTES", 2**25)
    size = 2**26 if b"name" in repeated else 2**25
    path = saved(gzip.compress(start + repeated * (size // len(repeated)), compresslevel=1), "a.gz")
    tracemalloc.start()
    try:
        assert cause in refusal(path)
        assert tracemalloc.get_traced_memory()[1] < 4 * size
    finally:
        tracemalloc.stop()


def test_a_file_of_unreadable_rows_is_given_up_early(monkeypatch):
    monkeypatch.setattr(intake, "SPREADSHEET_ROWS", 10)
    monkeypatch.setattr(parts, "PART_ROWS", 400)
    pl.DataFrame([txlist(HISTORY[0]) | {"to": "0x12"}] * 1000).write_parquet("a.parquet")
    assert 'rows that are blank or cannot be read. On line 1: to "0x12"' in refusal("a.parquet")


def test_small_documents_without_entries():
    assert "only empty records" in refusal(saved("[{},{}]", "a.json"))
    assert "aliases" in refusal(saved("- &a [x, x]\n- [*a, *a]\n", "a.yaml"))


def test_rows_that_a_stray_quotation_mark_swallows_are_not_lost_in_silence():
    rows = [events.tokentx(row) | {"tokenSymbol": f"T{at}"} for at, row in enumerate(events.TRANSFERS)]
    path = saved(as_csv(rows).replace(",T1,", ',"MO,').replace(",T3,", ',SS",'))
    assert "line 3: a quotation mark opens here and swallows the next 2 line(s)" in refusal(path)
    assert read_paths(path, skip_bad=True).facts["fact_coverage"]["complete"].to_list() == [False]

    rows[1]["tokenName"] = f"Claim at\n{SHOP}, now"
    assert read_paths(saved(as_csv(rows))).copies["token_transfers"].height == 5
