import json
from dataclasses import replace

import pytest
from eth_abi import encode

from phish_assets.chain.chains import MAINNET
from phish_assets.detectors.standings import Standings
from phish_assets.engine.policy import Policy
from phish_assets.investigation.check.checking import check_requests
from phish_assets.investigation.check.knowledge import Knowledge
from phish_assets.investigation.check.parsing import split_requests
from phish_assets.service.histories import read_rows
from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.investigation.check.requests import (
    COLLECTION,
    DOLLAR,
    ETHER,
    LISTED,
    PERMIT2,
    SAFE,
    SERVICE,
    STRANGER,
    UNISWAP,
    UNLIMITED,
    USDC,
    USDT,
    USER,
    WETH,
    ZERO,
    a_call,
    answers,
    approve,
    batch,
    permit,
    transaction,
    transfer,
    typed,
)  # fmt: skip

METAMASK, MULTICALL3 = "0x63c0c19a282a1b52b07dd5a65b58948a07dae32b", "0xca11bde05977b3631167028862be2a173976ca11"
MULTI_SEND = "0x40a2accbd92bca938b02010e17a5b8929b49130d"
LURE = transaction(STRANGER, call("SecurityUpdate", []), 1_234_567_890_123_456_789)
PERMIT_TYPES = {"Permit": [{"name": "spender", "type": "address"}, {"name": "value", "type": "uint256"}]}
SIGN_IN = "shop.example wants you to sign in with your Ethereum account:\n"
APPROVE_ALL = call("setApprovalForAll", ["address", "bool"], STRANGER, True)


def item(kind, token, amount, to=None, id=0, end=None):
    amounts = {"startAmount": amount, "endAmount": amount if end is None else end}
    return {"itemType": kind, "token": token, "identifierOrCriteria": id, **amounts, "recipient": to}


def listing(*asked, offered=None):
    return {"offerer": USER, "offer": offered or [item(2, COLLECTION, 1, id=7)], "consideration": list(asked)}


def seaport(*asked, **more):
    return typed("OrderComponents", listing(*asked, **more))


def blur(price, fees=()):
    order = {"trader": USER, "side": 1, "collection": COLLECTION, "tokenId": 7, "paymentToken": ZERO, "price": price}
    return typed("Order", order | {"fees": [{"recipient": STRANGER, "rate": rate} for rate in fees]})


def cow(bought, receiver=ZERO):
    sold = {"sellToken": USDC, "sellAmount": 2_500 * DOLLAR}
    return typed("Order", sold | {"buyToken": WETH, "buyAmount": bought, "receiver": receiver})


def uniswap_x(recipient, spender="0x6000da47483062a0d734ba3dc7576ce6a0b645c4"):
    output = {"token": WETH, "startAmount": ETHER, "endAmount": ETHER, "recipient": recipient}
    message = {"permitted": {"token": USDC, "amount": 2_500 * DOLLAR}, "spender": spender}
    return typed("PermitWitnessTransferFrom", message | {"witness": {"info": {"swapper": USER}, "outputs": [output]}})


def rarible(payee):
    def side(asset_class, types, values, amount):
        return {"assetType": {"assetClass": asset_class, "data": "0x" + encode(types, values).hex()}, "value": amount}

    sides = {
        "makeAsset": side("0x73ad2146", ["address", "uint256"], [COLLECTION, 7], 1),
        "takeAsset": side("0xaaaebeba", [], [], ETHER),
    }
    payouts = encode(["((address,uint96)[],(address,uint96)[])"], [([(payee, 10_000)], [])])
    return typed("Order", sides | {"maker": USER, "dataType": "0x4c234266", "data": "0x" + payouts.hex()})


def safe(to, data, operation=0, **more):
    return typed("SafeTx", {**a_call(to, data), "operation": operation, **more}, SAFE)


def multi_send(to, data):
    return call("multiSend", ["bytes"], b"\0" + bytes.fromhex(to[2:]) + bytes(32) + len(data).to_bytes(32) + data)


def own_batch(*calls):
    inner = encode(["(address,uint256,bytes)[]"], [calls])
    return transaction(USER, call("execute", ["bytes32", "bytes"], b"\x01" + bytes(31), inner))


