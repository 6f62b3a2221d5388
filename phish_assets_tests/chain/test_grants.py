from datetime import UTC, timedelta

from phish_assets.chain.grants import open_approvals
from phish_assets.chain.tokens import PERMIT2
from phish_assets_tests.chain.encoding import address, call, log
from phish_assets_tests.detectors.scenes import (
    AFFILIATE,
    BYSTANDER,
    CONTRACT,
    OPERATOR,
    PAIR_AND_NUMBER,
    THIEF,
    TOKEN,
    UNLIMITED,
    USDT,
    VICTIM,
    Scene,
    approve,
    approve_all,
    moved,
)


def still_open(scene):
    return open_approvals(scene.history_of(VICTIM), [VICTIM]).select("token", "spender", "amount").rows()


def test_approvals_stand_until_they_are_revoked_or_used_up():
    scene = Scene()
    for spender, amount in ((THIEF, UNLIMITED), (OPERATOR, 5), (CONTRACT, 70), (AFFILIATE, 9), (OPERATOR, 0)):
        scene.send(VICTIM, USDT, approve(spender, amount))
    scene.send(VICTIM, TOKEN, approve_all(THIEF))
    scene.send(VICTIM, TOKEN, approve_all(THIEF, False), failed=True)
    scene.send(VICTIM, CONTRACT, b"swap", logs=[moved(USDT, VICTIM, BYSTANDER, 70)])
    scene.send(VICTIM, USDT, b"sent by hand", logs=[moved(USDT, VICTIM, AFFILIATE, 9)])
    assert still_open(scene) == [(TOKEN, THIEF, "1"), (USDT, AFFILIATE, "9"), (USDT, THIEF, str(UNLIMITED))]


def test_increases_and_decreases_add_up_with_what_was_spent():
    scene = Scene()
    for spender, change, amount in ((CONTRACT, "increaseAllowance", 100), (THIEF, "decreaseAllowance", 900)):
        scene.send(VICTIM, USDT, approve(spender, 900))
        scene.send(VICTIM, CONTRACT, b"deposit", logs=[moved(USDT, VICTIM, CONTRACT, 20)])
        scene.send(VICTIM, USDT, call(change, ["address", "uint256"], spender, amount))
    assert still_open(scene) == [(USDT, CONTRACT, str(900 - 20 + 100 - 20))]


def test_permit2_allowances_expire_and_can_be_locked_down():
    scene = Scene()
    soon = int((scene.now + timedelta(days=1)).replace(tzinfo=UTC).timestamp())
    for spender, expiry in ((THIEF, soon), (OPERATOR, 2**48 - 1), (CONTRACT, 2**48 - 1)):
        scene.send(
            VICTIM, PERMIT2, call("approve", ["address", "address", "uint160", "uint48"], USDT, spender, 5, expiry)
        )
    assert len(still_open(scene)) == 3
    scene.send(VICTIM, PERMIT2, call("lockdown", ["(address,address)[]"], [(USDT, CONTRACT)]), after=timedelta(days=2))
    assert still_open(scene) == [(USDT, OPERATOR, "5")]


def test_an_approval_that_only_an_untouched_token_claims_is_not_open():
    scene = Scene()
    scene.send(VICTIM, TOKEN, b"used once")
    for token in (USDT, TOKEN, address("forger")):
        scene.send(THIEF, CONTRACT, b"anything", logs=[log("Approval", PAIR_AND_NUMBER, [VICTIM, THIEF, 5], 2, token)])
    assert still_open(scene) == [(TOKEN, THIEF, "5"), (USDT, THIEF, "5")]
