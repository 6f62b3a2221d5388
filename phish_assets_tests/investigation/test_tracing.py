"""Each expected amount is worked out on paper, in the test's comment."""

from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phish_assets.chain.chains import MAINNET, chain_by_id
from phish_assets.chain.tokens import wrapped_coin
from phish_assets.detectors.standings import Standings
from phish_assets.errors import PhishError
from phish_assets.investigation.ledger import Ledger
from phish_assets.investigation.tracing import parse_subject, trace
from phish_assets.sources.files import read_frame
from phish_assets.store.standings import load_standings
from phish_assets_tests.alerts.nights import command, rows_of
from phish_assets_tests.helpers import EPOCH, address, phish
from phish_assets_tests.investigation.scenes import USDT, hash_of, pay, scene, store, token

EXCHANGE, MIXER, ROUTER, OTHER_WALLET = 90, 91, 92, 93
NAMES = {
    EXCHANGE: ("Kraken 4", True),
    OTHER_WALLET: ("Kraken 5", True),
    MIXER: ("Tornado.Cash: Router", False),
    ROUTER: ("Uniswap V3: Router", True),
}
DOLLAR, ETHER, WETH = 10**6, 10**18, wrapped_coin(MAINNET)


def traced(rows, tokens=(), subject=address(1), chain=MAINNET, hops=4, backward=False, **more):  # noqa: B008
    more = {"held": range(1, 10), "with_tokens": range(1, 10)} | more
    facts = scene(rows, names=NAMES, token_transfers=tokens, **more)
    standings = Standings().with_lists(facts["labels"], facts["names"])
    return trace(Ledger.of_facts(facts, chain), standings, subject, hops, backward=backward)


def internal(sender, receiver, eth, second):
    return pay(sender, receiver, eth, second) | {"occurrence": 1}


def deposits(found):
    return [int(one, 16) for one in found.ends["deposit_addresses"].explode().drop_nulls()]


def hops(found):
    rows = found.hops.select("hop", "from_address", "to_address", "asset", "amount").iter_rows()
    return {(hop, int(payer, 16), int(payee, 16), asset): amount for hop, payer, payee, asset, amount in rows}


def ends(found):
    rows = found.ends.select("end", "address", "asset", "amount").iter_rows()
    return {(end, int(account, 16), asset): amount for end, account, asset, amount in rows}


def test_a_split_is_followed_to_a_deposit_address_and_a_mixer():
    # 10 goes to 2, which passes 6 to the deposit address 3, puts 3 into a mixer and keeps 1.
    found = traced([pay(1, 2, 10, 1), pay(2, 3, 6, 2), pay(2, MIXER, 3, 3), pay(3, EXCHANGE, 6, 4)])
    assert hops(found) == {
        (1, 1, 2, "ETH"): 10,
        (2, 2, 3, "ETH"): 6,
        (2, 2, MIXER, "ETH"): 3,
        (3, 3, EXCHANGE, "ETH"): 6,
    }
    assert ends(found) == {("service", EXCHANGE, "ETH"): 6, ("mixer", MIXER, "ETH"): 3, ("kept", 2, "ETH"): 1}
    to_write = found.ends.row(by_predicate=pl.col("end") == "service", named=True)
    assert to_write["deposit_addresses"] == [address(3)]
    assert to_write["transactions"] == [hash_of(2), hash_of(4)]


def test_clean_money_dilutes_what_is_sent_on():
    # 2 holds 10 traced and 30 clean, so a quarter of the 20 that it sends is traced.
    found = traced([pay(8, 2, 30, 1), pay(1, 2, 10, 2), pay(2, EXCHANGE, 20, 3)])
    assert ends(found) == {("service", EXCHANGE, "ETH"): 5, ("kept", 2, "ETH"): 5}


def test_a_send_above_the_seen_balance_carries_no_more_than_arrived():
    assert ends(traced([pay(1, 2, 1, 1), pay(2, EXCHANGE, 100, 2)])) == {("service", EXCHANGE, "ETH"): 1}


def test_money_that_left_before_the_theft_arrived_is_not_traced():
    found = traced([pay(8, 2, 5, 1), pay(2, EXCHANGE, 5, 2), pay(1, 2, 10, 3), pay(2, 3, 1, 4, failed=True)])
    assert hops(found) == {(1, 1, 2, "ETH"): 10}
    assert ends(found) == {("kept", 2, "ETH"): 10}