def delegation(delegate):
    return transaction(USER, authorizationList=[{"address": delegate, "chainId": "0x1", "nonce": "0x0"}])


def message(text, method="personal_sign", **more):
    return {"method": method, "params": [text, USER], **more}


ALLOWED = {
    "payment": transaction(STRANGER, wei=ETHER),
    "bounded approval": transaction(USDC, approve(STRANGER, 500 * DOLLAR)),
    "approval of a protocol": transaction(USDC, approve(UNISWAP)),
    "approval of a known service": transaction(USDC, approve(SERVICE)),
    "revocation of a thief": transaction(USDC, approve(LISTED, 0)),
    "revocation at a listed token": transaction(LISTED, approve(STRANGER, 0)),
    "revocation on another chain": transaction(USDC, approve(LISTED, 0), chainId="0x89"),
    "decrease": transaction(USDC, call("decreaseAllowance", ["address", "uint256"], LISTED, 5)),
    "lockdown": transaction(PERMIT2, call("lockdown", ["(address,address)[]"], [(USDC, LISTED)])),
    "revocation beside a payment": batch(a_call(USDC, approve(LISTED, 0)), a_call(STRANGER, wei=ETHER)),
    "permit of nothing": permit(LISTED, 0),
    "small permit": permit(STRANGER, 20 * DOLLAR),
    "listing": seaport(item(0, ZERO, ETHER, USER), item(0, ZERO, ETHER // 40, STRANGER)),
    "private listing": seaport(item(0, ZERO, ETHER, USER), item(2, COLLECTION, 1, STRANGER, 7)),
    "bid": seaport(item(2, COLLECTION, 1, USER, 7), item(1, WETH, 10**16, STRANGER), offered=[item(1, WETH, ETHER)]),
    "blur": blur(ETHER, [500]),
    "cow": cow(ETHER),
    "uniswap x": uniswap_x(USER),
    "rarible": rarible(USER),
    "safe's batch": safe(MULTI_SEND, multi_send(USDC, transfer(STRANGER, DOLLAR)), 1),
    "wallet's own delegate": delegation(METAMASK),
    "end of a delegation": delegation(ZERO),
    "sign-in": message("0x" + SIGN_IN.encode().hex(), origin="https://shop.example"),
    "vote": typed("Vote", {"choice": 1}),
}
STOPPED = {
    "review open_ended_grant": [
        transaction(USDC, approve(STRANGER)),
        transaction(USDC, approve(STRANGER, 10**7 * DOLLAR), sender=None),
        transaction(COLLECTION, APPROVE_ALL),
        transaction(COLLECTION, call("multicall", ["bytes[]"], [APPROVE_ALL])),
        own_batch((USDC, 0, approve(STRANGER))),
        safe(MULTI_SEND, multi_send(USDC, approve(STRANGER)), 1),
        typed("Permit", {"holder": USER, "spender": STRANGER, "allowed": "false"}, USDC),
        typed("PermitBatch", {"details": [{"token": USDC, "amount": 2**160 - 1}], "spender": STRANGER}, PERMIT2),
        typed("Permit", {"spender": STRANGER, "value": hex(UNLIMITED), "allowed": False}, USDC, PERMIT_TYPES),
    ],
    "block suspect": [
        transaction(LISTED, wei=1),
        transaction(LISTED, approve(STRANGER, 0), ETHER),
        transaction(USDC, transfer(LISTED, DOLLAR), sender=None),
        batch(a_call(USDC, approve(STRANGER, 0)), a_call(USDC, approve(LISTED, 1))),
        own_batch((LISTED, ETHER, b"")),
        permit(str(int(LISTED, 16))),
        delegation(LISTED),
    ],
    "review suspect_named": [transaction(UNISWAP, call("swapTo", ["address"], LISTED))],
    "block public_spender": [transaction(USDC, approve(MULTICALL3, 5))],
    "review permit_to_stranger": [permit(STRANGER, 50_000 * DOLLAR), uniswap_x(USER, STRANGER)],
    "review kit_address": [transaction(USDC, approve("0x0000" + "ab" * 16 + "0000", 500 * DOLLAR))],
    "review malformed_call": [transaction(USDT, approve(STRANGER)[:-1])],
    "review sweep": [batch(*(a_call(token, transfer(STRANGER, 10**9)) for token in (USDC, USDT, WETH)))],
    "review hidden_transfer": [
        transaction(
            SAFE,
            call(
                "aggregate",
                ["(address,bytes)[]"],
                [(USDC, call("transferFrom", ["address", "address", "uint256"], USER, STRANGER, 10**9))],
            ),
        )
    ],
    "review payable_lure": [transaction(STRANGER, call("claim", []), 10**14 + 1, sender=None)],
    "block payable_lure": [LURE, own_batch((STRANGER, ETHER + 1, call("SecurityUpdate", [])))],
    "block order_for_nothing": [
        seaport(),
        seaport(item(2, COLLECTION, 1, STRANGER, 7)),
        seaport(item(0, ZERO, 1, USER)),
        seaport(item(0, ZERO, ETHER, USER, end=0)),
        seaport(item(2, SAFE, 1, USER), offered=[item(2, SAFE, 1), item(2, COLLECTION, 1, id=7)]),
        typed("BulkOrder", {"tree": [[listing(item(0, ZERO, ETHER, USER)), listing()]]}),
        blur(0),
        cow(0),
    ],
    "review proceeds_to_other": [
        seaport(item(0, ZERO, ETHER, STRANGER)),
        blur(ETHER, [10_000]),
        blur(ETHER, [9_000]),
        cow(ETHER, STRANGER),
        uniswap_x(STRANGER),
        rarible(STRANGER),
    ],
    "review order_for_little": [cow(ETHER // 1000), seaport(item(1, STRANGER, ETHER, USER))],
    "review opaque_order": [typed("Root", {"root": "0x" + "ab" * 32})],
    "review takeover": [
        delegation(STRANGER),
        delegation(MULTICALL3),
        {"method": "wallet_signAuthorization", "params": [{"contractAddress": STRANGER, "chainId": 0}]},
        safe(STRANGER, b"", 1),
        safe(STRANGER, multi_send(USDC, transfer(STRANGER, 1)), 1),
        safe(SAFE, call("enableModule", ["address"], STRANGER)),
        transaction(SAFE, call("upgradeTo", ["address"], STRANGER)),
    ],
    "review gas_refund": [safe(STRANGER, b"", gasPrice=10**9, refundReceiver=STRANGER)],
    "block raw_hash": [message("0x" + "ab" * 32, "eth_sign")],
    "review opaque_message": [message("0x" + "ab" * 32)],
    "block foreign_sign_in": [message(SIGN_IN, origin="https://shop.example.test")],
    "review wrong_chain": [permit(UNISWAP, chain=56), transaction(STRANGER, wei=1, chainId="0x38")],
    "review unreadable": [
        None,
        {"method": "eth_sendTransaction"},
        {"method": "wallet_somethingNew", "params": [{}]},
        transaction("0x12", wei=1),
        transaction(STRANGER, wei=2**200),
        transaction(USDC, approve(UNISWAP), input="0x" + approve(STRANGER).hex()),
        {"method": "eth_signTypedData_v4", "params": [USER, "{"]},
        permit(STRANGER, -1),
        batch(),
        batch(*[a_call(STRANGER)] * 1001),
    ],
}
EVERY_REQUEST = [*ALLOWED.values(), *(request for requests in STOPPED.values() for request in requests)]


def test_honest_requests_are_allowed():
    found = dict(zip(ALLOWED, answers(*ALLOWED.values()), strict=True))
    assert {name: answer["reasons"] for name, answer in found.items() if answer["decision"] != "allow"} == {}


@pytest.mark.parametrize("expected", STOPPED)
def test_each_danger_is_stopped_by_its_rule(expected):
    found = [" ".join([answer["decision"], *answer["rules"]]) for answer in answers(*STOPPED[expected])]
    assert found == [expected] * len(found)


def test_an_answer_does_not_depend_on_its_batch():
    requests = [*EVERY_REQUEST, *(transaction(USDC, approve(STRANGER), sender=address(owner)) for owner in range(20))]
    assert answers(*requests) == [answers(request)[0] for request in requests]


def test_effects_say_what_leaves_what_comes_back_and_who_may_spend():
    allowance = call("approve", ["address", "address", "uint160", "uint48"], USDC, UNISWAP, 5 * DOLLAR, 86_400)
    calls, order = answers(
        batch(a_call(USDT, transfer(STRANGER, 1_200_500_000)), a_call(PERMIT2, allowance)), cow(ETHER)
    )
    assert calls["effects"] == (
        f"you send 1,200.5 USDT to {STRANGER}; {UNISWAP} (Uniswap) may spend 5 USDC until 1970-01-02 00:00 UTC"
    )
    assert "simulation" in calls["unchecked"] and "history" in calls["unchecked"]
    assert order["effects"] == "you give 2,500 USDC and receive 1 WETH"
    assert [(one["type"], one["asset"], one["amount"]) for one in order["changes"]] == [
        ("send", USDC, "2500000000"),
        ("receive", WETH, str(ETHER)),
    ]


def test_a_detector_that_is_off_stops_nothing():
    [answer] = check_requests([LURE], Knowledge.of(Standings(), Policy((("payable_lure", "off"),))))
    assert answer["decision"] == "allow"


@pytest.mark.parametrize("baited", [True, False])
def test_a_history_shows_a_lookalike_recipient(baited):
    friend = address("friend")
    lookalike = friend[:7] + STRANGER[7:-5] + friend[-5:]
    moves = [(USER, friend, ETHER), (lookalike, USER, 1)][: 1 + baited]
    rows = [
        {"hash": f"0x{at:064x}", "timeStamp": 1_700_000_000 + at, "from": payer, "to": payee, "value_wei": wei}
        for at, (payer, payee, wei) in enumerate(moves, 1)
    ]
    requests = [transaction(USDC, transfer(payee, 900 * DOLLAR)) for payee in (lookalike, friend, STRANGER)]
    mistaken, *intended = answers(*requests, history=read_rows(rows, USER, MAINNET))
    assert mistaken["rules"] == ["address_poisoning"] and friend in mistaken["reasons"]
    assert [answer["decision"] for answer in intended] == ["allow", "allow"]


def _places(value, path=()):
    yield path
    entries = value.items() if isinstance(value, dict) else enumerate(value[:3]) if isinstance(value, list) else ()
    for key, entry in entries:
        yield from _places(entry, (*path, key))


def _replaced(value, path, junk):
    if not path:
        return junk
    copy = value.copy()
    copy[path[0]] = _replaced(value[path[0]], path[1:], junk)
    return copy


@pytest.mark.parametrize(
    "junk",
    [None, True, -1, 0, 1.5, 2**256 - 1, "", "0x", "\ud800<b>", "9" * 5000, [], [[]], {}, {"a": 1}],
    ids=lambda junk: ascii(junk)[:12],
)
@pytest.mark.slow
def test_no_value_in_any_place_loses_a_batch(junk):
    broken = [_replaced(request, path, junk) for request in EVERY_REQUEST for path in _places(request)]
    found = answers(*broken)
    assert len(found) == len(broken) and json.dumps(found, ensure_ascii=False).encode()
    assert all(answer["decision"] == "review" for answer in found if "unreadable" in answer["rules"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_holds_one_request_a_list_or_one_a_line(encoding):
    line = json.dumps(LURE)
    assert split_requests(json.dumps(LURE, indent=2).encode(encoding)) == [LURE]
    assert split_requests(f"[{line},\n{line}]".encode(encoding)) == [LURE, LURE]
    first, broken, last = answers(*split_requests(f"{line}\r\n\r\n{line[:30]}\r\n{line}\r\n".encode(encoding)))
    assert first == last and broken["decision"] == "review" and "line 3" in broken["reasons"]
    assert len(split_requests(json.dumps(LURE, indent=2)[:-1].encode(encoding))) == 1


def test_protocols_own_samples_are_allowed(real_data):
    samples = split_requests((real_data / "requests" / "protocol-samples.jsonl").read_bytes())
    decisions = [answer["decision"] for answer in check_requests(samples, Knowledge())]
    assert decisions.count("allow") >= 0.85 * len(decisions) and "block" not in decisions


def test_a_spender_whose_users_are_repaid_is_no_stranger_until_it_is_listed():
    knowledge = replace(Knowledge.of(Standings.of([LISTED])), established=frozenset([STRANGER, LISTED]))
    found = check_requests([permit(STRANGER), permit(LISTED)], knowledge)
    assert [answer["decision"] for answer in found] == ["allow", "block"]
