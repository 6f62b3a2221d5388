from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from phish_assets.chain.chains import MAINNET
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import PERMIT2
from phish_assets.clock import today
from phish_assets.detectors.standings import Standings
from phish_assets.engine import recall
from phish_assets.engine.evidence_store import keep
from phish_assets.engine.judging import judge
from phish_assets.engine.policy import Policy
from phish_assets.engine.recall import kept_evidence
from phish_assets.engine.screening import observe_blocks, screened
from phish_assets.frames import among
from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.detectors.scenes import Scene, approve, moved
from phish_assets_tests.engine.test_screening import STRANGER, THOUSAND, USDT, VICTIM, A, U, piece, real_blocks
from phish_assets_tests.engine.worlds import LISTED, SERVICE, random_scene

EXCHANGE, ROUTER = address("exchange"), address("router")


def pull(block, caller, owner):
    return block, caller, USDT, 0, call("transferFrom", [A, A, U], owner, caller, 90 * THOUSAND)


def honest(start):
    """An exchange pays its deposit addresses' gas and sweeps them, and users approve a router."""
    for block in range(start, start + 60, 3):
        deposit = address(f"deposit {block}")
        yield block, EXCHANGE, deposit, 10**15, b""
        yield pull(block + 1, EXCHANGE, deposit)
        yield block + 2, address(f"user {block}"), USDT, 0, call("approve", [A, U], ROUTER, 1)


def findings(evidence, standings):
    return judge(evidence, standings, Policy()).findings


def test_the_rows_judged_for_one_address_do_not_grow_with_unrelated_blocks(home):
    keep(home, today(), [piece(pull(1, STRANGER, VICTIM))])
    alone = kept_evidence(home, today(), [VICTIM])
    assert findings(alone, Standings())["address"].to_list() == [STRANGER]
    for start in (100, 200):
        assert keep(home, today(), [piece(*honest(start))]).evidence.height >= 80
        assert_frame_equal(kept_evidence(home, today(), [VICTIM]), alone, check_row_order=False)


def test_evidence_that_accused_nobody_counts_at_once_under_a_new_list(home):
    keep(home, today(), [piece(*honest(100))])
    assert kept_evidence(home, today(), []).is_empty()
    listed = Standings.of([EXCHANGE])
    (finding,) = findings(kept_evidence(home, today(), [], standings=listed), listed).to_dicts()
    assert (finding["address"], len(finding["victims"])) == (EXCHANGE, 20)


@pytest.mark.slow
def test_what_is_recalled_of_real_blocks_gives_the_findings_of_all_their_evidence(home, real_data):
    evidence = keep(home, today(), [observe_blocks(real_blocks(real_data), MAINNET)]).evidence
    addresses = evidence["address"].drop_nulls().unique().sort()
    for standings in (Standings(), Standings.of(addresses.sample(150, seed=1), addresses.sample(150, seed=2))):
        whole = findings(evidence, standings)
        recalled = kept_evidence(home, today(), [], standings=standings)
        assert recalled.height < evidence.height / 2
        assert_frame_equal(findings(recalled, standings).remove("minor"), whole.remove("minor"))
        for seed in range(3):
            asked = addresses.sample(100, seed=seed)
            alone = findings(kept_evidence(home, today(), asked, everyone=False), standings)
            assert_frame_equal(alone.filter(among("address", asked)), whole.filter(among("address", asked)))


def scene_piece(scene):
    return observe_blocks(scene.blocks(), MAINNET)


def by_the_night(home, standings):
    return findings(kept_evidence(home, today(), [], standings=standings), standings)


def test_a_list_that_names_only_the_shared_contract_of_a_pull_accuses_its_caller_unasked(home):
    scene = Scene()
    data = call("transferFrom", [A, A, "uint160", A], VICTIM, STRANGER, THOUSAND, USDT)
    scene.send(EXCHANGE, PERMIT2, data, logs=[moved(USDT, VICTIM, STRANGER, THOUSAND)], nonce=4_000, wei=10**18)
    evidence = keep(home, today(), [scene_piece(scene)]).evidence
    assert by_the_night(home, Standings()).is_empty()
    listed = Standings.of([PERMIT2])
    assert set(by_the_night(home, listed)["address"]) == {EXCHANGE, STRANGER}
    assert_frame_equal(by_the_night(home, listed), findings(evidence, listed))


def test_a_list_of_services_that_takes_away_a_callers_excuse_accuses_it_unasked(home):
    scene = Scene()
    for deposit in map(address, range(100, 110)):
        scene.send(STRANGER, deposit, wei=10**15)
        scene.send(STRANGER, USDT, call("transferFrom", [A, A, U], deposit, EXCHANGE, THOUSAND))
    scene.send(STRANGER, USDT, call("transferFrom", [A, A, U], VICTIM, STRANGER, THOUSAND))
    evidence = keep(home, today(), [scene_piece(scene)]).evidence
    assert by_the_night(home, Standings()).is_empty()  # it paid the gas of ten owners in eleven
    known = Standings.of(services=[EXCHANGE])
    assert by_the_night(home, known)["address", "victims"].rows() == [(STRANGER, [VICTIM])]
    assert_frame_equal(by_the_night(home, known), findings(evidence, known))


def test_a_scanned_approval_completes_the_case_that_kept_pulls_began(home):
    owners, scene = [address(number) for number in range(100, 103)], Scene()
    for owner in owners:
        scene.send(owner, USDT, approve(STRANGER))
    for owner in owners:
        scene.send(STRANGER, USDT, call("transferFrom", [A, A, U], owner, STRANGER, THOUSAND), nonce=100)
    approvals, pulls = (
        Facts({kind: rows.filter(within) for kind, rows in scene.blocks().items() if "block_number" in rows})
        for within in (pl.col("block_number") <= 3, pl.col("block_number") > 3)
    )
    keep(home, today(), [observe_blocks(pulls, MAINNET)])
    assert by_the_night(home, Standings()).is_empty()
    recalled = kept_evidence(home, today(), [], scanned=observe_blocks(approvals, MAINNET).evidence)
    assert findings(recalled, Standings())["address", "signs"].rows() == [(STRANGER, ["many_owners"])]


@pytest.mark.parametrize("share_kept", [0, 0.4, pytest.param(1, marks=pytest.mark.slow)])
def test_evidence_that_is_judged_in_buckets_gives_the_findings_of_the_whole(home, share_kept, monkeypatch):
    monkeypatch.setattr(recall, "ROWS_AT_ONCE", 15)
    scene = random_scene(seed=3)
    for _, sender, receiver, wei, data in honest(0):
        scene.send(sender, receiver, data, wei)
    whole = scene_piece(scene)
    is_kept = pl.col("block_number") <= share_kept * len(scene.rows)
    if share_kept:
        keep(home, today(), [replace(whole, evidence=whole.evidence.filter(is_kept))])
    scanned = screened([scene.blocks()], MAINNET) if not share_kept else whole.evidence.remove(is_kept)
    standings = Standings.of([LISTED], [SERVICE])
    recalled = kept_evidence(home, today(), [], newest=100, standings=standings, scanned=scanned)
    assert not {ROUTER, EXCHANGE} & {*recalled["address"]}
    assert_frame_equal(findings(recalled, standings), findings(screened([scene.blocks()], MAINNET), standings))
