"""Internal transfers and creations, from explorers' exports and from traces."""

import json

import polars as pl
import pytest

from phish_assets.sources.files import facts_from_api_rows, read_frame, read_paths
from phish_assets_tests.sources.files import events
from phish_assets_tests.sources.files.exports import (
    CONTRACT,
    HISTORY,
    OWNER,
    PAYER,
    SHOP,
    as_csv,
    eth,
    export,
    refusal,
    saved,
    seconds,
)

FIRST, WEI = HISTORY[0], 10**18 + 1
# Path, type, call type, sender, receiver, value and error, of one transaction.
TREE = [
    ([], "call", "call", PAYER, CONTRACT, 9 * WEI, None),
    ([0], "call", "delegatecall", CONTRACT, SHOP, 9 * WEI, None),
    ([0, 0], "call", "call", CONTRACT, OWNER, WEI, None),
    ([0, 1], "call", "call", CONTRACT, OWNER, WEI, None),
    ([1], "call", "call", CONTRACT, SHOP, 0, "Reverted"),
    ([1, 0], "call", "call", SHOP, OWNER, 5, None),
    ([10], "create", None, CONTRACT, SHOP, 7, None),
    ([11], "call", "staticcall", CONTRACT, OWNER, None, None),
]
MOVED = [
    (CONTRACT, OWNER, WEI, False, 1),
    (CONTRACT, OWNER, WEI, False, 2),
    (CONTRACT, SHOP, 7, False, 1),
    (SHOP, OWNER, 5, True, 1),
]


def moved(facts):
    rows = facts["internal_transfers"].sort("failed", -pl.col("value_wei"), "occurrence")
    return rows.select("from_address", "to_address", "value_wei", "failed", "occurrence").rows()


def etl(path, type, call_type, sender, receiver, value, error):
    return {
        "block_number": FIRST["block_number"],
        "transaction_hash": FIRST["hash"],
        "from_address": sender,
        "to_address": receiver,
        "value": value,
        "trace_type": type,
        "call_type": call_type,
        "trace_address": ",".join(map(str, path)),
        "error": error,
    }


def cryo(path, type, call_type, sender, receiver, value, error):
    return {
        "action_from": sender,
        "action_to": None if type == "create" else receiver,
        "action_value": value,
        "action_type": type,
        "action_call_type": call_type,
        "result_address": receiver if type == "create" else None,
        "trace_address": "_".join(map(str, path)),
        "transaction_hash": FIRST["hash"],
        "block_number": FIRST["block_number"],
        "error": error,
    }


def node(path, type, call_type, sender, receiver, value, error):
    action = {"from": sender, "value": hex(value or 0)} | ({"to": receiver, "callType": call_type} if call_type else {})
    place = {"traceAddress": path, "transactionHash": FIRST["hash"], "blockNumber": FIRST["block_number"]}
    outcome = {"error": error} if error else {"result": {} if call_type else {"address": receiver}}
    return {"action": action, "type": type, **place, **outcome}


@pytest.mark.parametrize(("format", "container"), [(etl, as_csv), (cryo, as_csv), (node, json.dumps)])
def test_only_calls_below_the_root_move_value_and_a_failure_undoes_those_below_it(format, container):
    saved(container([format(*trace) for trace in TREE]), "dump/traces")
    saved(export(events.block), "dump/blocks.csv")
    facts = read_paths("dump").facts
    assert moved(facts) == MOVED
    assert facts["creations"].select("address", "creator", "block_time").rows() == [
        (SHOP, CONTRACT, FIRST["block_time"])
    ]
    assert facts["transactions"].is_empty()


def test_typed_traces_with_a_reward():
    rows = [etl(*trace) | {"trace_address": trace[0], "value": str(trace[5] or 0)} for trace in TREE]
    reward = rows[0] | {"transaction_hash": None, "from_address": None, "trace_type": "reward", "call_type": None}
    assert (
        moved(read_frame(pl.DataFrame([*rows, reward]).with_columns(block_timestamp=FIRST["block_time"])).facts)
        == MOVED
    )


def api_row(sender, receiver, value, failed, _):
    is_creation = receiver == SHOP
    return {
        "blockNumber": str(FIRST["block_number"]),
        "timeStamp": str(seconds(FIRST)),
        "hash": FIRST["hash"],
        "from": sender,
        "to": "" if is_creation else receiver,
        "value": str(value),
        "contractAddress": receiver if is_creation else "",
        "type": "create" if is_creation else "call",
        "traceId": "0_1",
        "isError": str(int(failed)),
        "errCode": "",
    }


