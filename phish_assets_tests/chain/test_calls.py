import polars as pl
import pytest
from eth_abi import encode
from hypothesis import given, settings
from hypothesis import strategies as st

from phish_assets.chain.calls import actions_of_call, decode_calls
from phish_assets.chain.token_facts import CALL_ACTIONS, CALLS
from phish_assets_tests.chain.encoding import ADDRESSES, UINT256, address, call

CALLER, CONTRACT, TOKEN, OTHER, OWNER, RECEIVER = map(address, range(6))
A, U = "address", "uint256"
PULL = call("transferFrom", [A, A, U], OWNER, RECEIVER, 7)
PAY = call("transfer", [A, U], RECEIVER, 7)


def decoded(*inputs):
    rows = [
        {"hash": f"0x{index:064x}", "from_address": CALLER, "to_address": CONTRACT, "input": "0x" + data.hex()}
        for index, data in enumerate(inputs)
    ]
    return decode_calls(pl.DataFrame(rows))


def actions(*inputs):
    return decoded(*inputs)["call_actions"].select("action", "token", "owner", "receiver", "amount", "token_id").rows()


def every_function(owner, receiver, number):
    """Each function's call data, with the actions that it asks for."""
    text, small = str(number), number % 2**160
    details, sig = "(address,uint160,uint48,uint48)", [0, b"r" * 32, b"s" * 32]
    signature, permitted = ["uint8", "bytes32", "bytes32"], "(address,uint256)"
    pull, nft = ("transfer_from", CONTRACT, owner, receiver), ("transfer_from", CONTRACT, owner, receiver, "1", text)
    pulls = [
        ("transfer_from", TOKEN, owner, receiver, str(small), None),
        ("transfer_from", OTHER, owner, CALLER, "2", None),
    ]
    permits = [("permit", TOKEN, owner, receiver, str(small), None), ("permit", OTHER, owner, receiver, "2", None)]
    permits = [row for grant in permits for row in (grant, ("expiry", *grant[1:4], "1", None))]
    increase, decrease = ([(step, CONTRACT, CALLER, receiver, text, None)] for step in ("increase", "decrease"))
    takeover = [("takeover", CONTRACT, CALLER, receiver, "1", None)]
    parcels = [([(2, TOKEN, number, 1), (1, OTHER, 0, 9)], receiver, True)]
    one = [f"({permitted},uint256,uint256)", permitted, A], [((TOKEN, 9), 1, 2), (receiver, small), owner]
    many = (
        [f"({permitted}[],uint256,uint256)", f"{permitted}[]", A],
        [([(TOKEN, 9), (OTHER, 9)], 1, 2), [(receiver, small), (CALLER, 2)], owner],
    )
    signed = [("transfer", CONTRACT, owner, receiver, text, None)]
    authorized = [A, A, U, U, U, "bytes32"], [owner, receiver, number, 1, 2, b"n" * 32]
    witness = ["bytes32", "string", "bytes"], [b"w" * 32, "Witness", b"sig"]
    return [
        (call("transfer", [A, U], receiver, number), [("transfer", CONTRACT, CALLER, receiver, text, None)]),
        (call("transferWithAuthorization", authorized[0] + signature, *authorized[1], *sig), signed),
        (call("transferWithAuthorization", authorized[0] + ["bytes"], *authorized[1], b"sig"), signed),
        (call("receiveWithAuthorization", authorized[0] + signature, *authorized[1], *sig), signed),
        (call("transferFrom", [A, A, U], owner, receiver, number), [(*pull, text, None)]),
        (call("safeTransferFrom", [A, A, U], owner, receiver, number), [nft]),
        (call("safeTransferFrom", [A, A, U, "bytes"], owner, receiver, number, b"x"), [nft]),
        (call("safeTransferFrom", [A, A, U, U, "bytes"], owner, receiver, number, 3, b""), [(*pull, "3", text)]),
        (
            call(
                "safeBatchTransferFrom", [A, A, U + "[]", U + "[]", "bytes"], owner, receiver, [number, 5], [3, 4], b""
            ),
            [(*pull, "3", text), (*pull, "4", "5")],
        ),
        (call("approve", [A, U], receiver, number), [("approve", CONTRACT, CALLER, receiver, text, None)]),
        (call("increaseAllowance", [A, U], receiver, number), increase),
        (call("increaseApproval", [A, U], receiver, number), increase),
        (call("decreaseAllowance", [A, U], receiver, number), decrease),
        (call("decreaseApproval", [A, U], receiver, number), decrease),
        (call("receiveWithAuthorization", authorized[0] + ["bytes"], *authorized[1], b"sig"), signed),
        (
            call("permit", [A, A, U, U, "bytes"], owner, receiver, number, 1, b"sig"),
            [("permit", CONTRACT, owner, receiver, text, None)],
        ),
        (
            call("lockdown", ["(address,address)[]"], [(TOKEN, receiver)]),
            [(action, TOKEN, CALLER, receiver, "0", None) for action in ("approve", "expiry")],
        ),
        (
            call("bulkTransfer", ["((uint8,address,uint256,uint256)[],address,bool)[]", "bytes32"], parcels, bytes(32)),
            [("transfer", TOKEN, CALLER, receiver, "1", text), ("transfer", OTHER, CALLER, receiver, "9", None)],
        ),
        *(
            (call(name, [A], receiver), takeover)
            for name in ("upgradeTo", "changeAdmin", "transferOwnership", "setOwner", "enableModule")
        ),
        (call("upgradeToAndCall", [A, "bytes"], receiver, b""), takeover),
        (call("addOwnerWithThreshold", [A, U], receiver, 1), takeover),
        (call("swapOwner", [A, A, A], OTHER, owner, receiver), takeover),
        (
            call("setApprovalForAll", [A, "bool"], receiver, bool(number % 2)),
            [("approve_all", CONTRACT, CALLER, receiver, str(number % 2), None)],
        ),
        (
            call("permit", [A, A, U, U, *signature], owner, receiver, number, 1, *sig),
            [("permit", CONTRACT, owner, receiver, text, None)],
        ),
        (
            call("permit", [A, A, U, U, "bool", *signature], owner, receiver, 1, 2, bool(number % 2), *sig),
            [("permit", CONTRACT, owner, receiver, str(2**256 - 1) if number % 2 else "0", None)],
        ),
        (
            call("approve", [A, A, "uint160", "uint48"], TOKEN, receiver, small, 1),
            [("approve", TOKEN, CALLER, receiver, str(small), None), ("expiry", TOKEN, CALLER, receiver, "1", None)],
        ),
        (
            call(
                "permit", [A, f"({details},address,uint256)", "bytes"], owner, ((TOKEN, small, 1, 2), receiver, 3), b"s"
            ),
            permits[:2],
        ),
        (
            call(
                "permit",
                [A, f"({details}[],address,uint256)", "bytes"],
                owner,
                ([(TOKEN, small, 1, 2), (OTHER, 2, 1, 2)], receiver, 3),
                b"s",
            ),
            permits,
        ),
        (call("transferFrom", [A, A, "uint160", A], owner, receiver, small, TOKEN), pulls[:1]),
        (
            call(
                "transferFrom",
                ["(address,address,uint160,address)[]"],
                [(owner, receiver, small, TOKEN), (owner, CALLER, 2, OTHER)],
            ),
            pulls,
        ),
        (call("permitTransferFrom", one[0] + ["bytes"], *one[1], b"sig"), pulls[:1]),
        (call("permitTransferFrom", many[0] + ["bytes"], *many[1], b"sig"), pulls),
        (call("permitWitnessTransferFrom", one[0] + witness[0], *one[1], *witness[1]), pulls[:1]),
        (call("permitWitnessTransferFrom", many[0] + witness[0], *many[1], *witness[1]), pulls),
    ]


