from datetime import datetime, timedelta

import polars as pl
import pytest

from phish_assets.chain.facts import COVERAGE, TRANSACTIONS, ZERO_ADDRESS, conform
from phish_assets.chain.token_facts import DELEGATIONS, INTERNAL_TRANSFERS, Facts
from phish_assets.detectors.standings import Standings
from phish_assets.engine.answers import find
from phish_assets_tests.chain.encoding import address

DELEGATE, RIVAL, THIEF, OWNER, PAYER = map(address, range(5))
METAMASK = "0x63c0c19a282a1b52b07dd5a65b58948a07dae32b"
SENT = 6  # transactions that the owner sent before it was delegated


def in_block(number):
    time = datetime.fromisoformat("2026-01-01") + timedelta(seconds=12 * number)
    return {"hash": f"0x{number}", "block_number": number, "block_time": time}


def delegation(**changes):
    signed = {"sender": THIEF, "signer": OWNER, "delegate": DELEGATE, "chain_id": 1, "nonce": SENT}
    return in_block(20) | signed | changes


def judged(delegations, kind="call", held=(OWNER,), swept=False, sent=SENT, **standings):
    rows = [in_block(n) | {"from_address": OWNER, "to_address": PAYER, "kind": "call"} for n in range(sent)]
    rows.append(in_block(20) | {"from_address": THIEF, "to_address": THIEF, "kind": kind})
    paid = in_block(30) | {"value_wei": 10**18}
    rows += [paid | {"from_address": PAYER, "to_address": OWNER}] * swept
    facts = Facts(
        delegations=conform(pl.DataFrame(delegations), DELEGATIONS),
        transactions=conform(pl.DataFrame(rows), TRANSACTIONS),
        internal_transfers=conform(
            pl.DataFrame([paid | {"from_address": OWNER, "to_address": THIEF}] * swept), INTERNAL_TRANSFERS
        ),
        coverage=conform(pl.DataFrame([{"address": one} for one in held]), COVERAGE),
    )
    return find(facts, Standings.of(**standings))


def accused(delegations, *arguments, **options):
    findings = judged(delegations, *arguments, **options).findings.filter(kind="hostile_delegation")
    return dict(findings.select("address", pl.col("signs").list.join(" ")).rows())


def in_bulk(**changes):
    return [delegation(signer=signer, **changes) for signer in (OWNER, address(10), address(11))]


def test_a_used_account_is_delegated_in_bulk_by_a_stranger_who_calls_nothing():
    assert accused(in_bulk(), "transfer") == {DELEGATE: "delegate_in_bulk"}
    assert accused(in_bulk(), "call") == {}  # an exchange's sweep
    assert accused(in_bulk(nonce=0), "transfer", sent=0) == {}  # fresh accounts


@pytest.mark.parametrize("changes", [{"delegate": METAMASK}, {"delegate": ZERO_ADDRESS}, {"chain_id": 56}])
def test_honest_delegations_in_bulk(changes):
    assert accused(in_bulk(**changes), "transfer") == {}


def test_a_race_for_one_account():
    rival = delegation(hash="0xother", sender=PAYER, delegate=RIVAL)
    assert set(accused([delegation(), rival])) == {DELEGATE, RIVAL}
    assert accused([delegation(), delegation(nonce=SENT + 1)]) == {DELEGATE: "delegate_raced"}
    assert accused([delegation(), rival | in_block(21)]) == {}
    assert accused([delegation(), rival | {"sender": OWNER}]) == {}


@pytest.mark.parametrize(("held", "nonce"), [((), SENT), ((), 998), ((OWNER,), 998), ((OWNER,), SENT - 1)])
def test_an_authorization_that_the_chain_may_have_skipped_frames_no_delegate(held, nonce):
    guessed = [delegation(nonce=nonce), delegation(nonce=nonce + 9)]
    rival = delegation(hash="0xother", sender=PAYER, delegate=RIVAL, nonce=nonce)
    assert accused([*guessed, rival, *in_bulk(nonce=nonce)], "transfer", held) == {}


def test_a_listed_delegate_names_its_victims():
    findings = judged([delegation(sender=OWNER)], held=(), listed=[DELEGATE]).findings
    assert findings.select("address", "victims", "minor").rows() == [(DELEGATE, [OWNER], False)]


def test_coin_that_is_swept_on_arrival():
    (finding,) = judged([delegation()], swept=True).findings.to_dicts()
    assert (finding["address"], finding["urgent"]) == (DELEGATE, True)
    assert [(step["counterparty"], step["amount"]) for step in finding["evidence"]] == [(THIEF, str(10**18))]
    assert accused([delegation(nonce=0)], swept=True, sent=0) == {}  # a deposit address that forwards
    assert accused([delegation(), delegation(delegate=METAMASK, nonce=SENT + 1, **in_block(25))], swept=True) == {}
    assert accused([delegation()], swept=True, services=[THIEF]) == {}


@pytest.mark.parametrize("named", [RIVAL, METAMASK, ZERO_ADDRESS])
def test_a_skipped_authorization_neither_takes_the_blame_for_a_sweep_nor_hides_it(named):
    for nonce in (SENT - 1, 998):
        judgement = judged([delegation(), delegation(delegate=named, nonce=nonce, **in_block(25))], swept=True)
        assert judgement.findings["address"].to_list() == [DELEGATE]
        assert judgement.steps.filter(victim=OWNER)["amount"].to_list() == [str(10**18)]
