import polars as pl
import pytest
from polars.testing import assert_frame_equal

from phish_assets.chain.chains import MAINNET
from phish_assets.chain.grants import GRANTS
from phish_assets.engine.screening import observe_blocks, temporary_screen
from phish_assets.follow.claims import CLAIMS, Claimant
from phish_assets_tests.engine.test_screening import real_blocks


@pytest.mark.slow
def test_claims_that_follow_growing_and_shrinking_evidence_equal_those_made_at_once(home, real_data):
    with temporary_screen(MAINNET) as screen:
        screen.add([observe_blocks(real_blocks(real_data), MAINNET)])
    rows = screen.evidence.sort(pl.all()).sample(fraction=1, shuffle=True, seed=1)
    approvals, told, claimant = GRANTS.to_frame(), CLAIMS.to_frame(), Claimant(home)
    for missing in (2000, 300, 200, 100, 0, 150):
        head = rows.slice(missing)
        expected = Claimant(home).claims_on(head, approvals, told)
        assert expected.remove("minor").height > 20
        assert_frame_equal(claimant.claims_on(head, approvals, told).sort("key"), expected.sort("key"))
