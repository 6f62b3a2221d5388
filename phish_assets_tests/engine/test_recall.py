import pytest
from polars.testing import assert_frame_equal

from phish_assets.chain.chains import MAINNET
from phish_assets.clock import today
from phish_assets.detectors.standings import Standings
from phish_assets.engine.evidence_store import keep
from phish_assets.engine.judging import judge
from phish_assets.engine.policy import Policy
from phish_assets.engine.recall import kept_evidence
from phish_assets.engine.screening import observe_blocks
from phish_assets.frames import among
from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.engine.test_screening import STRANGER, THOUSAND, USDT, VICTIM, A, U, piece, real_blocks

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
