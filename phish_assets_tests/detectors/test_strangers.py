"""Anyone can send anything to anyone. None of it may change an honest account's verdict, or hide a loss."""

from datetime import timedelta
from random import Random

import polars as pl
import pytest

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import DELEGATIONS, TOKENS
from phish_assets.engine.answers import find
from phish_assets.models.package import BUNDLED, Model
from phish_assets_tests.chain.encoding import address, call, log
from phish_assets_tests.detectors.scenes import DOLLAR, ETHER, USDT, Scene, approve, moved, multicall, pull
from phish_assets_tests.detectors.test_address_poisoning import like

EXCHANGE, SAVER, SHOP, FRIEND, BUYER, COLLECTION = HONEST = [address(f"honest {number}") for number in range(6)]
DRAINED, POISONED, LURED = VICTIMS = [address(f"victim {number}") for number in range(3)]
DRAINER, OPERATOR, AFFILIATE, LURE = (address(f"thief {number}") for number in range(4))
LOOKALIKE = like(SHOP, 4, 6)
HELD = [SAVER, SHOP, FRIEND, BUYER, *VICTIMS]
PAIR_AND_NUMBER, ANY_CALL = ["address", "address", "uint256"], call("run", [])
NUISANCES = 60


def pay(scene, payer, payee, dollars):
    data = call("transfer", ["address", "uint256"], payee, dollars * DOLLAR)
    return scene.send(payer, USDT, data, logs=[moved(USDT, payer, payee, dollars * DOLLAR)])


def story(scene):
    """Act out honest use and three losses. After each transaction, yield its hash if something was lost in it."""
    for account in (SAVER, BUYER, *VICTIMS):
        scene.send(EXCHANGE, account, wei=3 * ETHER + 7 * 10**15, after=timedelta(hours=1))
        pay(scene, EXCHANGE, account, 30_000)
        yield None
    for payer, payee in ((SAVER, FRIEND), (SAVER, SHOP), (POISONED, SHOP)):
        pay(scene, payer, payee, 900)
        yield None
    scene.send(SAVER, FRIEND, wei=ETHER // 2)
    minted = moved(COLLECTION, "0x" + "0" * 40, BUYER, 1)
    scene.send(BUYER, COLLECTION, call("mint", ["uint256"], 1), ETHER // 10, [minted], gas_used=95_000)
    scene.send(LOOKALIKE, POISONED, wei=10**9)
    yield None
    yield pay(scene, POISONED, LOOKALIKE, 5_000)
    yield scene.send(LURED, LURE, call("SecurityUpdate", []), 2 * ETHER, gas_used=21_200)
    scene.send(DRAINED, USDT, approve(DRAINER))
    yield None
    shares = [(OPERATOR, 6_000 * DOLLAR), (AFFILIATE, 24_000 * DOLLAR)]
    asked = multicall(USDT, *(pull(DRAINED, *share) for share in shares))
    yield scene.send(DRAINER, DRAINER[:-1] + "0", asked, logs=[moved(USDT, DRAINED, *share) for share in shares])
    yield None


def pester(scene, random, junk):
    """Add one thing that costs a stranger no more than gas."""
    stranger, contract = (address(f"stranger {random.random()}") for _ in range(2))
    one, other, third = random.sample([*HONEST, *VICTIMS], 3)
    thief, token = random.choice([DRAINER, AFFILIATE, LURE, LOOKALIKE]), random.choice(junk)
    dust, amount = random.choice([1, 10**9, 10**13, 10**15]), random.choice([1, 900 * DOLLAR, 30_000 * DOLLAR, 10**24])
    sender = random.choice([stranger, stranger, thief, like(other, 4, 5)])
    split = [moved(token, third, one, amount * 2), moved(token, third, other, amount * 8)]
    forged_approval = log("Approval", PAIR_AND_NUMBER, [one, other, 2**256 - 1], 2, token)
    nuisances = [
        lambda: scene.send(sender, one, wei=dust),
        lambda: scene.send(sender, USDT, ANY_CALL, logs=[moved(USDT, sender, one, random.choice([1, DOLLAR]))]),
        lambda: scene.send(sender, random.choice([one, thief]), b"give it back", dust),
        lambda: scene.send(stranger, one, call(random.choice(["claim", "SecurityUpdate"]), []), dust, gas_used=21_064),
        lambda: scene.send(sender, token, ANY_CALL, logs=[moved(token, sender, one, amount)]),
        lambda: scene.send(
            stranger, contract, ANY_CALL, logs=[moved(token, one, random.choice([other, thief]), amount)]
        ),
        lambda: scene.send(stranger, contract, ANY_CALL, logs=[moved(token, thief, one, amount)]),
        lambda: scene.send(stranger, contract, ANY_CALL, logs=split),
        lambda: scene.send(stranger, contract, ANY_CALL, logs=[forged_approval]),
        lambda: scene.send(stranger, USDT, pull(one, other, 0), logs=[moved(USDT, one, other, 0)]),
        lambda: scene.send(stranger, USDT, pull(one, other, amount), failed=True),
        lambda: scene.send(
            stranger,
            contract,
            multicall(USDT, pull(third, one, 2 * amount), pull(third, other, 8 * amount)),
            failed=True,
        ),
        lambda: scene.send(stranger, one, call("claim", []), ETHER + 1, failed=True),
        lambda: scene.send(stranger, one, wei=5 * ETHER, failed=True),
    ]
    random.choice(nuisances)()


def outcome(seed, route):
    """Return the accused, the losses and the hashes in which something was really lost."""
    scene, random, junk = Scene(), Random(seed), [address(f"junk {number}") for number in range(3)]
    lost = set()
    for hash in story(scene):
        lost |= {hash} - {None}
        for _ in range(0 if seed is None else random.randrange(NUISANCES // 7)):
            pester(scene, random, junk)
    facts = scene.blocks() if route == "blocks" else scene.history_of(*HELD)
    facts["tokens"] = conform(pl.DataFrame({"token": junk, "symbol": ["USD\u0422", "JUNK", None]}), TOKENS)
    if seed is not None:
        skipped = [{"signer": address("key"), "delegate": one, "nonce": n} for one in HONEST for n in (998, 999)]
        place = facts["transactions"].tail(1).select("hash", "block_number", "block_time", sender="from_address")
        facts["delegations"] = conform(
            place.join(pl.DataFrame(skipped), how="cross").with_columns(chain_id=1), DELEGATIONS
        )
    judgement = find(facts, model=Model.load(BUNDLED))
    losses = judgement.steps.drop_nulls(["score", "amount"]).filter(pl.col("victim").is_in([*HONEST, *VICTIMS]))
    return judgement.findings, losses, lost


@pytest.mark.parametrize("route", ["blocks", "histories"])
@pytest.mark.parametrize(
    "seed", [None, 0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in [*range(3, 20), 45])]
)
def test_a_stranger_frames_nobody_and_hides_no_loss(seed, route):
    findings, losses, lost = outcome(seed, route)
    assert findings.filter(pl.col("address").is_in([*HONEST, *VICTIMS, USDT]))["address", "signs"].rows() == []
    assert {LOOKALIKE, LURE, OPERATOR, AFFILIATE} <= set(findings.remove("minor")["address"])
    assert set(losses["hash"]) == lost
    assert set(losses["victim", "amount"].rows()) == {
        (POISONED, str(5_000 * DOLLAR)),
        (LURED, str(2 * ETHER)),
        (DRAINED, str(6_000 * DOLLAR)),
        (DRAINED, str(24_000 * DOLLAR)),
    }
