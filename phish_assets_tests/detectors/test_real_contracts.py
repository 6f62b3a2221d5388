"""Published contracts on a real node: honest use of each gives no finding, and a theft through each is found."""

import json
import os
import re
import tarfile
from pathlib import Path

import coincurve
import polars as pl
import pytest
from eth_abi import encode
from eth_hash.auto import keccak

from phish_assets.chain.tokens import PERMIT2
from phish_assets_tests.chain.encoding import address, call, topic
from phish_assets_tests.crawl.anvil import Anvil
from phish_assets_tests.detectors.scenes import DOLLAR, ETHER, USDT, approve, approve_all, multicall, pull
from phish_assets_tests.detectors.test_on_anvil import BYTECODE
from phish_assets_tests.helpers import phish_rows

pytestmark = pytest.mark.slow

WETH, ENTRY_POINT = "0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2", "0x0000000071727de22e5e9d8baf0edac6f37da032"
SEAPORT, NOBODY = "0x0000000000000068f116a894984e2db1123eb395", "0x" + "0" * 40
A, U, B32, LOOT, FOREVER = "address", "uint256", "bytes32", 5_000 * DOLLAR, 2**40
# The npm package of each contract, by the start of its archive's name.
PACKAGES = {
    "canonical-weth": ["WETH9.json"],
    "safe-global-safe-contracts": ["Safe.json", "SafeProxy.json"],
    "account-abstraction-contracts": ["EntryPoint.json", "SimpleAccountFactory.json"],
    "uniswap-v2-core": ["UniswapV2Factory.json"],
    "opensea-seaport-js": ["Seaport.json", "ConduitController.json", "LocalConduitController.json", "TestERC721.json"],
    "uniswap-v4-periphery": ["DeployPermit2.sol"],
}
USER_OPERATION = f"({A},{U},bytes,bytes,{B32},{U},{B32},bytes,bytes)"
ITEM = f"uint8,{A},{U},{U},{U}"
ORDER = f"({A},{A},({ITEM})[],({ITEM},{A})[],uint8,{U},{U},{B32},{U},{B32},{U})"


def published(folder):
    """The code of each contract, by its name."""
    codes = {}
    for package, names in PACKAGES.items():
        with tarfile.open(next(Path(folder).glob(f"{package}-*.tgz")), "r|gz") as archive:
            for member in archive:
                if member.isfile() and (path := Path(member.name)).name in names:
                    text = archive.extractfile(member).read().decode()
                    digits = (
                        json.loads(text)["bytecode"] if path.suffix == ".json" else re.search(r'hex"(\w+)"', text)[1]
                    )
                    codes[path.stem] = bytes.fromhex(digits.removeprefix("0x"))
    return codes


class Signer:
    def __init__(self, name):
        self.key = coincurve.PrivateKey(keccak(name.encode()))
        self.address = "0x" + keccak(self.key.public_key.format(False)[1:])[-20:].hex()

    def sign(self, message):
        signature = self.key.sign_recoverable(keccak(message), hasher=None)
        return signature[:64] + bytes([27 + signature[64]])