def etherscan_row(sender, receiver, value, failed, _):
    start = events.etherscan_start(FIRST | {"from_address": sender})
    del start["To"]
    amounts = {"Value_IN(ETH)": eth(value), "Value_OUT(ETH)": "0"}
    status = {"Status": int(failed), "ErrCode": "execution reverted" if failed else "", "Type": "call"}
    return start | {"ParentTxFrom": PAYER, "ParentTxTo": CONTRACT, "TxTo": receiver} | amounts | status


def blockscout_row(sender, receiver, value, failed, _):
    place = {"TxHash": FIRST["hash"], "Index": 1, "BlockNumber": 1, "UnixTimestamp": f"{FIRST['block_time']}.000000Z"}
    call = {
        "Type": "call",
        "CallType": "call",
        "Value": value,
        "ErrCode": "Parent reverted" if failed else "",
        "Fee": 1,
    }
    return place | {"FromAddress": sender, "ToAddress": receiver} | call


@pytest.mark.parametrize("format", [api_row, etherscan_row, blockscout_row])
def test_explorers_exports(format):
    reading = read_paths(saved(as_csv([format(*row) for row in MOVED])))
    assert moved(reading.facts) == MOVED
    assert reading.facts["fact_coverage"].select("kind", "address").rows() == [("internal_transfers", OWNER)]


def test_api_rows_of_both_explorers():
    rows = [api_row(*row) for row in MOVED]
    assert moved(facts_from_api_rows("txlistinternal", rows)) == MOVED
    renamed = [row | {"hash": None, "transactionHash": row["hash"], "callType": "call"} for row in rows]
    delegated = renamed[0] | {"callType": "delegatecall"}
    assert moved(facts_from_api_rows("txlistinternal", [*renamed, delegated])) == MOVED


def test_a_reply_that_says_it_is_partial_is_no_whole_history():
    path = saved(json.dumps({"status": "2", "result": [api_row(*MOVED[0])]}), f"{OWNER}.json")
    assert read_paths(path).facts["fact_coverage"]["complete"].to_list() == [False]


def test_traces_that_hide_the_root_are_not_read():
    rows = [{name: cell for name, cell in etl(*trace).items() if name != "trace_address"} for trace in TREE]
    assert "need their trace_address" in refusal(saved(as_csv(rows)))
    native = {
        "transfer_index": 0,
        "from_address": PAYER,
        "to_address": OWNER,
        "value_string": 1,
        "timestamp": 1612325106,
    }
    assert "Export traces instead" in refusal(saved(as_csv([native])))


def payments(header, *rows):
    """What is paid by traces of one transaction, which are given as the cells after its place."""
    place = f"{FIRST['hash']},{FIRST['block_number']},{seconds(FIRST)}"
    lines = [f"tx_hash,block_number,block_time,value,{header}", *(f"{place},{WEI},{row}" for row in rows)]
    facts = read_paths(saved("\n".join(lines) + "\n", "traces.csv")).facts
    assert facts["creations"].is_empty()
    return facts["internal_transfers"].remove(pl.col("failed")).select("from_address", "to_address").rows()


def test_only_traces_that_moved_coins_are_payments():
    geth = [f"CALL,{PAYER},{CONTRACT},", f"DELEGATECALL,{CONTRACT},{SHOP},0", f"CALL,{CONTRACT},{OWNER},0_0"]
    assert payments("typ,from_address,to_address,trace_address", *geth) == [(CONTRACT, OWNER)]
    dune = "success,tx_success,type,from,to,address,refund_address,trace_address"
    assert payments(dune, f"true,false,call,{CONTRACT},{OWNER},,,[0]") == []
    assert payments(dune, f"true,true,suicide,{CONTRACT},,{CONTRACT},{SHOP},[0]") == [(CONTRACT, SHOP)]
    assert payments(dune, f"true,true,suicide,,,{CONTRACT},{SHOP},[0]") == [(CONTRACT, SHOP)]
    assert payments(dune, f"true,true,suicide,{CONTRACT},,{CONTRACT},{CONTRACT},[0]") == []
