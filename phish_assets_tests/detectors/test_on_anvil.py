"""Real contracts on a real node, read as `phish scan --blocks` reads them."""

import json
import os
from pathlib import Path

import pytest

from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.crawl.anvil import Anvil
from phish_assets_tests.detectors.scenes import DOLLAR, ETHER, PAIR_AND_NUMBER, USDT, approve, multicall, pull
from phish_assets_tests.helpers import phish_rows

BYTECODE = json.loads((Path(__file__).with_name("contracts") / "bytecode.json").read_text())
LOOT = 5_000 * DOLLAR
MINT = call("mint", ["uint256"], 1)


@pytest.fixture
def node():
    if not os.environ.get("PHISH_TEST_ANVIL"):
        pytest.skip("set PHISH_TEST_ANVIL to the anvil binary")
    anvil = Anvil(os.environ["PHISH_TEST_ANVIL"], start=1_700_000_000)
    yield anvil
    anvil.close()


@pytest.mark.slow
def test_thefts_are_found_and_their_honest_twins_are_not(node):
    def send(sender, receiver, data=b"", wei=0):
        node.call("anvil_setBalance", address(sender), hex(100 * ETHER))
        node.time += 60
        node.call("evm_setNextBlockTimestamp", node.time)
        request = {"from": address(sender), "to": receiver, "data": "0x" + data.hex(), "value": hex(wei)}
        receipt = node.call("eth_sendTransactionSync", request)
        assert receipt["status"] == "0x1"
        return receipt["contractAddress"]

    def give(token, owner):
        send("bank", token, call("give", ["address", "uint256"], owner, 2 * LOOT))

    def holder(name, spender):
        give(USDT, address(name))
        send(name, USDT, approve(spender))
        return address(name)

    token, drainer, lure, forger, collection, pool = (
        send(f"maker of {name}", None, bytes.fromhex(BYTECODE[name][2:]))
        for name in ("Token", "Drainer", "Lure", "Forger", "Collection", "Pool")
    )
    node.call("anvil_setCode", USDT, node.call("eth_getCode", token, "latest"))
    operator, affiliate, friend = map(address, ("operator", "affiliate", "friend"))
    lookalike = friend[:7] + address("lookalike")[7:-5] + friend[-5:]

    first, second = holder("first victim", drainer), holder("second victim", drainer)
    send("kit", drainer, multicall(USDT, pull(first, operator, LOOT // 5), pull(first, affiliate, LOOT * 4 // 5)))
    send("kit", drainer, call("drain", ["address"] * 4, USDT, second, operator, affiliate))
    send("thief", USDT, pull(holder("third victim", address("thief")), address("thief"), LOOT))
    send("lured", lure, call("SecurityUpdate", []), 1_234_567_890_123_456_789)
    send("would-be collector", lure, MINT, ETHER // 10)
    give(USDT, address("payer"))
    send("payer", USDT, call("transfer", ["address", "uint256"], friend, LOOT))
    send("poisoner", forger, call("forge", PAIR_AND_NUMBER, address("payer"), lookalike, LOOT))

    give(token, pool)
    send(
        "trader",
        pool,
        call("swap", ["address", "address", "address", "uint256"], holder("trader", pool), USDT, token, LOOT),
    )
    send(
        "solver", pool, call("swap", ["address", "address", "address", "uint256"], address("trader"), USDT, token, LOOT)
    )
    send("collector", collection, MINT, ETHER // 10)
    send("exchange", address("deposit"), wei=ETHER // 200)
    send("exchange", USDT, pull(holder("deposit", address("exchange")), address("cold wallet"), LOOT))
    node.finalize()

    newest = int(node.call("eth_blockNumber"), 16)
    rows = phish_rows("scan", "--blocks", f"1:{newest - 2}", PHISH_RPC_URL=node.url)
    found = {(row["kind"], row["address"]): set(row["victims"]) for row in rows}
    assert found == {
        **{("approval_theft", party): {first, second} for party in (address("kit"), drainer, operator, affiliate)},
        ("approval_theft", address("thief")): {address("third victim")},
        ("payable_lure", lure): {address("lured"), address("would-be collector")},
        ("address_poisoning", lookalike): {address("payer")},
    }