class World:
    """Plays every scene once. `thefts` has each victim with the accounts that took part in robbing it."""

    def __init__(self, node, codes):
        self.node, self.codes, self.receipts, self.thefts, self.honest = node, codes, [], {}, []
        codes |= {name: bytes.fromhex(BYTECODE[name][2:]) for name in ("Token", "Drainer")}
        for place, name in ((USDT, "Token"), (WETH, "WETH9"), (ENTRY_POINT, "EntryPoint")):
            self.deploy(name, at=place)
        node.call("anvil_setCode", PERMIT2, "0x" + codes["DeployPermit2"].hex())
        for scene in (self.wrapping_and_swapping, self.safes, self.user_operations, self.permit2, self.seaport):
            scene()
        node.finalize()

    def send(self, sender, receiver, data=b"", wei=0):
        self.node.call("anvil_setBalance", sender, hex(100 * ETHER))
        self.node.time += 60
        self.node.call("evm_setNextBlockTimestamp", self.node.time)
        request = {"from": sender, "to": receiver, "data": "0x" + data.hex(), "value": hex(wei), "gas": hex(16_000_000)}
        receipt = self.node.call("eth_sendTransactionSync", request)
        assert receipt["status"] == "0x1"
        self.receipts.append((self.node.time, request, receipt))
        return receipt["contractAddress"]

    def ask(self, contract, name, types=(), *arguments):
        request = {"to": contract, "data": "0x" + call(name, list(types), *arguments).hex()}
        return bytes.fromhex(self.node.call("eth_call", request, "latest")[2:])

    def deploy(self, name, *addresses, at=None):
        made = self.send(
            address(f"maker {len(self.receipts)}"), None, self.codes[name] + encode([A] * len(addresses), addresses)
        )
        if at:
            self.node.call("anvil_setCode", at, self.node.call("eth_getCode", made, "latest"))
        return at or made

    def give(self, owner, amount=LOOT):
        self.send(address("bank"), USDT, call("give", [A, U], owner, amount))
        return owner

    def wrapping_and_swapping(self):
        factory, trader, victim = self.deploy("UniswapV2Factory", NOBODY), address("trader"), address("wrapper")
        self.send(trader, factory, call("createPair", [A, A], WETH, USDT))
        pair = self.give("0x" + self.ask(factory, "getPair", [A, A], WETH, USDT)[12:].hex(), 20 * LOOT)
        self.send(trader, WETH, call("deposit", []), 50 * ETHER)
        self.send(trader, WETH, call("transfer", [A, U], pair, 40 * ETHER))
        self.send(trader, pair, call("mint", [A], trader))
        router = self.deploy("Drainer")  # any contract that makes a list of calls
        self.send(trader, WETH, approve(router))
        swap = [
            (WETH, pull(trader, pair, 2 * ETHER)),
            (pair, call("swap", [U, U, A, "bytes"], 0, LOOT // 2, trader, b"")),
        ]
        self.send(address("solver"), router, call("multicall", [f"({A},bytes)[]"], swap))
        self.send(trader, WETH, call("withdraw", [U], ETHER))
        self.honest.append(trader)
        thief = address("thief of WETH")
        self.send(victim, WETH, call("deposit", []), 3 * ETHER)
        self.send(victim, WETH, approve(thief))
        self.send(thief, WETH, pull(victim, thief, 3 * ETHER))
        self.thefts[victim] = {thief}

    def safes(self):
        owner, singleton = address("owner of safes"), self.deploy("Safe")

        def execute(safe, target, data):
            approved = encode([A, U], [owner, 0]) + b"\1"  # an owner's own transaction needs no signature
            types = [A, U, "bytes", "uint8", U, U, U, A, A, "bytes"]
            self.send(
                owner, safe, call("execTransaction", types, target, 0, data, 0, 0, 0, 0, NOBODY, NOBODY, approved)
            )

        def with_module(payee, amount):
            safe, module = self.give(self.deploy("SafeProxy", singleton)), self.deploy("Drainer")
            types = [f"{A}[]", U, A, "bytes", A, A, U, A]
            self.send(owner, safe, call("setup", types, [owner], 1, NOBODY, b"", NOBODY, NOBODY, 0, NOBODY))
            execute(safe, safe, call("enableModule", [A], module))
            payout = call(
                "execTransactionFromModule",
                [A, U, "bytes", "uint8"],
                USDT,
                0,
                call("transfer", [A, U], payee, amount),
                0,
            )
            self.send(address(f"caller of {amount}"), module, multicall(safe, payout))
            return safe, module

        paying, _ = with_module(address("employee"), LOOT // 10)
        execute(paying, USDT, call("transfer", [A, U], address("supplier"), LOOT // 10))
        self.honest.append(paying)
        robbed, module = with_module(thief := address(f"caller of {LOOT}"), LOOT)
        self.thefts[robbed] = {module, thief}

    def user_operations(self):
        factory, signer = self.deploy("SimpleAccountFactory", ENTRY_POINT), Signer("smart")

        def run(salt, *calls):
            self.send(address("bundler"), factory, call("createAccount", [A, U], signer.address, salt))
            account = self.give("0x" + self.ask(factory, "getAddress", [A, U], signer.address, salt)[12:].hex())
            self.node.call("anvil_setBalance", account, hex(ETHER))
            batch = call("executeBatch", [f"{A}[]", f"{U}[]", "bytes[]"], [USDT] * len(calls), [], calls)
            gas, price = ((number << 128 | number).to_bytes(32) for number in (500_000, 10**9))
            operation = (account, 0, b"", batch, gas, 50_000, price, b"")
            digest = self.ask(ENTRY_POINT, "getUserOpHash", [USER_OPERATION], (*operation, b""))
            signed = (*operation, signer.sign(b"\x19Ethereum Signed Message:\n32" + digest))
            self.send(
                address("bundler"),
                ENTRY_POINT,
                call("handleOps", [f"{USER_OPERATION}[]", A], [signed], address("bundler")),
            )
            return account

        shares = (("landlord", LOOT * 4 // 5), ("agent", LOOT // 5))
        self.honest.append(run(0, *(call("transfer", [A, U], address(name), amount) for name, amount in shares)))
        drainer, gang = self.deploy("Drainer"), [address(name) for name in ("kit", "operator", "affiliate")]
        robbed = run(1, approve(drainer))
        self.send(gang[0], drainer, call("drain", [A] * 4, USDT, robbed, *gang[1:]))
        self.thefts[robbed] = {drainer, *gang}

    def permit2(self):
        def signed_transfer(signer, spender, receiver):
            self.send(self.give(signer.address), USDT, approve(PERMIT2))
            permitted = "TokenPermissions(address token,uint256 amount)"
            fields = "TokenPermissions permitted,address spender,uint256 nonce,uint256 deadline"
            kind = f"PermitTransferFrom({fields}){permitted}"
            token = keccak(encode([B32, A, U], [keccak(permitted.encode()), USDT, LOOT]))
            message = keccak(encode([B32, B32, A, U, U], [keccak(kind.encode()), token, spender, 0, FOREVER]))
            signature = signer.sign(b"\x19\x01" + self.ask(PERMIT2, "DOMAIN_SEPARATOR") + message)
            types = [f"(({A},{U}),{U},{U})", f"({A},{U})", A, "bytes"]
            return call(
                "permitTransferFrom", types, ((USDT, LOOT), 0, FOREVER), (receiver, LOOT), signer.address, signature
            )

        seller, reactor = Signer("seller of USDT"), self.deploy("Drainer")
        self.send(address("filler"), WETH, call("deposit", []), 2 * ETHER)
        self.send(address("filler"), WETH, call("transfer", [A, U], reactor, 2 * ETHER))
        taking = signed_transfer(seller, reactor, address("market maker"))
        fill = [(PERMIT2, taking), (WETH, call("transfer", [A, U], seller.address, 2 * ETHER))]
        self.send(address("filler"), reactor, call("multicall", [f"({A},bytes)[]"], fill))
        self.honest.append(seller.address)
        victim, thief = Signer("signer of a permit"), address("thief with a permit")
        self.send(thief, PERMIT2, signed_transfer(victim, thief, thief))
        self.thefts[victim.address] = {thief}

    def seaport(self):
        controller = next(name for name in self.codes if name.endswith("ConduitController"))
        self.deploy("Seaport", self.deploy(controller), at=SEAPORT)
        apes = self.deploy("TestERC721")

        def sell(signer, id, buyer, price):
            self.send(signer.address, apes, call("mint", [A, U], signer.address, id))
            self.send(signer.address, apes, approve_all(SEAPORT))
            items = [(2, apes, id, 1, 1)], [(0, NOBODY, 0, price, price, signer.address)]
            terms = (signer.address, NOBODY, *items, 0, 0, FOREVER, bytes(32), id, bytes(32))
            digest = self.ask(SEAPORT, "information")[32:64] + self.ask(SEAPORT, "getOrderHash", [ORDER], (*terms, 0))
            order = (*terms, 1), signer.sign(b"\x19\x01" + digest)
            self.send(buyer, SEAPORT, call("fulfillOrder", [f"({ORDER},bytes)", B32], order, bytes(32)), price)
            return signer.address

        self.honest.append(sell(Signer("seller of an ape"), 1, address("collector"), ETHER))
        self.thefts[sell(Signer("signer of an order"), 2, address("ape thief"), 1)] = {address("ape thief")}

    def export(self, account, folder):
        """Write the four lists that Etherscan keeps of an account."""
        lists = {name: [] for name in ("txlist", "tokentx", "tokennfttx", "txlistinternal")}
        for time, sent, receipt in self.receipts:
            hash = receipt["transactionHash"]
            place = {"blockNumber": int(receipt["blockNumber"], 16), "timeStamp": time, "hash": hash}
            paid = {"from": sent["from"], "to": sent["to"] or "", "value": int(sent["value"], 16), "isError": 0}
            lists["txlist"].append(
                place | paid | {"input": sent["data"], "contractAddress": receipt["contractAddress"] or ""}
            )
            for event in (
                event for event in receipt["logs"] if event["topics"][0] == topic("Transfer(address,address,uint256)")
            ):
                _, sender, receiver, *id = event["topics"]
                moved = {"from": "0x" + sender[-40:], "to": "0x" + receiver[-40:], "contractAddress": event["address"]}
                quantity = {"tokenID": int(id[0], 16)} if id else {"value": int(event["data"], 16)}
                named = {
                    "tokenName": "Token",
                    "tokenSymbol": "T",
                    "tokenDecimal": 0 if id else 6 if event["address"] == USDT else 18,
                }
                lists["tokennfttx" if id else "tokentx"].append(place | moved | quantity | named)
            for step in self.traces[hash]:
                if (
                    step["traceAddress"]
                    and (inner := step["action"]).get("callType") == "call"
                    and int(inner["value"], 16)
                ):
                    paid = {"from": inner["from"], "to": inner["to"], "value": int(inner["value"], 16), "isError": 0}
                    lists["txlistinternal"].append(place | paid | {"type": "call", "traceId": "0"})
        for name, rows in lists.items():
            own = [
                {key: str(value) for key, value in row.items()} for row in rows if account in (row["from"], row["to"])
            ]
            pl.DataFrame(own, dict.fromkeys(rows[0], pl.String)).write_csv(folder / f"{name}-{account}.csv")


@pytest.fixture(scope="module")
def world():
    if not (os.environ.get("PHISH_TEST_ANVIL") and os.environ.get("PHISH_TEST_CONTRACTS")):
        pytest.skip("set PHISH_TEST_ANVIL to the anvil binary, and PHISH_TEST_CONTRACTS to a folder of npm archives")
    node = Anvil(os.environ["PHISH_TEST_ANVIL"], start=1_700_000_000)
    try:
        played = World(node, published(os.environ["PHISH_TEST_CONTRACTS"]))
        hashes = [receipt["transactionHash"] for _, _, receipt in played.receipts]
        played.traces = {hash: node.call("trace_transaction", hash) for hash in hashes}
        yield played
    finally:
        node.close()


def thefts_in(findings):
    victims = {victim for finding in findings for victim in finding["victims"] or [None]}
    return {
        victim: {found["address"] for found in findings if victim in (found["victims"] or [None])} for victim in victims
    }


def test_blocks_show_each_theft_and_nothing_else(world):
    findings = phish_rows("scan", "--blocks", f"1:{len(world.receipts)}", PHISH_RPC_URL=world.node.url)
    assert thefts_in(findings) == world.thefts


def test_each_victims_exports_show_its_loss_and_no_honest_users_do(world, tmp_path):
    for account in (*world.thefts, *world.honest):
        world.export(account, tmp_path)
    losses = phish_rows("scan", str(tmp_path), "--show", "losses")
    told = [loss for loss in losses if loss["kind"] != "unexplained"]
    assert {loss["victim"] for loss in told} == set(world.thefts)
    assert all(set(loss["taken_by"]) <= world.thefts[loss["victim"]] for loss in told)
