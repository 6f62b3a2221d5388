"""Each expected amount is worked out on paper, in the test's comment."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phish_assets.chain.chains import MAINNET
from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import TOKEN_TRANSFERS, Facts
from phish_assets.detectors.standings import Standings
from phish_assets.investigation.ledger import Ledger
from phish_assets.investigation.tracing import trace
from phish_assets.store.standings import load_standings
from phish_assets_tests.helpers import address, phish, phish_rows
from phish_assets_tests.investigation.scenes import hash_of, pay, scene, store, token

EXCHANGE, MIXER = 90, 91
NAMES = {EXCHANGE: ("Kraken 4", True), MIXER: ("Tornado.Cash: Router", False)}


def traced(rows, tokens=(), held=range(1, 10), hops=4):
    facts = Facts(scene(rows, held, names=NAMES))
    facts["token_transfers"] = conform(pl.DataFrame(list(tokens)), TOKEN_TRANSFERS)
    return trace(
        Ledger.of_facts(facts, MAINNET), Standings().with_lists(facts["labels"], facts["names"]), address(1), hops
    )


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


@given(
    st.lists(
        st.tuples(st.integers(1, 6), st.sampled_from([1, 2, 3, 4, 5, 77, EXCHANGE]), st.integers(1, 9)), max_size=20
    )
)
def test_amounts_add_up(payments):
    found = traced([pay(*payment, second) for second, payment in enumerate(payments, 1)])
    assert found.ends["amount"].sum() == pytest.approx(
        sum(eth for payer, payee, eth in payments if payer == 1 != payee)
    )
    for (_, payer, payee, _), amount in hops(found).items():
        assert amount <= sum(eth for *pair, eth in payments if pair == [payer, payee]) + 1e-9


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


def test_the_command_ends_with_whole_addresses_and_hashes(home):
    store(home, scene([pay(1, 2, 10, 1), pay(2, EXCHANGE, 10, 2), pay(1, 77, 2, 3)], held=[1, 2], names=NAMES))
    text = phish("trace", address(1)).stdout
    assert "Of 12 ETH, 2 is unaccounted for." in text
    assert f"10 reached the service {address(EXCHANGE)} (Kraken 4)\n    deposit address {address(2)}" in text
    assert f"transaction {hash_of(2)}" in text
    assert [row["amount"] for row in phish_rows("trace", address(1), "--hops", 1)] == [10, 2]
    assert "No transaction" in phish("trace", address(5), succeeds=False).stderr


def test_files_are_traced_on_the_homes_chain(tmp_path):
    (export := tmp_path / f"{address(1)}.csv").write_text(
        f"timestamp,from,to,value_bnb\n1700000000,{address(1)},{address(2)},1.5\n"
    )
    (hop,) = phish_rows("trace", address(1), "--transactions", export, PHISH_CHAIN_ID="56")
    assert (hop["asset"], hop["amount"]) == ("BNB", 1.5)
