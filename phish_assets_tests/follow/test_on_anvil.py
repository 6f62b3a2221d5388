"""The follower against a real node."""

import pytest

from phish_assets.clock import today
from phish_assets.crawl.scan import scan
from phish_assets.defs.live import screening
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets_tests.chain.encoding import address
from phish_assets_tests.crawl.steps import watch
from phish_assets_tests.crawl.test_real_node import AFFILIATE, LOOKALIKE, VICTIM, chain, rob  # noqa: F401
from phish_assets_tests.detectors.scenes import USDT, approve
from phish_assets_tests.follow.test_following import findings, follow


@pytest.mark.slow
def test_a_drain_is_told_on_landed_evidence_and_a_reorg_takes_back_only_its_own(home, chain, tmp_path):  # noqa: F811
    def caught_up():
        return follow(home, chain, int(chain.call("eth_blockNumber"), 16), first_block=1)

    watch(home, VICTIM)
    rob(chain, between=caught_up)
    events = caught_up()
    told = {(event["type"], event["address"]) for event in events}
    assert told >= {("finding", AFFILIATE), ("attack", AFFILIATE), ("finding", LOOKALIKE)}

    chain.call("anvil_reorg", 3, [])  # the bait, and two empty blocks
    chain.time = int(chain.call("eth_getBlockByNumber", "latest", False)["timestamp"], 16)
    chain.finalize()
    assert [(event["type"], event["address"]) for event in caught_up()] == [("withdrawn", LOOKALIKE)]
    scanned = Home(tmp_path / "scanned")
    scan(scanned, today(), LiveSettings(), screening(scanned, today()))
    assert findings(home) == findings(scanned)
    standing = {address for type, address in told if type == "finding"} - {LOOKALIKE}
    assert standing == {address for address, *_ in findings(scanned)}


@pytest.mark.slow
def test_a_drainer_is_told_from_its_approvals_and_a_router_is_not(home, chain):  # noqa: F811
    drainer, router = address("drainer"), address("router")
    chain.call("anvil_setCode", USDT, "0x600160005500")  # any call of it succeeds
    events = []
    for number in range(5):
        assert events == []
        chain.call("anvil_setNonce", address(f"victim {number}"), hex(200))  # new keys could be a framer's own
        chain.send(address(f"victim {number}"), USDT, approve(drainer))
        chain.send(address(f"user {number}"), USDT, approve(router))
        chain.send(address(f"user {number}"), router, b"swap")
        if number >= 2:  # the first approvals have landed by the time of the last
            events = follow(home, chain, int(chain.call("eth_blockNumber"), 16), first_block=1)
    assert [(event["type"], event["address"], event["minor"]) for event in events] == [("finding", drainer, False)]
    chain.finalize()
    follow(home, chain, int(chain.call("eth_blockNumber"), 16), first_block=1)
    assert [accused for accused, *_ in findings(home)] == [drainer]
