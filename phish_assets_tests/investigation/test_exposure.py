"""Amounts are at the fixed rate of 2,500 US dollars an ETH."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phish_assets.investigation.decisions import decide
from phish_assets.store.home import Home
from phish_assets_tests.helpers import EPOCH, address
from phish_assets_tests.investigation.scenes import assessed, label, pay, scene, store, token

SANCTIONED, SCAM, MIXER, EXCHANGE = 80, 81, 82, 90
NAMES = {SANCTIONED: ("Sanctioned", False), MIXER: ("Tornado.Cash: 1 ETH", False), EXCHANGE: ("Kraken 4", True)}


def decided(home, rows, asked, **kinds):
    facts = scene(rows, held=range(1, 10), listed=[SCAM], names=NAMES, **kinds)
    return {int(row["address"], 16): row for row in decide(assessed(home, asked, facts=facts), home).scores.to_dicts()}


def reviewed(home, rows, **kinds):
    return {number for number, row in decided(home, rows, range(1, 10), **kinds).items() if row["decision"] != "allow"}


def exposure(row):
    return [
        (one["category"], one["direction"], one["usd"], [int(account, 16) for account in one["path"]])
        for one in row["exposure"]
    ]


def test_any_dealing_with_a_sanctioned_address_is_reviewed_whatever_its_share(home):
    rows = [pay(SANCTIONED, 1, 500, 1), pay(1, 2, 499, 2)]  # through a mule
    rows += [pay(77, 3, 1_000, 3), pay(SANCTIONED, 3, 0.01, 4)]  # a tiny share
    rows += [pay(77, 4, 300, 5), pay(4, SANCTIONED, 299, 6)]
    rows += [pay(SANCTIONED, 5, 200, 7), pay(5, SANCTIONED, 200, 8)]  # all went back
    found = decided(home, rows, range(1, 6))
    assert {row["decision"] for row in found.values()} == {"review"}
    assert exposure(found[2]) == [("sanctions", "received", 1_247_500, [SANCTIONED, 1, 2])]
    assert exposure(found[4]) == [("sanctions", "sent", 747_500, [4, SANCTIONED])]
    assert found[2]["decision_reason"] == (
        f"it received roughly $1,200,000 from the sanctioned address {address(SANCTIONED)}, through {address(1)}"
    )


@pytest.mark.parametrize("direction", ["received", "sent"])
def test_exposure_goes_three_hops_and_no_further(home, direction):
    path = [SANCTIONED, 1, 2, 3, 4] if direction == "received" else [4, 3, 2, 1, SANCTIONED]
    rows = [pay(path[hop], path[hop + 1], 10, hop + 1) for hop in range(4)]
    assert reviewed(home, rows) == {1, 2, 3}
    expected = path[:4] if direction == "received" else path[1:]
    assert exposure(decided(home, rows, [3])[3]) == [("sanctions", direction, 25_000, expected)]


def test_it_passes_pro_rata_and_only_forward_in_time(home):
    # A quarter of what 1 ever got is the scam's. It paid 3 before that came.
    rows = [pay(77, 1, 30, 1), pay(1, 3, 5, 2), pay(SCAM, 1, 10, 3), pay(1, 2, 20, 4)]
    found = decided(home, rows, [2, 3])
    assert (exposure(found[2]), exposure(found[3])) == ([("phishing", "received", 12_500, [SCAM, 1, 2])], [])
    assert (found[2]["decision"], found[2]["exposure"][0]["share"]) == ("review", 0.25)


def test_a_service_stops_it_named_or_not_but_a_launderers_distributor_does_not(home):
    def pays_many(payer):
        return [pay(payer, 100 + n, 1, 100 * payer + n) for n in range(45)]

    rows = [pay(SANCTIONED, EXCHANGE, 5, 1), pay(EXCHANGE, 1, 5, 2)]
    rows += [pay(SANCTIONED, 8, 10, 3), pay(77, 8, 50, 4), *pays_many(8), pay(8, 2, 5, 5)]
    rows += [pay(SANCTIONED, 9, 50, 6), *pays_many(9), pay(9, 3, 5, 7)]
    assert reviewed(home, rows) == {8, 9, 3}


def test_a_mixer_counts_by_its_share_and_a_victim_is_told_but_allowed(home):
    rows = [pay(MIXER, 1, 1, 1), pay(2, MIXER, 1, 2), pay(MIXER, 3, 1, 3), pay(77, 3, 20, 4), pay(4, SCAM, 5, 5)]
    assert reviewed(home, rows) == {1, 2}
    assert exposure(decided(home, rows, [4])[4]) == [("phishing", "sent", 12_500, [4, SCAM])]


def test_dust_is_told_but_allowed(home):
    row = decided(home, [pay(SANCTIONED, 1, 0.003, second) for second in range(1, 400)], [1])[1]
    assert (row["decision"], exposure(row)) == ("allow", [("sanctions", "received", 0, [SANCTIONED, 1])])
    assert f"it received dust from the sanctioned address {address(SANCTIONED)}" in row["decision_reason"]


def test_an_obscure_token_counts_only_if_the_account_itself_sent_it(home):
    obscure = address(666)
    calls = [pay(SANCTIONED, 666, 0, 1, kind="call"), pay(77, 666, 0, 2, kind="call"), pay(3, 666, 0, 3, kind="call")]
    moves = [token(*pair, 10**24, second, obscure) for second, pair in enumerate([(SANCTIONED, 1), (2, SANCTIONED)], 1)]
    assert reviewed(home, calls, token_transfers=[*moves, token(3, SANCTIONED, 10**24, 3, obscure)]) == {3}


@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([SANCTIONED, SCAM, MIXER, 6, 7]),
            st.sampled_from([1, 2, 3, 7, SANCTIONED]),
            st.sampled_from([0, 1e-9, 0.0039]),
            st.integers(100, 200),
        ),
        min_size=1,
        max_size=30,
    )
)
def test_no_dust_moves_an_account_out_of_allow_directly_or_through_others(tmp_path_factory, dust):
    # 6 holds sanctioned money. 1 and 2 deal with each other and with the stranger 7, and 3 has nothing else.
    honest = [pay(SANCTIONED, 6, 50, 1), pay(77, 1, 9, 2), pay(1, 7, 3, 3), pay(1, 2, 5, 300), pay(7, 2, 2, 301)]
    dusting = [pay(*one, hash=f"0x{'d' * 60}{number:04x}") for number, one in enumerate(dust)]
    assert reviewed(Home(tmp_path_factory.getbasetemp() / "no home"), [*honest, *dusting]) == {6}


def test_a_dismissal_covers_earlier_exposure_but_no_dealing_with_a_sanctioned_address(home):
    rows = [pay(SCAM, 1, 5, 1), pay(SANCTIONED, 2, 5, 2), pay(SCAM, 3, 5, 3 * 86_400)]
    for number in (1, 2, 3):
        label(home, number, "normal", at=EPOCH + timedelta(days=1))
    assert reviewed(home, rows) == {2, 3}


def test_the_homes_histories_count_for_an_account_in_files(home):
    store(home, scene([pay(SANCTIONED, 1, 5, 1), pay(1, 2, 5, 2)], held=[1], names=NAMES))
    export = scene([pay(1, 2, 5, 2)], held=[2])
    (row,) = decide(assessed(home, [2], facts=export), home).scores.to_dicts()
    assert exposure(row) == [("sanctions", "received", 12_500, [SANCTIONED, 1, 2])]
