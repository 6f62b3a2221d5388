"""Token and NFT transfers and approvals, from exports, API rows and logs."""

import json
from decimal import Decimal, localcontext

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phish_assets.sources.files import facts_from_api_rows, read_frame, read_paths
from phish_assets.sources.files.rows import numbers
from phish_assets_tests.chain.encoding import UINT256, log
from phish_assets_tests.sources.files import events
from phish_assets_tests.sources.files.events import APES, MOST, SPAM, TRANSFERS, USDT, transfers_in
from phish_assets_tests.sources.files.exports import (
    HISTORY,
    OWNER,
    PAYER,
    SHOP,
    as_csv,
    as_json_lines,
    export,
    refusal,
    saved,
    txlist,
)

TIMED = [events.tokentx, events.blockscout_tokens, events.bigquery_tokens]
UNTIMED = [events.etl_tokens, events.cryo_tokens, events.cryo_log, events.etl_log]


def with_blocks(rows=HISTORY):
    saved(export(events.block, rows), "dump/blocks.csv")
    return "dump"


@pytest.mark.parametrize("format", [*TIMED, *UNTIMED])
@pytest.mark.parametrize("container", [as_csv, as_json_lines])
def test_every_format_gives_the_same_transfers(format, container):
    saved(container([format(row) for row in TRANSFERS]), "dump/rows")
    assert transfers_in(read_paths(with_blocks()).facts) == TRANSFERS


def test_typed_parquet():
    folder = with_blocks()
    events.as_raw_bytes([events.cryo_log(row) for row in TRANSFERS[:3]]).write_parquet("dump/cryo.parquet")
    pl.DataFrame([events.listed_topics(events.cryo_log(row)) for row in TRANSFERS[3:]]).write_parquet(
        "dump/aws.parquet"
    )
    assert transfers_in(read_paths(folder).facts) == TRANSFERS


def test_api_rows():
    facts = facts_from_api_rows("tokentx", [events.tokentx(row) for row in TRANSFERS])
    assert transfers_in(facts) == TRANSFERS
    assert facts["tokens"].rows() == [(USDT, "A token", "USDT", 6), (SPAM, "A token", "U5DT", 18)]


def test_etherscans_whole_tokens_become_base_units_where_decimals_are_known():
    saved(export(events.etherscan_tokens, TRANSFERS), "case/tokens.csv")
    alone = read_paths("case").copies["token_transfers"]
    assert alone["amount"].to_list() == ["25000000000", "25000000000", "3067671000", None, None]
    assert alone["whole_units"].to_list()[3:] == ["0", f"{str(MOST)[:-18]}.{str(MOST)[-18:]}"]
    saved(f"address,symbol,name,decimals,total_supply\n{SPAM},U5DT,A token,18,1\n", "case/token-list.csv")
    assert transfers_in(read_paths("case").facts) == TRANSFERS


def test_etherscans_thousands_need_no_fraction_beside_them():
    rows = [events.etherscan_tokens(TRANSFERS[0])]
    assert transfers_in(read_paths(saved(as_csv(rows))).facts) == TRANSFERS[:1]
    assert "--decimal" in refusal(saved(as_csv(rows, delimiter=";")))


def test_one_folder_may_hold_the_same_events_in_every_format():
    for format in (*TIMED, *UNTIMED, events.etherscan_tokens):
        saved(export(format, TRANSFERS), f"dump/{format.__name__}.csv")
    facts = read_paths("dump").facts
    assert transfers_in(facts) == TRANSFERS
    assert sorted(facts["token_transfers"]["log_index"]) == [13, 13, 13, 13, 16]


def test_a_log_given_twice_is_no_twin_but_twins_in_two_files_are():
    saved(export(events.bigquery_tokens, TRANSFERS[:1] * 2), "dump/a.csv")
    assert transfers_in(read_paths("dump").facts) == TRANSFERS[:1]
    saved(export(events.bigquery_tokens, TRANSFERS[1:2]), "dump/b.csv")
    assert transfers_in(read_paths("dump").facts) == TRANSFERS[:2]


def test_a_transfer_between_two_held_accounts_is_one_fact():
    rows = [events.tokentx(row) | {"account": account} for account in (OWNER, PAYER) for row in TRANSFERS[:2]]
    assert transfers_in(read_frame(pl.DataFrame(rows)).facts) == TRANSFERS[:2]


def test_times_come_from_beside_or_a_message_says_so():
    saved(export(events.etl_log, TRANSFERS), "dump/logs.csv")
    assert "no file beside it gives the time of block 11700001" in refusal("dump")
    saved(export(txlist, HISTORY[:3]), "dump/transactions.csv")
    assert "logs.csv, line 6: no file gives the time of its block, 12000004." in refusal("dump")
    reading = read_paths("dump", skip_bad=True)
    assert (transfers_in(reading.facts), reading.refused.height) == (TRANSFERS[:4], 1)
    assert "block headers" in refusal(saved(export(events.block)))


def test_a_nodes_receipts_hold_logs_and_a_removed_log_is_dropped():
    logs = [events.node_log(row) for row in TRANSFERS[:2]]
    logs[1]["removed"] = True
    receipt = {"transactionHash": HISTORY[0]["hash"], "gasUsed": "0x5208", "status": "0x1", "logs": logs}
    header = {"parentHash": "0x", "number": hex(11_700_001), "timestamp": hex(1612325106), "transactions": ["0x1e"]}
    path = saved(as_json_lines([{"result": header}, {"result": [receipt]}]), "node.jsonl")
    assert transfers_in(read_paths(path).facts) == TRANSFERS[:1]


