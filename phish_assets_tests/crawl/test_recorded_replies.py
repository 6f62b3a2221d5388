"""Replies recorded from the real services, played back over HTTP. Expected values come from the raw JSON."""

import json
from collections import Counter
from datetime import UTC, datetime

import msgspec
import polars as pl
import pytest

from phish_assets.chain.token_facts import Facts
from phish_assets.crawl.checkpoints import Advance, Checkpoint
from phish_assets.crawl.context import connect
from phish_assets.sources.live.blocks import block_facts
from phish_assets.sources.live.failures import ConfigurationError, TransientError
from phish_assets.sources.live.logs import Receipt
from phish_assets.sources.live.rpc import Height
from phish_assets.sources.live.settings import LiveSettings
from phish_assets_tests.crawl.servers import Reply
from phish_assets_tests.helpers import DAY1, EPOCH, address

PAIR = "0x706a70067be19bdadbea3600db0626859ff25d74"
HISTORIES = {
    "etherscan-api/txlist_genesis_creations_failed": "0xa1e4380a3b1f749673e270229993ee55f35663b4",
    "etherscan-api/txlist_2026": "0xb8553d9ee35dd23bb96fbd679e651b929821969b",
    "etherscan-api/txlist_pair": PAIR,
    "etherscan-api/no_transactions": PAIR,
    "blockscout-api/txlist_pair": PAIR,
    "blockscout-api/txlist_default_desc": "0x56a1a34f0d33788eba53e2706854a37a5f275536",
    "blockscout-api/txlist_failed_optimism": "0xb8553d9ee35dd23bb96fbd679e651b929821969b",
    "blockscout-api/no_transactions": PAIR,
}


@pytest.fixture
def services(home, explorer, node):
    with connect(home, DAY1, LiveSettings()) as connected:
        yield connected


@pytest.fixture
def play(samples, explorer, node):
    def play_back(name):
        recorded = json.loads((samples / f"{name}.json").read_text())
        recorded = recorded if "result" in recorded else {"jsonrpc": "2.0", "id": 0, "result": recorded}
        explorer.trouble, node.tamper = lambda query: Reply(recorded), lambda reply: recorded
        return recorded["result"]

    return play_back


def fetch(services, account, kind="transactions"):
    """Returns the checkpoint, and the rows of that kind."""
    step = Advance(services.explorer, Checkpoint(account, kind), Height(10**9, EPOCH), max_rows=10_000).run()
    return step.checkpoint, pl.concat([page[kind] for page in step.pages or [Facts()]])


def naive(seconds):
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)


@pytest.mark.parametrize("name", HISTORIES)
def test_histories(services, play, name):
    expected = [
        (
            int(row["blockNumber"]),
            naive(int(row["timeStamp"])),
            row["from"].lower(),
            row["to"] or None,
            int(row["value"]),
            int(row["gasUsed"]) * int(row["gasPrice"]) if row["gasPrice"] else None,
            row["isError"] == "1",
            "create" if not row["to"] else "transfer" if row["input"] in ("", "0x") else "call",
        )
        for row in play(name)
    ]
    checkpoint, rows = fetch(services, HISTORIES[name])
    fields = "block_number", "block_time", "from_address", "to_address", "value_wei", "fee_wei", "failed", "kind"
    assert checkpoint.state == "whole"
    assert Counter(rows.select(fields).rows()) == Counter(expected)


def test_both_explorers_give_the_same_transactions(services, play):
    play("etherscan-api/txlist_pair")
    etherscan = fetch(services, PAIR)[1]
    play("blockscout-api/txlist_pair")
    assert etherscan.height and etherscan.sort("hash").equals(fetch(services, PAIR)[1].sort("hash"))


def test_status_2_gives_its_rows_and_moves_no_checkpoint(services, play):
    paying = sum(row["value"] != "0" for row in play("blockscout-api/txlistinternal_status2_partial"))
    checkpoint, rows = fetch(services, "0x3c69bc9b9681683890ad82953fe67d13cd91d5ee", "internal_transfers")
    assert (checkpoint.until_block, checkpoint.state, rows.height) == (-1, "unfinished", paying)
    assert "has not indexed all" in checkpoint.problem