@settings(max_examples=15)
@given(ADDRESSES, ADDRESSES, UINT256)
def test_every_function_is_decoded_as_eth_abi_encoded_it(owner, receiver, number):
    cases = every_function(owner, receiver, number)
    assert actions(*(data for data, _ in cases)) == [action for _, expected in cases for action in expected]


def test_one_call_is_decoded_alike_without_a_frame():
    for data, expected in every_function(OWNER, RECEIVER, 7):
        assert actions_of_call("0x" + data.hex(), CALLER, CONTRACT) == [(False, *action) for action in expected]


def test_every_function_is_found_inside_a_multicall():
    cases = every_function(OWNER, RECEIVER, 2**255 + 1)
    found = decoded(call("aggregate", ["(address,bytes)[]"], [(CONTRACT, data) for data, _ in cases]))["call_actions"]
    expected = [action for _, asked in cases for action in asked]
    assert found.select("action", "token", "receiver", "amount").rows() == [(a[0], a[1], a[3], a[4]) for a in expected]
    assert found["position"].to_list() == list(range(len(expected)))
    assert found["nested"].all()


def packed(data):
    return b"\0" + bytes.fromhex(TOKEN[2:]) + bytes(32) + len(data).to_bytes(32) + data


def safe(target, data):
    types = [A, U, "bytes", "uint8", U, U, U, A, A, "bytes"]
    return call("execTransaction", types, target, 0, data, 0, 0, 0, 0, "0x" + "0" * 40, "0x" + "0" * 40, b"sig")


