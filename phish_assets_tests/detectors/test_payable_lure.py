import pytest

from phish_assets.chain.chains import chain_by_id
from phish_assets.engine.answers import find
from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.detectors.scenes import CONTRACT, DOLLAR, ETHER, TOKEN, USDT, VICTIM, Scene, found, moved, roles

KIND = "payable_lure"
BALANCE, PRICE = 237_823_676_451_386_830, 8 * ETHER // 100
GROUND = "0x0000d169f98e078b60bfb09a69d145e72dbe0000"
UPDATE, CLAIM, MINT = call("SecurityUpdate", []), call("claim", []), call("mint", ["uint256"], 1)
GIVEN = [moved(TOKEN, CONTRACT, VICTIM, 1)]


def paid(data, wei, receiver=CONTRACT, **fields):
    scene = Scene()
    scene.send(VICTIM, receiver, data, wei, **fields)
    return scene.blocks()


@pytest.mark.parametrize(
    ("facts", "says"),
    [
        (paid(UPDATE, PRICE), "named SecurityUpdate of the kind that drainer kits use as bait"),
        (paid(UPDATE, BALANCE, logs=GIVEN), "as when a wallet is emptied"),  # a worthless token clears nothing
        (paid(call("claim", ["address", "uint256"], TOKEN, 85), BALANCE), "as when a wallet is emptied"),
        (paid(call("Claim", []), 10**13, GROUND), "named Claim"),
        (paid(MINT, PRICE, gas_used=21_204), "named mint that did nothing"),
        (paid(MINT, PRICE, gas_used=33_000), "too little gas"),
        (paid(b"", PRICE, method="Security Update"), "named SecurityUpdate"),
    ],
)
def test_a_lure_is_found_with_its_victim(facts, says):
    (finding,) = found(KIND, facts).to_dicts()
    assert (finding["address"], finding["victims"]) == (facts["calls"]["to_address"][0], [VICTIM])
    assert finding["evidence"][0]["amount"] == str(facts["calls"]["value_wei"][0])
    assert says in finding["reasons"]


@pytest.mark.parametrize(
    "facts",
    [
        paid(MINT, PRICE),
        paid(MINT, PRICE, gas_used=90_000),
        paid(MINT, PRICE, gas_used=33_000, logs=GIVEN),
        paid(CLAIM, PRICE),  # a fee
        paid(CLAIM, BALANCE, gas_used=240_000),  # a bridge's computed fee
        paid(CLAIM, BALANCE, logs=GIVEN),
        paid(call("deposit", []), BALANCE, gas_used=21_064),
        paid(b"invoice 20231", BALANCE, gas_used=21_208),
        paid(UPDATE, BALANCE, failed=True),
        paid(UPDATE, ETHER // 1000, gas_used=21_064),  # anyone could frame an address this cheaply
        paid(UPDATE, 0),
    ],
)
def test_honest_payments_and_dust_accuse_nobody(facts):
    assert roles(KIND, facts) == {}


@pytest.mark.parametrize(
    "facts",
    [
        paid(CLAIM, ETHER // 100, gas_used=21_064),
        paid(CLAIM, BALANCE // 10, gas_used=21_160),
        paid(UPDATE, ETHER // 20),
        paid(CLAIM, BALANCE // 1000),
        paid(UPDATE, ETHER // 50, gas_used=40_000),  # a forwarder accepts any call
        paid(UPDATE, 10**13, GROUND, gas_used=21_064),
    ],
)
def test_a_small_payment_frames_no_wallet_but_is_told_as_unexplained(facts):
    assert find(facts).steps.select("sign", "score", "victim").rows() == [("lure_unclear", None, VICTIM)]
    assert found(KIND, facts, listed=facts["calls"]["to_address"])["signs"].to_list() == [["lure_listed"]]


@pytest.mark.parametrize("gas_used", [None, 40_000], ids=["without a receipt", "to a forwarder"])
def test_an_odd_amount_that_a_framer_could_afford_raises_no_alert(gas_used):
    judgement = find(paid(CLAIM, BALANCE // 20, gas_used=gas_used))
    assert (judgement.findings["signs", "minor"].rows(), list(judgement.suspects)) == ([(["lure_of_little"], True)], [])


def test_small_payments_add_up():
    scene = Scene()
    for number in range(3):
        scene.send(address(f"payer {number}"), CONTRACT, MINT, ETHER // 40, gas_used=21_204)
    assert roles(KIND, scene.blocks()) == {CONTRACT: "receiver"}


@pytest.mark.parametrize(
    ("back", "flagged"),
    [(moved(TOKEN, CONTRACT, VICTIM, 1), True), (moved(USDT, CONTRACT, VICTIM, 190 * DOLLAR), False)],
)
def test_only_a_return_of_known_worth_clears_a_pretext(back, flagged):
    assert bool(roles(KIND, paid(UPDATE, PRICE, logs=[back]))) == flagged


@pytest.mark.parametrize(
    ("lured", "customers", "flagged"), [(3, 0, True), (1, 0, False), (3, 60, False), (6, 99, True)]
)
def test_a_wallet_has_no_function_to_be_paid_through(lured, customers, flagged):
    scene = Scene()
    for number in range(lured + customers):
        scene.send(address(f"payer {number}"), CONTRACT, call("anything", ["uint256"], 2) * (number < lured), PRICE)
    scene.send(CONTRACT, TOKEN, wei=PRICE)  # so it has no code
    assert roles(KIND, scene.history_of(CONTRACT)) == ({CONTRACT: "receiver"} if flagged else {})


def test_memos_that_a_source_cut_to_four_bytes_are_no_function():
    scene = Scene()
    for number in range(5):
        scene.send(address(f"payer {number}"), CONTRACT, b"invo", PRICE, gas_used=21_208)
    assert roles(KIND, scene.history_of(CONTRACT)) == {}


def test_another_chain_has_its_own_coin_and_sizes():
    polygon = chain_by_id(137)
    assert found(KIND, paid(UPDATE, ETHER), chain=polygon).is_empty()
    assert found(KIND, paid(UPDATE, 900 * ETHER), chain=polygon)["reasons"][0].startswith("it took POL through")


@pytest.mark.parametrize(("wei", "flagged"), [(BALANCE, True), (PRICE, False)])
def test_a_contract_that_empties_wallets_under_a_new_name(wei, flagged):
    scene = Scene()
    for number in range(5):
        scene.send(address(f"payer {number}"), CONTRACT, call("Upgrade", []), wei, gas_used=31_000)
    assert roles(KIND, scene.history_of(CONTRACT)) == ({CONTRACT: "receiver"} if flagged else {})
