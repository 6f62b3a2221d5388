from datetime import datetime, timedelta

import polars as pl
import pytest

from phish_assets.chain.facts import COVERAGE, TRANSACTIONS, ZERO_ADDRESS, conform
from phish_assets.chain.token_facts import DELEGATIONS, INTERNAL_TRANSFERS, Facts
from phish_assets.detectors.finding import Context
from phish_assets.detectors.hostile_delegation import detect
from phish_assets_tests.chain.encoding import address

DELEGATE, RIVAL, THIEF, OWNER, PAYER = map(address, range(5))
METAMASK = "0x63c0c19a282a1b52b07dd5a65b58948a07dae32b"


def in_block(number):
    time = datetime.fromisoformat("2026-01-01") + timedelta(seconds=12 * number)
    return {"hash": f"0x{number}", "block_number": number, "block_time": time}


def delegation(**changes):
    return in_block(1) | {"sender": THIEF, "signer": OWNER, "delegate": DELEGATE, "chain_id": 1, "nonce": 40} | changes


def found(delegations, kind="call", context=None, **more):
    transactions = conform(pl.DataFrame([in_block(1) | {"kind": kind}]), TRANSACTIONS)
    facts = Facts({"delegations": conform(pl.DataFrame(delegations), DELEGATIONS), "transactions": transactions} | more)
    return detect(facts, context or Context())


def test_used_accounts_delegated_in_bulk_by_a_stranger_who_calls_nothing():
    signers = [address(f"signer {n}") for n in range(3)]
    findings = found([delegation(signer=signer) for signer in signers], "transfer")
    assert findings.select("address", pl.col("victims").list.sort()).rows() == [(DELEGATE, sorted(signers))]


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({}, "call"),
        ({"nonce": 0}, "transfer"),
        ({"delegate": METAMASK}, "transfer"),
        ({"delegate": ZERO_ADDRESS}, "transfer"),
        ({"chain_id": 56}, "transfer"),
    ],
    ids=["an exchange's sweep", "fresh accounts", "a wallet's delegate", "a revocation", "another chain"],
)
def test_honest_delegations_in_bulk(changes, kind):
    assert found([delegation(signer=address(n), **changes) for n in range(10, 20)], kind).is_empty()


def test_a_race_for_one_account():
    rival = delegation(hash="0xother", sender=PAYER, delegate=RIVAL)
    assert set(found([delegation(), rival])["address"]) == {DELEGATE, RIVAL}
    assert found([delegation(), delegation(nonce=41)])["address"].to_list() == [DELEGATE]
    assert found([delegation(), rival | in_block(2)]).is_empty()
    assert found([delegation(), rival | {"sender": OWNER}]).is_empty()


def test_a_listed_delegate_names_its_victims():
    assert found([delegation(sender=OWNER)], context=Context(listed={DELEGATE}))["victims"].to_list() == [[OWNER]]


def test_coin_that_is_swept_on_arrival():
    paid = in_block(9) | {"value_wei": 10**18}
    sweep = {
        "transactions": conform(pl.DataFrame([paid | {"from_address": PAYER, "to_address": OWNER}]), TRANSACTIONS),
        "internal_transfers": conform(
            pl.DataFrame([paid | {"from_address": OWNER, "to_address": THIEF}]), INTERNAL_TRANSFERS
        ),
        "coverage": conform(pl.DataFrame({"address": [OWNER]}), COVERAGE),
    }
    (finding,) = found([delegation()], **sweep).to_dicts()
    assert (finding["address"], finding["urgent"]) == (DELEGATE, True)
    assert [(step["counterparty"], step["amount"]) for step in finding["evidence"]] == [(THIEF, str(10**18))]
    assert found([delegation(nonce=0)], **sweep).is_empty()  # a deposit address that forwards
    assert found([delegation(), delegation(delegate=METAMASK, nonce=41, **in_block(5))], **sweep).is_empty()
    assert found([delegation()], context=Context(services={THIEF}), **sweep).is_empty()
