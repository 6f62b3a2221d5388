"""What transactions hold besides payments: call data, methods, creations and authorizations."""

import json

import polars as pl
import pytest

from phish_assets.sources.files import facts_from_api_rows, read_frame, read_paths
from phish_assets_tests.chain.encoding import call
from phish_assets_tests.sources.files.exports import (
    CONTRACT,
    HISTORY,
    OWNER,
    PAYER,
    SHOP,
    as_csv,
    bigquery,
    dune,
    etherscan,
    etl,
    export,
    receipt,
    refusal,
    saved,
    txlist,
)

PULL = "0x" + call("transferFrom", ["address", "address", "uint256"], PAYER, SHOP, 2**256 - 1).hex()


def pulling(format, data=PULL):
    record = format(HISTORY[2])
    return record | {"data" if "data" in record else "input": data, "nonce": "7"}


@pytest.mark.parametrize("format", [txlist, etl, bigquery, dune])
@pytest.mark.parametrize("data", [PULL, PULL.upper(), PULL.replace("0x", "\\x"), PULL + "..."])
def test_call_data_is_decoded_from_every_format(format, data):
    facts = read_paths(saved(as_csv([pulling(format, data)]))).facts
    assert facts["calls"].select("selector", "nonce", "input_bytes").rows() == [("0x23b872dd", 7, 100)]
    assert facts["call_actions"].select("caller", "token", "owner", "receiver", "amount").rows() == [
        (OWNER, CONTRACT, PAYER, SHOP, str(2**256 - 1))
    ]


def test_methods_as_exports_name_them():
    assert read_paths(saved(export(etherscan))).facts["calls"]["method"].to_list() == ["Swap"]
    row = pulling(txlist) | {"functionName": "transferFrom(address,address,uint256)"}
    for facts in (read_frame(pl.DataFrame([row])).facts, facts_from_api_rows("txlist", [row])):
        assert facts["calls"].select("method", "gas_used").rows() == [(row["functionName"], 50_000)]


def test_receipts_give_calls_their_status_and_gas():
    saved(as_csv([pulling(etl)]), "etl/transactions.csv")
    saved(as_csv([receipt(HISTORY[2]) | {"status": 0}]), "etl/receipts.csv")
    facts = read_paths("etl").facts
    assert facts["calls"].select("failed", "gas_used").rows() == [(True, 50_000)]
    assert facts["call_actions"]["failed"].to_list() == [True]


def test_a_second_file_adds_call_data_and_no_transaction():
    saved(as_csv([pulling(txlist, PULL[:10]) | {"account": OWNER}]), "set/a.csv")
    saved(as_csv([pulling(txlist) | {"account": OWNER}]), "set/b.csv")
    reading = read_paths("set")
    assert (reading.transactions.height, reading.facts["calls"]["input_bytes"].to_list()) == (1, [100])


def test_a_refused_transaction_leaves_no_call():
    rows = [txlist(HISTORY[0]) | {"nonce": "x", "account": OWNER}, pulling(txlist) | {"account": SHOP}]
    facts = read_paths(saved(as_csv(rows)), skip_bad=True).facts
    assert (facts["transactions"].height, facts["calls"].height, facts["call_actions"].height) == (1, 0, 0)


def test_a_creations_address_follows_from_its_senders_nonce():
    # The example that is widely quoted for this rule.
    creator, created = "0x6ac7ea33f8831ea9dcc53393aaa88b25a785dbf0", "0x343c43a37d37dff08ae8c4a11544c718abb4fcf8"
    creation = txlist(HISTORY[3]) | {"from": creator, "nonce": "1"}
    assert read_frame(pl.DataFrame([creation])).facts["creations"].select("address", "creator").rows() == [
        (created, creator)
    ]
    assert read_frame(pl.DataFrame([creation | {"isError": "1"}])).facts["creations"].is_empty()


def test_authorizations_as_text_and_as_structs(samples):
    transaction = json.loads((samples / "etherscan-api/proxy_tx_type4.json").read_bytes())["result"]
    listed = transaction["authorizationList"]
    block = {"parentHash": "0x", "timestamp": "0x68000000", "transactions": [transaction]}
    dumped = [
        etl(row) | {"value": "0", "authorization_list": each} for row, each in zip(HISTORY, [[], listed], strict=False)
    ]
    padded = dumped[1] | {"authorization_list": [listed[0] | {"address": f" {listed[0]['address'].upper()} "}]}
    for reading in (
        read_paths(saved(json.dumps(block), "block.json")),
        read_paths(saved(as_csv([padded]))),
        read_frame(pl.DataFrame(dumped)),
        read_paths(saved(as_csv(dumped))),  # as Python prints a list
    ):
        assert reading.facts["delegations"].select("signer", "delegate").rows() == [
            (transaction["from"], "0x" + "0" * 40)
        ]
    for damaged in ("[{", [listed[0], listed[0] | {"address": "0x12ab"}]):
        assert "line 2: authorization_list" in refusal(saved(as_csv([dumped[0] | {"authorization_list": damaged}])))


def test_a_web_export_gives_a_methods_name_or_else_its_selector():
    rows = [
        etherscan(row) | {"Method": method}
        for row, method in zip(HISTORY[1:3], ["Set Approval For All", "0x3593564C"], strict=True)
    ]
    calls = read_paths(saved(as_csv(rows))).facts["calls"]
    assert (calls["method"][0], calls["selector"].to_list()) == ("Set Approval For All", [None, "0x3593564c"])
