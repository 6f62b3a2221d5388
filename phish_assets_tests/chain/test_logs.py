from datetime import datetime

import polars as pl
from hypothesis import given, settings

from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.chain.logs import decode_logs
from phish_assets.chain.token_facts import APPROVALS, TOKEN_TRANSFERS
from phish_assets_tests.chain.encoding import ADDRESSES, UINT256, address, log

TOKEN, OPERATOR, ALICE, BOB = map(address, range(4))
PERMIT2 = "0x000000000022D473030F116dDEE9F6B43aC78BA3".lower()
A, U = "address", "uint256"
NOW = datetime.fromisoformat("2024-01-01")
PAYMENT = log("Transfer", [A, A, U], [ALICE, BOB, 5], 2, TOKEN)


def decoded(*logs):
    rows = [{"hash": "0x1", "block_time": NOW, "log_index": index, **row} for index, row in enumerate(logs)]
    return decode_logs(pl.DataFrame(rows))


@settings(max_examples=15)
@given(ADDRESSES, ADDRESSES, UINT256)
def test_transfers_are_decoded_as_eth_abi_encoded_them(sender, receiver, number):
    found = decoded(
        *(log("Transfer", [A, A, U], [sender, receiver, number], indexed, TOKEN) for indexed in (2, 3, 1, 0)),
        log("TransferSingle", [A, A, A, U, U], [OPERATOR, sender, receiver, number, 3], 3, TOKEN),
        log(
            "TransferBatch", [A, A, A, U + "[]", U + "[]"], [OPERATOR, sender, receiver, [8, 9], [number, 4]], 3, TOKEN
        ),
        log("TransferBatch", [A, A, A, U + "[]", U + "[]"], [OPERATOR, sender, receiver, [], []], 3, TOKEN),
    )["token_transfers"]
    text = str(number)
    assert found.select("log_index", "standard", "amount", "token_id").rows() == [
        (0, "erc20", text, None),
        (1, "erc721", "1", text),
        (2, None, text, None),
        (3, None, text, None),
        (4, "erc1155", "3", text),
        (5, "erc1155", text, "8"),
        (5, "erc1155", "4", "9"),
    ]
    assert set(found.select("token", "from_address", "to_address").rows()) == {(TOKEN, sender, receiver)}
    assert found.schema == TOKEN_TRANSFERS


def test_approvals_of_every_kind():
    found = decoded(
        log("Approval", [A, A, U], [ALICE, BOB, 2**256 - 1], 2, TOKEN),
        log("Approval", [A, A, U], [ALICE, BOB, 77], 3, TOKEN),
        log("Approval", [A, A, U], [ALICE, ZERO_ADDRESS, 77], 3, TOKEN),
        log("ApprovalForAll", [A, A, "bool"], [ALICE, BOB, True], 2, TOKEN),
        log("ApprovalForAll", [A, A, "bool"], [ALICE, BOB, False], 0, TOKEN),
        log("Approval", [A, A, A, "uint160", "uint48"], [ALICE, TOKEN, BOB, 9, 2**48 - 1], 3, PERMIT2),
        log("Approval", [A, A, A, "uint160", "uint48"], [ALICE, TOKEN, BOB, 9, 0], 3, PERMIT2),
        log("Permit", [A, A, A, "uint160", "uint48", "uint48"], [ALICE, TOKEN, BOB, 8, 86400, 1], 3, PERMIT2),
        log("Lockdown", [A, A, A], [ALICE, TOKEN, BOB], 1, PERMIT2),
    )["approvals"]
    assert found.select("kind", "spender", "amount", "token_id", pl.col("expires").dt.to_string("%F")).rows() == [
        ("approve", BOB, str(2**256 - 1), None, None),
        ("approve", BOB, "1", "77", None),
        ("approve", ZERO_ADDRESS, "0", "77", None),
        ("approve_all", BOB, "1", None, None),
        ("approve_all", BOB, "0", None, None),
        ("permit2", BOB, "9", None, "9999-12-31"),
        ("permit2", BOB, "9", None, "2024-01-01"),
        ("permit2", BOB, "8", None, "1970-01-02"),
        ("permit2", BOB, "0", None, None),
    ]
    assert set(found.select("token", "owner").rows()) == {(TOKEN, ALICE)}
    assert found.schema == APPROVALS


def test_what_is_no_token_event_is_left_out():
    facts = decoded(
        PAYMENT | {"address": "0xfffffffffffffffffffffffffffffffffffffffe"},
        PAYMENT | {"data": "0x"},
        PAYMENT | {"topic1": "0x" + "f" * 64},
        PAYMENT | {"topic0": None},
        log("Deposit", [A, U], [ALICE, 1], 1, TOKEN),
        log("Approval", [A, A, A, "uint160", "uint48"], [ALICE, TOKEN, BOB, 9, 0], 3, emitter=OPERATOR),
    )
    assert facts["token_transfers"].is_empty()
    assert facts["approvals"].is_empty()


def test_identical_transfers_are_numbered_within_their_transaction():
    found = decoded(PAYMENT, PAYMENT | {"address": BOB}, PAYMENT, PAYMENT | {"hash": "0x2"}, PAYMENT | {"log_index": 2})
    assert found["token_transfers"]["occurrence"].to_list() == [1, 1, 2, 1, 2]


def test_logs_need_no_time_and_may_be_none():
    assert len(decode_logs(pl.DataFrame([PAYMENT]))["token_transfers"]) == 1
    assert decode_logs(pl.DataFrame([PAYMENT]).clear())["approvals"].schema == APPROVALS