@pytest.mark.parametrize(
    ("data", "token", "owner"),
    [
        (call("aggregate3", ["(address,bool,bytes)[]"], [(TOKEN, True, PAY)]), TOKEN, None),
        (call("aggregate3Value", ["(address,bool,uint256,bytes)[]"], [(TOKEN, False, 0, PAY)]), TOKEN, None),
        (call("execute", [A, U, "bytes"], TOKEN, 0, PAY), TOKEN, CONTRACT),
        (call("executeBatch", ["(address,uint256,bytes)[]"], [(TOKEN, 0, PAY)]), TOKEN, CONTRACT),
        (call("execute", ["bytes32", "bytes"], bytes(32), bytes.fromhex(TOKEN[2:]) + bytes(32) + PAY), TOKEN, CONTRACT),
        (safe(TOKEN, PAY), TOKEN, CONTRACT),
        (call("execTransactionFromModule", [A, U, "bytes", "uint8"], TOKEN, 0, PAY, 0), TOKEN, CONTRACT),
        (safe(OTHER, call("multiSend", ["bytes"], packed(b"odd") + packed(PAY))), TOKEN, CONTRACT),
        (call("multicall", ["bytes[]"], [PAY]), None, None),
    ],
    ids=range(9),
)
def test_a_wrapped_call_has_its_token_and_owner_where_the_wrapper_tells_them(data, token, owner):
    assert actions(data) == [("transfer", token, owner, RECEIVER, "7", None)]


def user_operations(*operations):
    rows = [(sender, 0, b"", data, bytes(32), 0, bytes(32), b"", b"sig") for sender, data in operations]
    return call("handleOps", ["(address,uint256,bytes,bytes,bytes32,uint256,bytes32,bytes,bytes)[]", A], rows, CALLER)


def redemption(*accounts):
    chain = "(address,address,bytes32,(address,bytes,bytes)[],uint256,bytes)[]"
    contexts = [encode([chain], [[(CALLER, by, bytes(32), [], 0, b"s") for by in (CALLER, root)]]) for root in accounts]
    executions = [bytes.fromhex(TOKEN[2:]) + bytes(32) + PAY] * 2
    return call("redeemDelegations", ["bytes[]", "bytes32[]", "bytes[]"], contexts, [bytes(32)] * 2, executions)


@pytest.mark.parametrize(
    "data",
    [
        user_operations(*((sender, call("execute", [A, U, "bytes"], TOKEN, 0, PAY)) for sender in (OWNER, OTHER))),
        redemption(OWNER, OTHER),
        call("aggregate", ["(address,bytes)[]"], [(account, safe(TOKEN, PAY)) for account in (OWNER, OTHER)]),
    ],
    ids=["bundle", "delegations", "relayed safes"],
)
def test_each_smart_account_in_a_bundle_owns_what_its_part_moves(data):
    ran = [("execute", None, account, None, None, None) for account in (OWNER, OTHER)]
    assert actions(data) == [*ran, *(("transfer", TOKEN, account, RECEIVER, "7", None) for account in (OWNER, OTHER))]


def test_batches_that_share_one_long_array_give_no_more_actions_than_there_are_words():
    batch = call("transferFrom", ["(address,address,uint160,address)[]"], [(OWNER, RECEIVER, 1, TOKEN)] * 300)
    heads = b"".join(batch[:4] + (32 + 36 * later).to_bytes(32) for later in reversed(range(300)))
    assert 300 <= len(actions(heads + batch[36:])) <= len(heads + batch) // 32


@given(st.integers(0, 400))
def test_cut_call_data_gives_the_actions_that_it_holds_whole(length):
    data = call("aggregate", ["(address,bytes)[]"], [(TOKEN, PULL), (OTHER, PULL)])
    whole = length >= data.index(PULL) + len(PULL)
    assert actions(data[:length]) == [("transfer_from", TOKEN, OWNER, RECEIVER, "7", None)] * whole


def test_a_selector_without_its_layout_is_no_action():
    not_an_address = PULL[:36] + b"\xff" * 32 + PULL[68:]
    half_a_byte_off = bytes.fromhex("12345678a" + PULL.hex() + "0")
    not_a_flag = call("setApprovalForAll", [A, "bool"], RECEIVER, True)[:-1] + b"\2"
    assert actions(not_an_address, half_a_byte_off, not_a_flag) == []


def test_a_batch_that_claims_a_huge_length_gives_only_what_it_holds():
    data = call("transferFrom", ["(address,address,uint160,address)[]"], [(OWNER, RECEIVER, 1, TOKEN)])
    assert len(actions(data[:36] + (2**40).to_bytes(32) + data[68:])) == 1


def test_calls_are_the_transactions_with_call_data_or_a_method():
    rows = pl.DataFrame(
        [
            (CONTRACT, "0x", None),
            (None, "0x" + PULL.hex(), None),
            (CONTRACT, "deprecated", None),
            (CONTRACT, "0x4e71d92d", None),
            (CONTRACT, "0x01", None),
            (CONTRACT, None, "Claim"),
            (CONTRACT, None, "0x4e71d92d"),
        ],
        schema=["to_address", "input", "method"],
        orient="row",
    )
    facts = decode_calls(rows)
    assert facts["calls"].select("selector", "method", "input_bytes").rows() == [
        ("0x4e71d92d", None, 4),
        (None, None, 1),
        (None, "Claim", 0),
        ("0x4e71d92d", None, 0),
    ]
    assert (facts["calls"].schema, facts["call_actions"].schema) == (CALLS, CALL_ACTIONS)
    assert facts["call_actions"].is_empty()
    assert decode_calls(rows.clear())["calls"].is_empty()
