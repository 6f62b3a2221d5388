"""The kinds of fact beyond transactions: one row for each event, whichever sources told of it."""

from itertools import permutations

import dagster as dg
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from phish_assets.chain.facts import conform
from phish_assets.chain.merge import merge_rows
from phish_assets.chain.token_facts import KINDS, MERGED
from phish_assets.defs.resources import Store
from phish_assets.defs.store import fact_assets
from phish_assets.store.facts import read_facts
from phish_assets.store.histories import read_dataset
from phish_assets.store.home import Home
from phish_assets.store.landing import land, withdraw
from phish_assets.store.load import load
from phish_assets.store.snapshots import take_snapshot
from phish_assets.store.warehouse import query, reading, writing
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, EPOCH, address, transactions, tx

pytestmark = pytest.mark.usefixtures("quick_stores")
HASH, TOKEN, MOST = f"0x{1:064x}", address(900), str(2**256 - 1)
PAYMENT = {"hash": HASH, "block_time": EPOCH, "from_address": address(1), "to_address": address(2)}


def rows(kind, *records):
    return conform(pl.from_dicts(records, infer_schema_length=None), KINDS[kind].schema)


def transfers(*records):
    usual = PAYMENT | {"token": TOKEN, "standard": "erc20", "amount_exact": True, "occurrence": 1}
    return rows("token_transfers", *(usual | record for record in records))


def listings(amounts):
    """Return one transaction's transfers of a token with six decimals, as each source lists them."""
    seen = [{"amount": str(n), "occurrence": amounts[: i + 1].count(n)} for i, n in enumerate(amounts)]
    scaled = [f"{n // 10**6}.{n % 10**6:06}".rstrip("0").rstrip(".") for n in amounts]
    return {
        "logs": transfers(*(row | {"log_index": index} for index, row in enumerate(seen))),
        "tokentx": transfers(*seen),
        "csv": transfers(*(row | {"amount": None, "whole_units": n} for row, n in zip(seen, scaled, strict=True))),
    }


@given(
    st.lists(st.sampled_from([0, 1, 1_500_000, 15_000_000, 1_500_001, 10**6, 2**256 - 1]), min_size=1, max_size=6),
    st.lists(st.sampled_from(["tokentx", "csv", "logs"]), max_size=4),
    st.sampled_from(["tokentx", "logs"]),
)
def test_any_mix_of_sources_gives_the_rows_of_the_richest(amounts, others, sure):
    given = listings(amounts)
    merged = merge_rows("token_transfers", pl.concat(given[name] for name in [*others, sure]))
    assert_frame_equal(merged, given["logs" if "logs" in [*others, sure] else "tokentx"], check_row_order=False)


def test_logs_tokentx_and_a_scaled_export_give_the_same_rows_in_any_order(tmp_path):
    given = listings([1_500_000, 15_000_000, 1_500_000])
    for number, order in enumerate(permutations(given)):
        home = Home(tmp_path / str(number))
        for day, name in zip((DAY1, DAY1, DAY2), order, strict=True):
            land(home, name, day, {"token_transfers": given[name]})
            load(home, day)
        held = read_facts(home, DAY2, kinds=["token_transfers"])["token_transfers"]
        assert_frame_equal(held, given["logs"], check_row_order=False)


def test_twins_from_two_files_of_logs_stay_two():
    copies = transfers({"amount": "5", "log_index": 3}, {"amount": "5", "log_index": 4}, {"amount": "5"})
    assert merge_rows("token_transfers", copies)["log_index"].sort().to_list() == [3, 4]


def test_an_nft_whose_id_came_as_an_amount_is_one_transfer():
    marked = {"standard": "erc721", "amount": "1"}
    unmarked = [{"standard": None, "amount": id, "log_index": index} for index, id in enumerate(["70001", "70000"])]
    copies = transfers(*unmarked, marked | {"token_id": "70000"}, marked | {"token_id": "70001"})
    merged = merge_rows("token_transfers", copies).sort("log_index")
    assert merged.select("standard", "amount", "token_id").rows() == [("erc721", "1", n) for n in ("70001", "70000")]


def test_the_entries_of_one_batch_log_stay_apart():
    entries = [{"standard": "erc1155", "amount": "2", "token_id": id} for id in "12"]
    copies = transfers(*entries, *(entry | {"log_index": 7} for entry in entries * 2))
    assert sorted(merge_rows("token_transfers", copies).select("token_id", "log_index").rows()) == [("1", 7), ("2", 7)]


def test_rounded_internal_transfers_pair_with_exact_ones():
    exact = [PAYMENT | {"value_wei": 1_234_567_890_123_456_789, "value_exact": True, "occurrence": n} for n in (1, 2)]
    rounded = [row | {"value_wei": 1_234_570_000_000_000_000, "value_exact": False} for row in exact]
    merged = merge_rows("internal_transfers", rows("internal_transfers", *rounded, *exact))
    assert_frame_equal(merged, rows("internal_transfers", *exact), check_row_order=False)