@pytest.mark.parametrize(
    ("name", "kind", "amount"),
    [
        ("etherscan-api/tokentx_2026", "token_transfers", "amount"),
        ("blockscout-api/tokentx_optimism", "token_transfers", "amount"),
        ("blockscout-api/no_token_transfers", "token_transfers", "amount"),
        ("etherscan-api/txlistinternal_2026", "internal_transfers", "value_wei"),
        ("blockscout-api/txlistinternal_pair", "internal_transfers", "value_wei"),
    ],
)
def test_transfers(services, play, name, kind, amount):
    raw = play(name)
    [(account, _)] = Counter([PAIR, *(row[end] for row in raw for end in ("from", "to") for _ in "12")]).most_common(1)
    checkpoint, rows = fetch(services, account, kind)
    assert checkpoint.state == "whole"
    found = Counter((sender, int(value)) for sender, value in rows.select("from_address", amount).rows())
    assert found == Counter((row["from"], int(row["value"])) for row in raw)


@pytest.mark.parametrize(("service", "number"), [("etherscan", 22_765_797), ("blockscout", 10_932_074)])
def test_block_by_time(services, play, service, number):
    play(f"{service}-api/getblocknobytime")
    assert services.explorer.block_at(EPOCH, "before") == number


@pytest.mark.parametrize(
    ("name", "kind", "calls"), [("chain_not_free", ConfigurationError, 1), ("free_unavailable", TransientError, 6)]
)
def test_errors_are_not_read_as_a_proxy_result(services, explorer, play, name, kind, calls):
    text = play(f"etherscan-api/error_{name}")
    with pytest.raises(kind) as caught:
        services.explorer.is_contract(address(1))
    assert text in str(caught.value) and len(explorer.calls) == calls


def test_a_delegated_wallet_is_no_contract(services, play):
    play("etherscan-api/proxy_getcode_7702")
    assert not services.explorer.is_contract(address(1))


@pytest.mark.parametrize("source", ["node", "explorer"])
def test_blocks(services, play, source):
    chain = getattr(services, source)
    for number, count in {483_920: 4, 18_000_000: 25}.items():
        raw = play(f"jsonrpc/block_{number}")
        sent = block_facts(chain.blocks([number]))["transactions"]
        assert sent["block_time"].to_list() == [naive(int(raw["timestamp"], 16))] * count
        assert sent.select("from_address", "to_address", "nonce", "value_wei", pl.col("kind") == "transfer").rows() == [
            (row["from"], row["to"], int(row["nonce"], 16), int(row["value"], 16), row["input"] == "0x")
            for row in raw["transactions"]
        ]
    raw = play("jsonrpc/block_21925176_hashes")
    assert chain.finalized() == Height(21_925_176, naive(int(raw["timestamp"], 16)))


def test_receipts_give_fees_and_token_transfers(services, play, samples):
    raw = [json.loads(path.read_text()) for path in sorted((samples / "jsonrpc").glob("receipt_483920_*"))]
    raw = [receipt.get("result", receipt) for receipt in raw]
    play("jsonrpc/block_483920")
    receipts = msgspec.convert(raw, list[Receipt])
    facts = block_facts(services.node.blocks([483_920]), receipts, [log for found in receipts for log in found.logs])
    gas_used = {receipt["transactionHash"]: int(receipt["gasUsed"], 16) for receipt in raw}
    assert dict(facts["calls"].select("hash", "gas_used").rows()).items() <= gas_used.items() and facts["calls"].height
    transfers = [(log["transactionHash"], str(int(log["data"], 16))) for receipt in raw for log in receipt["logs"]]
    assert len(transfers) == 2 and sorted(facts["token_transfers"].select("hash", "amount").rows()) == sorted(transfers)