def test_a_cycle_ends_and_counts_nothing_twice():
    # 10 goes round 2 and 3. Of it, 4 returns to the source, and 6 goes to 2 again and on to the exchange.
    found = traced([pay(1, 2, 10, 1), pay(2, 3, 10, 2), pay(3, 1, 4, 3), pay(3, 2, 6, 4), pay(2, EXCHANGE, 6, 5)])
    assert ends(found) == {("returned", 1, "ETH"): 4, ("service", EXCHANGE, "ETH"): 6}
    assert hops(found)[4, 2, EXCHANGE, "ETH"] == 6


def test_a_swap_turns_the_traced_share_into_the_token():
    # Half of 2's 4 ETH is traced. It swaps all for 8,000 USDT, and deposits 6,000 of those.
    rows = [pay(8, 2, 2, 1), pay(1, 2, 2, 2), pay(2, 50, 4, 3, kind="call")]
    found = traced(rows, [token(51, 2, 8_000 * 10**6, 3), token(2, EXCHANGE, 6_000 * 10**6, 4)])
    assert ends(found) == {("swapped", 2, "ETH"): 2, ("service", EXCHANGE, "USDT"): 3_000, ("kept", 2, "USDT"): 1_000}
    assert dict(found.started.select("asset", "amount").iter_rows()) == {"ETH": 2, "USDT": 4_000}


def test_a_forged_transfer_event_is_not_money_that_the_account_sent():
    found = traced([pay(1, 2, 1, 1)], [token(1, 7, 10**12, 2, token=address(666))])
    assert hops(found) == {(1, 1, 2, "ETH"): 1}


def test_payments_in_one_block_are_followed_whatever_their_hashes():
    found = traced([pay(1, 2, 1, 5), pay(2, 3, 1, 5, hash=hash_of(4)), pay(3, EXCHANGE, 1, 5, hash=hash_of(3))])
    assert ends(found) == {("service", EXCHANGE, "ETH"): 1}


def test_what_could_not_be_followed_is_unaccounted_for():
    customers = [pay(4, 2000 + second, 1, second) for second in range(10, 220)]
    rows = [pay(1, 2, 3, 1), pay(2, 3, 3, 2), pay(3, EXCHANGE, 3, 3), pay(1, 77, 2, 4), pay(1, 4, 5, 5), *customers]
    found = traced(rows, hops=2)
    assert ends(found) == {("hop_limit", 3, "ETH"): 3, ("not_held", 77, "ETH"): 2, ("busy", 4, "ETH"): 5}
    assert not found.ends["accounted"].any()


def test_a_suspect_with_many_victims_is_not_taken_for_a_service():
    rows = [
        *(pay(2000 + second, 2, 1, second) for second in range(1, 210)),
        pay(1, 2, 1, 300),
        pay(2, EXCHANGE, 210, 301),
    ]
    assert ends(traced(rows)) == {("busy", 2, "ETH"): 1}
    assert ends(traced(rows, listed=[2])) == {("service", EXCHANGE, "ETH"): 1}


@settings(max_examples=15)
@given(
    st.lists(st.tuples(*[st.sampled_from([1, 2, 3, 4, 77, EXCHANGE])] * 2, st.integers(1, 9)), max_size=20),
    st.booleans(),
)
def test_amounts_add_up(payments, backward):
    found = traced([pay(*payment, second) for second, payment in enumerate(payments, 1)], backward=backward)
    own = [eth for payer, payee, eth in payments if (payee if backward else payer) == 1 and payer != payee]
    assert found.ends["amount"].sum() == pytest.approx(sum(own))
    for (_, payer, payee, _), amount in hops(found).items():
        assert amount <= sum(eth for *pair, eth in payments if pair == [payer, payee]) + 1e-9


def test_a_hash_starts_at_that_transaction_alone():
    # 1 pays its rent to 4, which is another customer's deposit address, and is then robbed by 2.
    rent = [token(1, 4, 20_000 * DOLLAR, 1), token(4, OTHER_WALLET, 20_000 * DOLLAR, 2)]
    theft = [token(*pair, 9_000 * DOLLAR, second) for second, pair in enumerate([(1, 2), (2, 3), (3, EXCHANGE)], 3)]
    found = traced([], [*rent, *theft], hash_of(3))
    assert ends(found) == {("service", EXCHANGE, "USDT"): 9_000}
    assert (found.address, deposits(found)) == (address(1), [3])


