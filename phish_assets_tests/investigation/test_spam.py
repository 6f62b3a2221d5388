import pytest

from phish_assets.engine.answers import find
from phish_assets.investigation.spam import spam_rows
from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.detectors.scenes import CONTRACT, DOLLAR, ETHER, THIEF, TOKEN, USDT, VICTIM, Scene, moved
from phish_assets_tests.detectors.test_address_poisoning import like
from phish_assets_tests.detectors.test_spam_token import named

PAYEE, COUNTERFEIT = address("payee"), address("counterfeit")
LOOKALIKE, ANY_CALL = like(PAYEE, 4, 6), call("send", [])


def pay(scene, payee, amount, token=USDT):
    data = call("transfer", ["address", "uint256"], payee, amount)
    return scene.send(VICTIM, token, data, logs=[moved(token, VICTIM, payee, amount)])


def hidden(facts):
    facts = named(facts, TOKEN, "Visit moss.example to claim", "MOSS")
    return dict(spam_rows(facts, [VICTIM], find(facts)).select("hash", "sign").rows())


def test_baits_and_spam_are_hidden_and_real_value_is_not():
    scene = Scene()
    pay(scene, PAYEE, 900 * DOLLAR)
    baits = [
        scene.send(LOOKALIKE, VICTIM, wei=10**9),
        scene.send(THIEF, CONTRACT, ANY_CALL, logs=[moved(USDT, VICTIM, LOOKALIKE, 0)]),
        scene.send(THIEF, CONTRACT, ANY_CALL, logs=[moved(COUNTERFEIT, VICTIM, LOOKALIKE, 900 * DOLLAR)]),
    ]
    advertisement = scene.send(THIEF, TOKEN, ANY_CALL, logs=[moved(TOKEN, THIEF, VICTIM, 5)])
    scene.send(LOOKALIKE, VICTIM, wei=ETHER // 100)  # a bait too, but the money is real
    scene.send(THIEF, VICTIM, wei=10**9)
    pay(scene, LOOKALIKE, DOLLAR)
    pay(scene, LOOKALIKE, 900 * DOLLAR)
    expected = dict.fromkeys(baits, "lookalike_planted") | {advertisement: "token_advertises"}
    assert hidden(scene.history_of(VICTIM)) == expected


@pytest.mark.parametrize("use", ["sent", "bought"])
def test_a_token_that_the_account_uses_is_shown_whatever_its_name(use):
    scene = Scene()
    scene.send(THIEF, TOKEN, ANY_CALL, logs=[moved(TOKEN, THIEF, VICTIM, 5)])
    if use == "sent":
        pay(scene, PAYEE, 5, TOKEN)
    else:
        scene.send(THIEF, CONTRACT, ANY_CALL, logs=[moved(USDT, VICTIM, PAYEE, DOLLAR), moved(TOKEN, PAYEE, VICTIM, 5)])
    assert hidden(scene.history_of(VICTIM)) == {}


def test_a_payment_in_a_little_known_token_stays_without_the_transactions():
    scene = Scene()
    scene.send(THIEF, CONTRACT, ANY_CALL, logs=[moved(COUNTERFEIT, THIEF, VICTIM, 90)])
    pay(scene, PAYEE, 40, COUNTERFEIT)
    bait = scene.send(THIEF, CONTRACT, ANY_CALL, logs=[moved(COUNTERFEIT, VICTIM, LOOKALIKE, 0)])
    pay(scene, LOOKALIKE, 50, COUNTERFEIT)
    facts = scene.history_of(VICTIM)
    del facts["transactions"], facts["calls"], facts["call_actions"]
    assert hidden(facts) == {bait: "lookalike_planted"}