def test_etherscans_logs_write_zero_as_0x():
    entry = events.node_log(TRANSFERS[0]) | {"logIndex": "0x", "timeStamp": hex(1612325106)}
    facts = read_paths(saved(json.dumps({"status": "1", "result": [entry]}), "logs.json")).facts
    assert (transfers_in(facts), facts["token_transfers"]["log_index"].item()) == (TRANSFERS[:1], 0)


def test_an_unlimited_approval_survives_and_other_events_are_counted():
    place = events.position(TRANSFERS[0])
    approval = log("Approval", ["address", "address", "uint256"], [OWNER, SHOP, MOST], 2, USDT)
    other = log("Deposit", ["address", "uint256"], [OWNER, 1], 1, USDT)
    saved(as_csv([place | approval, place | other]), "dump/logs.csv")
    reading = read_paths(with_blocks())
    assert reading.facts["approvals"].select("owner", "spender", "amount").rows() == [(OWNER, SHOP, str(MOST))]
    assert [file.rows for file in reading.files if file.holds == "logs"] == [2]


def test_cryos_approvals_are_no_transfers():
    saved(export(events.cryo_tokens, TRANSFERS[4:]), "dump/ethereum__erc20_approvals__1_to_2.csv")
    facts = read_paths(with_blocks()).facts
    assert facts["token_transfers"].is_empty()
    assert facts["approvals"].select("owner", "spender", "amount").rows() == [(PAYER, OWNER, str(MOST))]


def test_aws_doubles_are_marked_as_rounded():
    frame = pl.DataFrame([events.bigquery_tokens(row) | {"value": float(row["amount"])} for row in TRANSFERS[:3]])
    big = frame[2:].with_columns(value=1.5e40)
    rows = read_frame(pl.concat([frame, big.with_columns(log_index=pl.lit(1, pl.Int64))])).facts["token_transfers"]
    assert rows["amount"].to_list() == ["25000000000", "25000000000", "3067671000", "15" + "0" * 39]
    assert not rows["amount_exact"].any()


def nfts_in(facts):
    return facts["token_transfers"].select("standard", "token_id", "amount").rows()


def test_nfts():
    start = {name: cell for name, cell in events.tokentx(TRANSFERS[0]).items() if name != "value"}
    single, several = start | {"tokenID": str(MOST)}, start | {"tokenID": "7", "tokenValue": "1"}
    for action, row, expected in [
        ("tokennfttx", single, ("erc721", str(MOST), "1")),
        ("token1155tx", several, ("erc1155", "7", "1")),
    ]:
        reading = read_paths(saved(json.dumps({"result": [row]}), f"{OWNER}.json"))
        assert nfts_in(reading.facts) == nfts_in(facts_from_api_rows(action, [row])) == [expected]
        assert reading.facts["fact_coverage"].select("kind", "address").rows() == [("nft_transfers", OWNER)]
    named = events.etherscan_start(TRANSFERS[0]) | {"ContractAddress": APES, "TokenName": "Apes", "TokenSymbol": "A"}
    rows = [named | {"Token ID": id, "Type": type, "Quantity": n} for id, type, n in [(5, 721, 1), (6, "ERC-1155", 3)]]
    assert nfts_in(read_paths(saved(as_csv(rows))).facts) == [("erc721", "5", "1"), ("erc1155", "6", "3")]
    assert "spreadsheet rounded" in refusal(saved(as_csv([rows[0] | {"Token ID": "1.15792E+77"}])))


@pytest.mark.parametrize("cell", [str(MOST + 1), "-1", "0.5", "lots", ""])
def test_what_is_no_amount_of_base_units_is_refused(cell):
    assert "line 2: value " in refusal(saved(as_csv([events.tokentx(TRANSFERS[0]) | {"value": cell}])))


def test_a_tokens_own_description_refuses_no_row():
    row = events.tokentx(TRANSFERS[0]) | {"tokenDecimal": "9" * 30, "tokenSymbol": "=<b>\u0422", "tokenName": ""}
    assert read_paths(saved(as_csv([row]))).facts["tokens"].rows() == [(USDT, None, "=<b>\u0422", None)]


def test_each_kind_has_its_own_coverage_and_every_account_is_counted():
    saved(export(txlist), f"case/{OWNER}.csv")
    saved(export(events.tokentx, TRANSFERS[:2]), f"case/tokens-{PAYER}.csv")
    saved('{"status": "0", "message": "No token transfers found", "result": []}', f"case/tokens-{OWNER}.json")
    reading = read_paths("case")
    assert reading.coverage.select("address", "until_block", "complete").rows() == [
        (OWNER, 12_000_004, True),
        (PAYER, None, False),
    ]
    assert sorted(reading.facts["fact_coverage"].select("kind", "address", "until_block", "complete").rows()) == [
        ("calls", OWNER, 12_000_004, True),
        ("token_transfers", OWNER, None, True),
        ("token_transfers", PAYER, 11_700_001, True),
    ]


@given(st.lists(st.tuples(UINT256, st.integers(0, 40), st.sampled_from(["f", "e"])), min_size=1, max_size=8))
def test_no_digit_of_a_token_amount_is_lost(cases):
    with localcontext(prec=200):
        texts = [format(Decimal(amount).scaleb(-places), style) for amount, places, style in cases]
    frame = pl.DataFrame({"text": texts, "places": [places for _, places, _ in cases]})
    read = frame.select(numbers.decimal(pl.col("text"), pl.col("places"))).to_series()
    assert read.to_list() == [str(amount) for amount, _, _ in cases]