def test_a_drain_is_followed_through_its_contract_whatever_junk_comes_back():
    # The contract 50, whose history is not held, splits 1,000 at once, and hands back a worthless token.
    split = [token(1, 50, 1_000 * DOLLAR, 1), token(50, 2, 800 * DOLLAR, 1), token(50, 3, 200 * DOLLAR, 1)]
    found = traced([pay(2, 50, 0, 1, kind="call")], [*split, token(50, 1, 1, 1, token=address(666))], hash_of(1))
    assert ends(found) == {("kept", 2, "USDT"): 800, ("kept", 3, "USDT"): 200}


@pytest.mark.parametrize(("second", "message"), [(7, "is not held"), (1, "moved nothing")])
def test_a_hash_that_shows_nothing_is_refused(second, message):
    with pytest.raises(PhishError, match=message):
        traced([pay(1, 2, 1, 1, failed=True)], subject=hash_of(second))


def test_a_hash_may_be_in_capitals_but_not_cut_short():
    assert parse_subject(f" 0x{'AB' * 32}") == f"0x{'ab' * 32}"
    with pytest.raises(PhishError, match="no transaction hash"):
        parse_subject(hash_of(1)[:-1])


def test_backward_finds_what_an_account_held_when_it_paid():
    # 2 holds 10 from the mixer and 30 from the exchange when it pays 20. What it gets later has no part in that.
    # 3 pays 5, of which it was seen to get only 1.
    rows = [pay(MIXER, 2, 10, 1), pay(EXCHANGE, 2, 30, 2), pay(2, 1, 20, 3), pay(77, 2, 99, 4)]
    rows += [pay(78, 3, 1, 5), pay(3, 1, 5, 6)]
    of_two = {("mixer", MIXER, "ETH"): 5, ("service", EXCHANGE, "ETH"): 15}
    assert ends(traced(rows, backward=True)) == of_two | {("not_held", 78, "ETH"): 1, ("unseen", 3, "ETH"): 4}
    assert ends(traced(rows, subject=hash_of(3), backward=True)) == of_two


def test_unwrapped_coin_is_followed():
    # An explorer lists no event for unwrapping, only the payout.
    wrapper = int(WETH, 16)
    rows = [pay(2, wrapper, 0, 2, kind="call"), pay(2, EXCHANGE, 20, 3)]
    found = traced(rows, [token(1, 2, 20 * ETHER, 1, token=WETH)], internal_transfers=[internal(wrapper, 2, 20, 2)])
    assert ends(found) == {("swapped", 2, "WETH"): 20, ("service", EXCHANGE, "ETH"): 20}


def test_a_refund_does_not_hide_a_swap():
    rows = [pay(1, 2, 8, 1), pay(2, ROUTER, 8, 2, kind="call")]
    tokens = [token(51, 2, 20_000 * DOLLAR, 2), token(2, 77, 20_000 * DOLLAR, 3)]
    found = traced(rows, tokens, internal_transfers=[internal(ROUTER, 2, 0.01, 2)])
    assert ends(found) == {("swapped", 2, "ETH"): 7.99, ("kept", 2, "ETH"): 0.01, ("not_held", 77, "USDT"): 20_000}


def test_a_token_of_unknown_decimals_is_followed_in_whole_units():
    moves = [token(*pair, 0, second, token=address(666)) for second, pair in enumerate([(8, 1), (1, 2), (2, 77)], 1)]
    found = traced([], [move | {"amount": None, "whole_units": "75000"} for move in moves])
    name = f"token {address(666)}"
    assert hops(found) == {(1, 1, 2, name): 75_000, (2, 2, 77, name): 75_000}


def test_a_coin_that_its_chain_also_shows_as_a_token_is_followed_once():
    as_token = token(1, 2, 5_000 * ETHER, 1, token=address(0x1010))
    assert hops(traced([pay(1, 2, 5_000, 1)], [as_token], chain=chain_by_id(137))) == {(1, 1, 2, "POL"): 5_000}


