"""A drainer is named from its approvals alone, and its honest twins are not."""

from datetime import timedelta

import pytest

from phish_assets.chain.chains import MAINNET
from phish_assets.detectors.standings import Standings
from phish_assets.engine.answers import find
from phish_assets.engine.judging import judge
from phish_assets.engine.policy import Policy
from phish_assets.engine.screening import screened
from phish_assets_tests.chain.encoding import address
from phish_assets_tests.detectors.scenes import (
    BYSTANDER,
    CONTRACT,
    DOLLAR,
    ETHER,
    OPERATOR,
    THIEF,
    TOKEN,
    USDT,
    Scene,
    approve,
    approve_all,
    found,
    moved,
    pull,
    roles,
)

KIND, GAS, LOOT = "approval_theft", ETHER // 500, 5_000 * DOLLAR
OWNERS = [address(f"owner {number}") for number in range(6)]


def approvals(owners=6, token=USDT, data=None, first=None, before=None, then=None, last=None, apart=30, **fields):
    """Owners approve THIEF. The other arguments act at the start, around each approval, and for each at the end."""
    scene = Scene()
    if first:
        first(scene)
    for owner in OWNERS[:owners]:
        if before:
            before(scene, owner)
        scene.send(owner, token, data or approve(THIEF), after=timedelta(seconds=apart), **fields)
        if then:
            then(scene, owner)
    for owner in OWNERS[:owners] if last else ():
        last(scene, owner)
    return scene


def deployed(scene):
    scene.send(OPERATOR, None, b"code", created_address=THIEF, kind="create")


DRAINERS = {
    "a key that has done nothing": {},
    "an hour apart": {"apart": 3600},
    "a contract that nobody calls": {"first": deployed, "apart": 600},
    "NFTs": {"token": TOKEN, "data": approve_all(THIEF), "first": lambda scene: scene.send(OPERATOR, THIEF, wei=GAS)},
    "each paid by its own friend": {"before": lambda scene, owner: scene.send(address(owner), owner, wei=GAS)},
    "dust after each": {"then": lambda scene, owner: scene.send(THIEF, owner, wei=GAS)},
    "one user of its own": {"first": lambda scene: [scene.send(OPERATOR, *call) for call in USE], "apart": 600},
}
USE = [(USDT, approve(THIEF)), (THIEF, b"swap")]
HONEST = {
    "too few": {"owners": 4},
    "failed": {"failed": True},
    "revocations": {"data": approve(THIEF, 0)},
    "small sums": {"data": approve(THIEF, 20 * DOLLAR)},
    "a token launch": {"token": TOKEN},
    "a marketplace": {"token": TOKEN, "data": approve_all(THIEF)},
    "a router": {"then": lambda scene, owner: scene.send(owner, THIEF, b"swap")},
    "a router's proxy": {"then": lambda scene, owner: scene.send(owner, CONTRACT, b"swap")},
    "a router used later": {"last": lambda scene, owner: scene.send(owner, THIEF, b"swap", after=timedelta(minutes=9))},
    "a router just deployed": {"first": deployed},
    "signed orders": {
        "last": lambda scene, owner: scene.send(
            OPERATOR, CONTRACT, b"fill", logs=[moved(USDT, owner, OPERATOR, LOOT), moved(TOKEN, OPERATOR, owner, ETHER)]
        )
    },
    "an exchange": {"before": lambda scene, owner: scene.send(THIEF, owner, wei=ETHER)},
    "a gas station, or a framer's keys": {"before": lambda scene, owner: scene.send(BYSTANDER, owner, wei=GAS)},
    "a busy sweeper": {"last": lambda scene, _: scene.send(THIEF, USDT, pull(OWNERS[0], OPERATOR, LOOT), nonce=90_000)},
    "a protocol that others use": {
        "first": lambda scene: [scene.send(address(f"user {number}"), THIEF, b"borrow") for number in range(5)],
        "apart": 600,
    },
    "an old wallet": {"first": lambda scene: scene.send(THIEF, CONTRACT, b"swap", nonce=300)},
    "an old spender": {
        "first": lambda scene: [scene.send(OPERATOR, *USE[0]), scene.send(OPERATOR, TOKEN, after=timedelta(days=9))]
    },
}


@pytest.mark.parametrize("case", DRAINERS)
def test_unused_approvals_name_a_drainer_before_its_first_pull(case):
    findings = found(KIND, approvals(**DRAINERS[case], nonce=80).blocks())
    assert findings.select("address", "role", "signs").rows() == [(THIEF, "spender", ["unused_approvals"])]
    assert [(step["victim"], step["amount"]) for step in findings["evidence"][0]][-6:] == [
        (one, None) for one in OWNERS
    ]


def test_new_keys_with_separate_funding_raise_no_alert_against_a_quiet_address():
    judgement = find(approvals(**DRAINERS["each paid by its own friend"]).blocks())
    assert judgement.findings["address", "signs", "minor"].rows() == [(THIEF, ["unused_by_new_keys"], True)]
    assert list(judgement.suspects) == []


@pytest.mark.parametrize("case", HONEST)
def test_approvals_with_an_honest_reason_accuse_nobody(case):
    assert roles(KIND, approvals(**HONEST[case]).blocks()) == {}


def test_new_keys_that_approve_in_batches_are_deposit_addresses():
    scene = Scene()
    for number in range(15):
        scene.send(address(f"deposit {number}"), USDT, approve(THIEF), block_number=number // 3)
    assert roles(KIND, scene.blocks()) == {}


def test_approvals_frame_no_service_and_no_account_with_a_long_history():
    assert roles(KIND, approvals().blocks(), services={THIEF}) == {}
    scene = approvals(first=lambda scene: [scene.send(THIEF, USDT, approve(CONTRACT), nonce=0) for _ in range(50)])
    assert (roles(KIND, scene.blocks()), roles(KIND, scene.blocks(held=[THIEF]))) == ({THIEF: "spender"}, {})


@pytest.mark.parametrize(("case", "accused"), [({}, [THIEF]), (HONEST["a router used later"], [])], ids=["yes", "no"])
def test_the_answer_is_the_same_when_later_blocks_come_first(case, accused):
    facts = approvals(**case).blocks()
    halves = [
        type(facts)(
            {kind: rows.filter(rows["block_number"].is_in(blocks)) for kind, rows in facts.items() if rows.height}
        )
        for blocks in (range(4, 13), range(4))
    ]
    assert judge(screened(halves, MAINNET), Standings(), Policy()).findings["address"].to_list() == accused
