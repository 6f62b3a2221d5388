from datetime import timedelta

import polars as pl
import pytest

from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import PERMIT2
from phish_assets.detectors import approval_theft
from phish_assets.detectors.approvals import open_approvals, preludes, unexcused
from phish_assets.detectors.finding import Context, combine, steps_of, summarised
from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.detectors.scenes import (
    AFFILIATE,
    BYSTANDER,
    CONTRACT,
    DOLLAR,
    ETHER,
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
    multicall,
    permit,
    pull,
    roles,
)

LOOT = 5_000 * DOLLAR
SPLIT = pull(VICTIM, OPERATOR, LOOT // 5), pull(VICTIM, AFFILIATE, LOOT * 4 // 5)
CONDUIT = "0x1e0049783f008a0085193e00003d00cd54003c71"


def accused(facts, **context):
    return roles(approval_theft, facts, **context)


def one_call(receiver, data, **fields):
    scene = Scene()
    scene.send(THIEF, receiver, data, **fields)
    return scene.blocks()


def test_a_drainers_split_names_everyone_but_the_victim():
    facts = one_call(CONTRACT, multicall(USDT, permit(VICTIM, CONTRACT), *SPLIT), nonce=50_000)
    assert accused(facts) == {THIEF: "caller", CONTRACT: "contract", OPERATOR: "receiver", AFFILIATE: "receiver"}
    found = approval_theft.detect(facts, Context())
    assert found["victims"].to_list() == [[VICTIM]] * 4
    cut = found.filter(address=OPERATOR).row(0, named=True)
    assert (
        cut["reasons"] == f"it received 20% of the tokens that {THIEF} took from other people (1 transaction, 1 victim)"
    )
    assert [(step["asset"], step["amount"]) for step in cut["evidence"]] == [(USDT, "1000000000")]


@pytest.mark.parametrize(
    ("receiver", "data", "nonce"),
    [
        (USDT, pull(VICTIM, THIEF, LOOT), 3),
        (USDT, permit(VICTIM, THIEF), 400),
        (TOKEN, call("safeTransferFrom", PAIR_AND_NUMBER, VICTIM, THIEF, 7), 400),
        (TOKEN, pull(VICTIM, THIEF, 7), 400),
        (PERMIT2, call("transferFrom", ["address", "address", "uint160", "address"], VICTIM, THIEF, LOOT, USDT), 400),
    ],
)
def test_a_plain_pull_counts_unless_its_caller_is_as_busy_as_an_exchange(receiver, data, nonce):
    assert accused(one_call(receiver, data, nonce=nonce)) == {THIEF: "caller"}
    assert accused(one_call(receiver, data, nonce=200_000)) == {}
    assert accused(one_call(receiver, data, nonce=nonce), services={THIEF}) == {}


def safe(data):
    types = ["address", "uint256", "bytes", "uint8", "uint256", "uint256", "uint256", "address", "address", "bytes"]
    return call("execTransaction", types, USDT, 0, data, 0, 0, 0, 0, address("gas"), address("refund"), b"signed")


@pytest.mark.parametrize(
    ("receiver", "data"),
    [
        (USDT, pull(THIEF, OPERATOR, LOOT)),  # its own
        (USDT, pull(VICTIM, OPERATOR, 0)),  # poisoning, not theft
        (CONTRACT, safe(pull(VICTIM, OPERATOR, LOOT))),
        (CONTRACT, bytes.fromhex("765e827f") + multicall(USDT, *SPLIT)[4:]),  # a bundler
        (CONTRACT, bytes.fromhex("ab834bab") + multicall(TOKEN, pull(VICTIM, THIEF, 7))[4:]),  # a marketplace
        (CONTRACT, multicall(USDT, pull(CONTRACT, OPERATOR, LOOT))),  # a wallet's own
        (CONTRACT, multicall(USDT, permit(VICTIM, CONTRACT), pull(VICTIM, CONTRACT, LOOT))),  # a router
    ],
)
def test_honest_pulls_accuse_nobody(receiver, data):
    assert accused(one_call(receiver, data)) == {}


@pytest.mark.parametrize(("delay", "is_sweep"), [(timedelta(minutes=5), True), (timedelta(hours=5), False)])
def test_paying_the_gas_just_before_makes_a_sweep_wherever_the_blocks_are_cut(delay, is_sweep):
    scene = Scene()
    scene.send(THIEF, VICTIM, wei=ETHER // 500)
    scene.send(VICTIM, USDT, approve(THIEF))
    scene.send(THIEF, USDT, pull(VICTIM, OPERATOR, LOOT), after=delay)
    scene.send(THIEF, CONTRACT, multicall(USDT, pull(BYSTANDER, AFFILIATE, LOOT)))
    facts = scene.blocks()
    whole = approval_theft.detect(facts, Context())
    assert (OPERATOR not in whole["address"]) == is_sweep
    for cut in (1, 2, 3):
        timed = {kind: rows for kind, rows in facts.items() if kind != "coverage"}
        pieces = [
            Facts({kind: rows.filter((pl.col("block_number") <= cut) == side) for kind, rows in timed.items()})
            for side in (True, False)
        ]
        steps = steps_of(combine(approval_theft.detect(piece, Context()) for piece in pieces))
        assert summarised(unexcused(steps, pl.concat(map(preludes, pieces)))).equals(whole)


@pytest.mark.parametrize("pays_gas", [False, True])
def test_an_own_history_tells_a_serial_thief_from_an_exchange(pays_gas):
    scene = Scene()
    for owner in map(address, range(100, 105)):
        if pays_gas:
            scene.send(THIEF, owner, wei=ETHER // 100)
        scene.send(THIEF, USDT, pull(owner, OPERATOR, LOOT), nonce=900, after=timedelta(days=2))
    assert accused(scene.history_of(THIEF)) == ({} if pays_gas else {THIEF: "caller", OPERATOR: "receiver"})
    assert accused(scene.blocks()) == {}


def test_no_stranger_can_frame_a_receiver_or_a_contract():
    scene = Scene()
    scene.send(BYSTANDER, address("shop"), wei=ETHER)
    scene.send(THIEF, TOKEN, pull(VICTIM, BYSTANDER, ETHER), after=timedelta(days=90))  # a worthless token
    scene.send(THIEF, TOKEN, pull(OPERATOR, BYSTANDER, ETHER))
    scene.send(THIEF, USDT, pull(VICTIM, BYSTANDER, DOLLAR))  # dust
    scene.send(THIEF, USDT, pull(VICTIM, BYSTANDER, LOOT), failed=True)
    scene.send(THIEF, BYSTANDER, multicall(USDT, pull(VICTIM, BYSTANDER, LOOT), *SPLIT), gas_used=27_000)  # no code
    for facts in (scene.blocks(), scene.blocks(held=[THIEF, BYSTANDER])):
        assert accused(facts) == {THIEF: "caller"}


def drained(token, *loot, approved=CONTRACT):
    scene = Scene()
    scene.send(BYSTANDER, token, logs=[moved(token, BYSTANDER, VICTIM, LOOT)])
    scene.send(VICTIM, token if approved else BYSTANDER, approve(approved) if approved else b"")
    scene.send(THIEF, CONTRACT, b"\x12\x34\x56\x78", logs=loot, nonce=70)
    return scene


def test_logs_show_a_split_that_the_call_data_hides():
    scene = drained(TOKEN, moved(TOKEN, VICTIM, OPERATOR, LOOT // 4), moved(TOKEN, VICTIM, AFFILIATE, LOOT * 3 // 4))
    named = {THIEF: "caller", CONTRACT: "contract", OPERATOR: "receiver", AFFILIATE: "receiver"}
    assert accused(scene.blocks()) == named
    assert accused(scene.blocks(held=[THIEF])) == {}  # events of this token alone could be forged to frame it


def test_a_victims_own_history_says_who_took_the_tokens_and_how():
    facts = drained(TOKEN, moved(TOKEN, VICTIM, OPERATOR, LOOT)).history_of(VICTIM)
    assert accused(facts) == {OPERATOR: "receiver", CONTRACT: "spender"}
    assert f"had approved {CONTRACT}" in approval_theft.detect(facts, Context()).filter(address=OPERATOR)["reasons"][0]
    by_permit = drained(USDT, moved(USDT, VICTIM, OPERATOR, LOOT), approved=None)
    assert accused(by_permit.history_of(VICTIM)) == {OPERATOR: "receiver"}


def test_a_trade_and_a_forged_event_are_no_loss():
    traded = drained(USDT, moved(USDT, VICTIM, OPERATOR, LOOT), moved(TOKEN, OPERATOR, VICTIM, ETHER))
    sold = drained(USDT, moved(USDT, VICTIM, OPERATOR, LOOT), approved=CONDUIT)
    forged = drained(
        CONTRACT, *(moved(CONTRACT, VICTIM, to, part) for to, part in ((OPERATOR, 20), (THIEF, 80))), approved=None
    )
    for scene in (traded, sold, forged):
        assert accused(scene.history_of(VICTIM)) == accused(scene.blocks()) == {}


def test_approvals_stand_until_they_are_revoked_or_used_up():
    scene = Scene()
    for spender, amount in ((THIEF, UNLIMITED), (OPERATOR, 5), (CONTRACT, LOOT), (AFFILIATE, 9), (OPERATOR, 0)):
        scene.send(VICTIM, USDT, approve(spender, amount))
    scene.send(VICTIM, TOKEN, approve_all(THIEF))
    scene.send(VICTIM, TOKEN, approve_all(THIEF, False), failed=True)
    scene.send(VICTIM, CONTRACT, b"swap", logs=[moved(USDT, VICTIM, BYSTANDER, LOOT)])
    scene.send(BYSTANDER, USDT, approve(THIEF))
    assert open_approvals(scene.blocks(), [VICTIM]).select("token", "spender", "amount").rows() == [
        (TOKEN, THIEF, "1"),
        (USDT, AFFILIATE, "9"),
        (USDT, THIEF, str(UNLIMITED)),
    ]


@pytest.mark.parametrize(
    ("buys", "senders", "sells", "flagged"), [(0, 3, 3, True), (2, 3, 3, False), (0, 1, 3, False), (0, 3, 0, False)]
)
def test_selling_tokens_that_many_sent_and_none_were_bought(buys, senders, sells, flagged):
    scene = Scene()
    for number in range(3):
        token, sender = address(f"token {number}"), address(f"sender {number % senders}")
        scene.send(sender, token, logs=[moved(token, sender, THIEF, ETHER)])
        scene.send(THIEF, token if number < sells else BYSTANDER, approve(CONTRACT) if number < sells else b"")
    for number in range(buys):
        scene.send(THIEF, CONTRACT, b"swap", wei=ETHER, logs=[moved(address(f"bought {number}"), CONTRACT, THIEF, 1)])
    assert accused(scene.history_of(THIEF)) == ({THIEF: "seller"} if flagged else {})


@pytest.mark.parametrize("acquired", [None, "bought", "minted"])
def test_selling_nfts_that_were_never_bought_or_minted(acquired):
    scene = Scene()
    scene.send(BYSTANDER, THIEF, wei=ETHER)
    if acquired:
        scene.send(
            THIEF, CONTRACT if acquired == "bought" else TOKEN, b"mint", wei=ETHER // 10 * (acquired == "bought")
        )
    for collection in (TOKEN, address("apes")):
        scene.send(THIEF, collection, approve_all(CONDUIT))
    assert accused(scene.history_of(THIEF)) == ({} if acquired else {THIEF: "seller"})
    assert accused(scene.blocks()) == {}


@pytest.mark.parametrize("held", [THIEF, CONTRACT])
def test_a_contract_that_keeps_what_it_pulls_shows_in_either_history(held):
    scene = Scene()
    for owner in (VICTIM, BYSTANDER):
        scene.send(THIEF, CONTRACT, multicall(USDT, pull(owner, CONTRACT, LOOT)))
    assert accused(scene.history_of(held)) == {THIEF: "caller", CONTRACT: "contract"}