def test_call_data_is_followed_where_token_transfers_are_not_held_and_the_rest_is_unaccounted_for():
    def sends(account, receiver, dollars, second):
        data = f"0xa9059cbb{receiver:064x}{dollars * DOLLAR:064x}"
        row = {"account": address(account), "from": address(account), "to": USDT, "input": data, "value": "0"}
        return row | {"hash": hash_of(second), "timeStamp": 1_700_000_000 + second, "blockNumber": second, "isError": 0}

    facts = read_frame(pl.DataFrame([sends(1, 2, 9_000, 1), sends(2, 77, 6_000, 2)])).facts
    found = trace(Ledger.of_facts(facts, MAINNET), Standings(), address(1))
    assert ends(found) == {("not_held", 77, "USDT"): 6_000, ("not_held", 2, "USDT"): 3_000}


def test_money_is_not_still_held_by_a_contract_without_its_internal_transfers_or_after_a_history_ends():
    late = (EPOCH.replace(year=2026) - EPOCH) // timedelta(seconds=1)
    found = traced([pay(1, 2, 1, 1, kind="call"), pay(1, 3, 2, late), pay(1, 4, 3, 2)])
    assert ends(found) == {("not_held", 2, "ETH"): 1, ("not_held", 3, "ETH"): 2, ("kept", 4, "ETH"): 3}


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([pay(2, EXCHANGE, 10, 2), pay(8, 2, 3, 3), pay(2, OTHER_WALLET, 3, 4)], [2]),
        ([pay(2, ROUTER, 10, 2, kind="call")], []),  # it trades, though the proceeds are not held
        ([pay(2, ROUTER, 10, 2)], []),
        ([pay(2, EXCHANGE, 10, 2, kind="call")], []),
        ([pay(2, EXCHANGE, 10, 2), pay(8, 2, 3, 3), pay(2, 77, 3, 4)], []),  # it also pays others
        ([pay(2, EXCHANGE, 2, 2)], []),  # it keeps most
    ],
)
def test_a_deposit_address_is_one_that_behaves_like_one(later, expected):
    assert deposits(traced([pay(1, 2, 10, 1), *later])) == expected


def test_a_missing_history_is_fetched_before_it_is_followed(home):
    store(home, scene([pay(1, 2, 10, 1)], held=[1], names=NAMES))
    asked = []

    def fetch(addresses):
        asked.extend(addresses)
        if address(2) in addresses:
            store(home, scene([pay(1, 2, 10, 1), pay(2, EXCHANGE, 10, 2)], held=[2]), source="explorer")

    found = trace(Ledger.of_store(home), load_standings(home), address(1), fetch=fetch)
    assert ends(found) == {("service", EXCHANGE, "ETH"): 10}
    assert asked == [address(1), address(2)]


@pytest.mark.slow
def test_the_command_ends_with_whole_addresses_and_hashes(home):
    store(home, scene([pay(1, 2, 10, 1), pay(2, EXCHANGE, 10, 2), pay(1, 77, 2, 3)], held=[1, 2], names=NAMES))
    text = command("trace", address(1)).stdout
    assert "Of 12 ETH, 2 is unaccounted for." in text
    assert f"10 reached the service {address(EXCHANGE)} (Kraken 4)\n    deposit address {address(2)}" in text
    assert f"transaction {hash_of(2)}" in text
    assert [row["amount"] for row in rows_of("trace", address(1), "--hops", 1)] == [10, 2]
    (end,) = rows_of("trace", hash_of(1), "--show", "endings")
    assert (end["end"], end["total"], end["unaccounted"], end["deposit_addresses"]) == ("service", 10, 0, [address(2)])
    assert [row["from_address"] for row in rows_of("trace", address(2), "--backward")] == [address(1)]
    assert "No transaction" in phish("trace", address(5), succeeds=False).stderr


def test_files_are_traced_on_the_homes_chain(tmp_path, monkeypatch):
    monkeypatch.setenv("PHISH_CHAIN_ID", "56")
    (export := tmp_path / f"{address(1)}.csv").write_text(
        f"timestamp,from,to,value_bnb\n1700000000,{address(1)},{address(2)},1.5\n"
    )
    (hop,) = rows_of("trace", address(1), "--transactions", export)
    assert (hop["asset"], hop["amount"]) == ("BNB", 1.5)
