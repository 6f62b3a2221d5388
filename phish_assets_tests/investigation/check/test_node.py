"""Checks with a node: real contracts on anvil, and nodes that fail."""

import json
import os
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from phish_assets.chain.chains import MAINNET
from phish_assets.investigation.check.node import Node
from phish_assets.service.histories import read_rows
from phish_assets.sources.live.settings import LiveSettings
from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.crawl.anvil import Anvil
from phish_assets_tests.investigation.check.requests import (
    DOLLAR,
    ETHER,
    STRANGER,
    USDT,
    USER,
    a_call,
    answers,
    approve,
    batch,
    permit,
    transaction,
    transfer,
)  # fmt: skip

CONTRACTS = Path(__file__).parents[2] / "detectors" / "contracts" / "bytecode.json"
KEY = "a-secret-key"
MINT = call("mint", ["uint256"], 1)


@pytest.fixture
def anvil():
    if not os.environ.get("PHISH_TEST_ANVIL"):
        pytest.skip("set PHISH_TEST_ANVIL to the anvil binary")
    with closing(Anvil(os.environ["PHISH_TEST_ANVIL"], start=1_700_000_000)) as started:
        yield started


@pytest.mark.slow
def test_drains_are_stopped_and_their_honest_twins_pass(anvil):
    bytecode = json.loads(CONTRACTS.read_text())
    token, drainer, lure, collection, pool = (
        anvil.send(address("maker"), None, bytes.fromhex(bytecode[name][2:]))
        for name in ("Token", "Drainer", "Lure", "Collection", "Pool")
    )
    anvil.call("anvil_setCode", USDT, anvil.call("eth_getCode", token, "latest"))
    for asset, holder in ((USDT, USER), (token, pool)):
        anvil.send(USER, asset, call("give", ["address", "uint256"], holder, 5_000 * DOLLAR))
    anvil.send(USER, USDT, approve(drainer))
    swap = call("swap", ["address", "address", "address", "uint256"], USER, USDT, token, 900 * DOLLAR)
    drain = transaction(drainer, call("drain", ["address"] * 4, USDT, USER, STRANGER, address("affiliate")))
    expected = [
        ("block", "spender_is_no_contract", permit(STRANGER, 20 * DOLLAR, USDT)),
        ("review", "open_ended_grant", permit(pool, token=USDT)),
        ("block", "drain", drain),
        ("block", "payable_lure", transaction(lure, MINT, ETHER // 10)),
        ("review", "reverts", transaction(pool, swap)),
        ("allow", None, batch(a_call(USDT, approve(pool, 900 * DOLLAR)), a_call(pool, swap))),
        ("allow", None, transaction(collection, MINT, ETHER // 10)),
        ("allow", None, transaction(USDT, transfer(STRANGER, 900 * DOLLAR))),
        ("allow", None, transaction(STRANGER, wei=ETHER)),
        ("allow", None, transaction(USDT, approve(drainer, 0))),
    ]
    requests = [request for *_, request in expected]
    with closing(Node(LiveSettings(rpc_url=anvil.url), deadline_seconds=30)) as node:
        found = answers(*requests, node=node)
        assert found == [answers(request, node=node)[0] for request in requests]
        friend = address("friend")
        paid = {"hash": f"0x{1:064x}", "timeStamp": 1_700_000_000, "from": USER, "to": friend, "value_wei": ETHER}
        payments = [transaction(payee, wei=ETHER) for payee in (friend[:7] + STRANGER[7:-5] + friend[-5:], friend)]
        mistaken, intended = answers(*payments, node=node, history=read_rows([paid], USER, MAINNET))
    assert (mistaken["rules"], intended["decision"]) == (["address_poisoning"], "allow")
    assert mistaken["decision"] != "allow"
    assert [(one["decision"], next(iter(one["rules"]), None)) for one in found] == [row[:2] for row in expected]
    assert "you send 5,000 USDT" in found[2]["effects"]
    assert f"you send 900 USDT to {pool}" in found[5]["effects"] and "you receive 900,000,000" in found[5]["effects"]
    assert found[6]["effects"] == f"you send 0.1 ETH to {collection}; you receive NFT #0 of {collection}"
    assert answers(drain)[0]["decision"] == "allow"  # only the simulation shows it


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"error": {"code": -32601, "message": f"no such method for {KEY}"}}, "refused eth_simulateV1"),
        ({"result": [{"calls": []}]}, "left out"),
        ({"result": 5}, "malformed"),
        ("other chain", "serves chain 10"),
        ("silence", "did not answer"),
    ],
)
def test_a_failing_node_costs_only_what_it_would_have_told(reply, said):
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if reply == "silence":
                over.wait()
                return
            chain = {"result": "0xa" if reply == "other chain" else "0x1"}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(chain if asked["method"] == "eth_chainId" else reply).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings = LiveSettings(rpc_url=f"http://127.0.0.1:{server.server_port}/{KEY}")
        with closing(Node(settings, deadline_seconds=0.1 if reply == "silence" else 30)) as node:
            [answer] = answers(transaction(USDT, approve(STRANGER)), node=node)
        over.set()
        server.shutdown()
    assert answer["rules"] == ["open_ended_grant"]
    assert said in answer["unchecked"] and "is a contract" in answer["unchecked"] and KEY not in json.dumps(answer)
