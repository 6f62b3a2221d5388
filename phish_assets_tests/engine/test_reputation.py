from datetime import timedelta

import pytest

from phish_assets.clock import today
from phish_assets.engine.evidence_store import keep
from phish_assets.engine.reputation import established_spenders, update_reputation
from phish_assets.engine.screening import observe_blocks
from phish_assets.models.package import BUNDLED, Model
from phish_assets_tests.chain.encoding import address
from phish_assets_tests.detectors.scenes import CONTRACT, DOLLAR, ETHER, THIEF, TOKEN, USDT, Scene, approve, moved, pull
from phish_assets_tests.helpers import EPOCH


@pytest.mark.slow
def test_screened_blocks_tell_a_router_from_a_drainer(home):
    scene, amount = Scene(), 500 * DOLLAR
    for user in map(address, range(100, 106)):
        for spender in (CONTRACT, THIEF):
            scene.send(user, USDT, approve(spender))
        scene.send(user, CONTRACT, b"swap", logs=[moved(USDT, user, TOKEN, amount), moved(TOKEN, TOKEN, user, ETHER)])
        scene.send(THIEF, USDT, pull(user, THIEF, amount), logs=[moved(USDT, user, THIEF, amount)])
    assert established_spenders(home) == set()
    keep(home, today(), [observe_blocks(scene.blocks(), home.chain)])
    rows = update_reputation(home, today(), Model.load(BUNDLED))
    assert set(rows.select("address", "first_seen", "approvers", "repaid", "unpaid").rows()) == {
        (CONTRACT, EPOCH + timedelta(minutes=1), 6, 6, 0),
        (THIEF, EPOCH + timedelta(minutes=2), 6, 0, 6),
    }
    assert established_spenders(home) == {CONTRACT}