def test_a_scaled_amount_gets_its_base_units_once_the_decimals_are_known(home):
    land(home, "csv", DAY1, {"token_transfers": listings([0, 25, 1_500_000, 2**256 - 1])["csv"]})
    land(home, "list", DAY2, {"tokens": rows("tokens", {"token": TOKEN, "decimals": 6})})
    load(home, DAY2)
    assert query(home, "FROM token_transfers_on($day)", day=DAY1)["amount"].null_count() == 4
    known = query(home, "SELECT amount, whole_units FROM token_transfers ORDER BY length(amount)")
    assert known.rows() == [(amount, None) for amount in ("0", "25", "1500000", MOST)]


def test_the_fuller_copy_of_a_call_wins_until_it_is_withdrawn(home):
    def call(input_bytes, method, *tokens):
        known = PAYMENT | {"selector": "0xac9650d8", "method": method, "input_bytes": input_bytes}
        actions = (known | {"position": at, "token": token, "amount": MOST} for at, token in enumerate(tokens))
        return {"calls": rows("calls", known), "call_actions": rows("call_actions", *actions)}

    def held(day):
        facts = read_facts(home, day)
        actions = facts["call_actions"].sort("position").select("token", "amount").rows()
        return facts["calls"].select("method", "input_bytes").rows(), actions

    land(home, "cut", DAY1, call(100, "Multicall", address(5)))
    whole = land(home, "whole", DAY2, call(900, None, address(6), address(7)))
    load(home, DAY2)
    assert held(DAY1) == ([("Multicall", 100)], [(address(5), MOST)])
    assert held(DAY2) == ([("Multicall", 900)], [(address(6), MOST), (address(7), MOST)])
    withdraw(home, whole)
    load(home, DAY2)
    assert held(DAY2) == held(DAY1)


def test_an_accounts_facts_come_with_the_rest_of_their_transactions(home):
    other = f"0x{2:064x}"
    approval = {"hash": HASH, "log_index": 9, "owner": address(3), "spender": address(4), "amount": MOST}
    span = {"address": [address(2), address(8)], "complete": True}
    facts = {
        "transactions": transactions([tx(7, 900, 0, 0), tx(8, 9, 1, 5)]),
        "token_transfers": transfers(
            {"amount": "8"},
            {"amount": "2", "to_address": address(3)},
            {"amount": "1", "to_address": address(3), "hash": other},
        ),
        "tokens": rows("tokens", {"token": TOKEN}, {"token": address(901)}),
        "approvals": rows("approvals", approval),
        "coverage": pl.DataFrame(span),
        "fact_coverage": pl.DataFrame(span | {"kind": "token_transfers"}),
    }
    land(home, "export", DAY1, facts)
    load(home, DAY1)
    own = read_facts(home, DAY1, [address(2)])
    assert own["transactions"]["from_address"].to_list() == [address(7)]
    assert sorted(own["token_transfers"]["amount"]) == ["2", "8"]
    assert (own["approvals"]["amount"].item(), own["tokens"]["token"].item()) == (MOST, TOKEN)
    assert own["coverage"]["address"].item() == own["fact_coverage"]["address"].item() == address(2)
    assert not any(frame.height for frame in read_facts(home, DAY1, []).values())


def test_an_internal_transfer_changes_its_accounts_history(home):
    span = pl.DataFrame({"address": [address(2), address(3)], "until": EPOCH, "complete": True})
    unrelated = transactions([tx(2, 3, 1, 0, hash=f"0x{2:064x}")])
    land(home, "export", DAY1, {"transactions": unrelated, "coverage": span})
    moved = rows("internal_transfers", PAYMENT | {"value_wei": 2 * 10**18, "value_exact": True, "occurrence": 1})
    land(home, "internal", DAY2, {"internal_transfers": moved})
    load(home, DAY3)
    before, after = take_snapshot(home, DAY1), take_snapshot(home, DAY2)
    assert (before.written, after.written, before.dataset().effects.height) == (2, 1, 0)
    assert after.dataset().effects.select("owner", "value").rows() == [(0, 2.0)]
    assert after.dataset().effects.equals(read_dataset(home, DAY2).effects)


def test_each_table_has_its_declared_columns(home):
    with reading(home):
        for name in MERGED:
            assert query(home, f"SELECT * EXCLUDE (crawl_date) FROM {name}").schema == KINDS[name].schema


@pytest.mark.parametrize("name", ["internal_transfers", "approvals"])
def test_the_checks_can_fail(home, name):
    def checks(day):
        asset = next(asset for asset in fact_assets if asset.key.path == [name])
        resources = {"store": Store(folder=str(home.root))}
        run = dg.materialize([asset], partition_key=str(day), resources=resources, raise_on_error=False)
        return {check.check_name: check.passed for check in run.get_asset_check_evaluations()}

    sound = PAYMENT | {"log_index": 1, "owner": address(1), "value_wei": 1, "occurrence": 1}
    land(home, "export", DAY1, {name: rows(name, sound)})
    assert checks(DAY1) == {"keys_unique": True, "well_formed": True}
    land(home, "export", DAY2, {name: rows(name, sound | {"hash": MOST, "owner": "0xAB", "to_address": "0xAB"})})
    with writing(home) as connection:
        connection.execute(f"INSERT INTO {name[:-1]}_versions FROM {name[:-1]}_versions")
    assert checks(DAY2) == {"keys_unique": False, "well_formed": False}
