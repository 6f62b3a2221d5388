"""Paging, checkpoints and the order of a night."""

from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from phish_assets.sources.files import read_paths
from phish_assets.sources.live.paging import whole_blocks
from phish_assets.store.histories import read_dataset
from phish_assets.store.home import Home
from phish_assets.store.landing import land, landed
from phish_assets.store.load import load
from phish_assets.store.warehouse import query
from phish_assets_tests.crawl.servers import complaint
from phish_assets_tests.crawl.steps import addresses, column, hashes_of, label, landed_hashes, night, watch
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, address


def fill(chain, account, rows_per_block):
    for block, count in rows_per_block.items():
        for _ in range(count):
            chain.pay(9_000 + block, account, block)


def test_crawled_tables_equal_the_imported_ones(home, real_data, chain, explorer, configure, tmp_path):
    rows = pl.read_parquet(real_data / "crawl-2022" / "transactions.parquet")
    sizes = rows.group_by("account").len().sort("account")
    genesis = rows.filter(pl.col("from") == "GENESIS")["account"].min()
    chosen = {*sizes["account"].sample(60, seed=1), sizes.filter(pl.col("len") > 3_000)["account"][0], genesis}
    rows = rows.filter(pl.col("account").is_in(chosen))
    assert rows["isError"].sum() and rows["to"].has_nulls()
    labels = pl.read_csv(real_data / "crawl-2022" / "labels.csv").filter(pl.col("address").is_in(chosen))
    rows.write_parquet(tmp_path / "transactions.parquet")
    labels.write_csv(tmp_path / "labels.csv")
    imported = Home(tmp_path / "imported")
    land(imported, "files", DAY1, read_paths("transactions.parquet", labels="labels.csv").copies)
    load(imported, DAY1)

    for row in rows.cast(pl.String).fill_null("").iter_rows(named=True):
        chain.histories[row.pop("account")].append(row)
    chain.finalized, explorer.rate = 16_000_000, 40
    configure(explorer_calls_per_second=40, retry_seconds=0.1)
    watch(home, *chosen)
    assert night(home).problems is None

    table = "FROM transactions ORDER BY ALL"
    assert query(home, table).height == rows["hash"].n_unique()
    assert_frame_equal(query(home, table), query(imported, table))
    assert_frame_equal(read_dataset(home, DAY1).histories, read_dataset(imported, DAY1).histories)


@pytest.mark.parametrize("blockscout", [False, True])
def test_12500_rows_with_a_block_of_1200_are_stored_once_each(home, chain, explorer, blockscout):
    explorer.blockscout = blockscout
    fill(chain, 1, dict.fromkeys(range(100, 200), 113) | {150: 1_200, 999: 113})
    chain.pay(2, 1, block=1_001)  # not finalized
    watch(home, 1)
    night(home)
    assert landed_hashes(home) == hashes_of(chain, 1)[:-1]
    assert column(home, "SELECT count(*) FROM transactions") == [12_500]
    assert query(home, "SELECT transactions, until_block, state FROM checkpoints").rows() == [(12_500, 1_000, "whole")]


@given(st.lists(st.sampled_from([0, 1, 2, 499, 500, 999, 1_000, 1_001, 2_000]), max_size=7), st.integers(0, 3))
def test_paging_yields_each_row_once_and_only_whole_blocks(counts, first):
    rows = [{"blockNumber": block, "place": place} for block, count in enumerate(counts) for place in range(count)]

    class Pages:
        def page(self, account, start, end, page=1):
            return [row for row in rows if start <= row["blockNumber"] <= end][(page - 1) * 1_000 : page * 1_000]

    held = []
    for reached, new in whole_blocks(Pages(), "account", first, 5):
        held += new
        assert held == [row for row in rows if first <= row["blockNumber"] <= reached]
    assert reached == 5


def test_a_range_that_times_out_is_halved(home, chain, explorer):
    fill(chain, 1, {0: 2, 250: 2, 251: 2, 1_000: 2})
    too_wide = complaint("Query Timeout occured. Please select a smaller result dataset")
    explorer.trouble = lambda q: (
        q["action"] == "txlist" and int(q["endblock"]) - int(q["startblock"]) > 300 and too_wide
    )
    watch(home, 1)
    assert night(home).problems is None
    assert landed_hashes(home) == hashes_of(chain, 1)


@pytest.mark.parametrize(
    ("rows_per_block", "most"), [(dict.fromkeys(range(50), 100), 1_500), ({1: 5, 2: 10_001}, 20_000)]
)
def test_an_account_too_large_to_hold_is_marked_as_cut_short(home, chain, explorer, configure, rows_per_block, most):
    configure(max_account_transactions=most)
    fill(chain, 1, rows_per_block)
    watch(home, 1)
    assert night(home).accounts_cut_short == 1
    assert read_dataset(home, DAY1).accounts["complete"].to_list() == [False]
    held = landed_hashes(home)
    assert 0 < len(held) < 2_500 and held == hashes_of(chain, 1)[: len(held)]


def test_a_cut_short_account_is_left_alone_until_the_limit_is_raised(home, chain, explorer, configure):
    configure(max_account_transactions=500)
    fill(chain, 1, dict.fromkeys(range(30), 100))
    watch(home, 1)
    night(home)
    night(home, DAY2)
    assert len(explorer.asked) == 1
    configure(max_account_transactions=5_000)
    night(home, DAY3)
    assert landed_hashes(home) == hashes_of(chain, 1)
    assert column(home, "SELECT complete FROM coverage") == [True]


def test_a_second_night_costs_one_call_per_account_due_and_fetches_only_what_is_new(home, chain, explorer):
    fill(chain, 1, dict.fromkeys(range(25), 100))
    fill(chain, 2, {5: 1})
    watch(home, 1, 2, 3)
    night(home)
    chain.finalized += 7_200
    explorer.calls.clear()
    assert night(home, DAY2).transactions_fetched == 0
    assert sorted(explorer.asked) == addresses(1, 2, 3)
    assert len(explorer.calls) == 3 + 1  # the finalized block
    assert len(landed(home)) - len(landed(home, DAY1)) == 2

    chain.pay(7, 1, block=chain.finalized + 1)
    chain.finalized += 1
    assert night(home, DAY3).transactions_fetched == 1
    assert landed_hashes(home) == hashes_of(chain, 1, 2)
    assert read_dataset(home, DAY2).histories.height == 2_501


def test_dormant_accounts_are_asked_less_often(home, chain, explorer):
    blocks_a_day = 7_200
    chain.finalized = 400 * blocks_a_day
    first_night = DAY1.fromtimestamp(chain.start + 43_200) + timedelta(days=400)
    for account, days_dormant in {1: 2, 2: 60, 3: 300}.items():
        chain.pay(9, account, block=chain.finalized - days_dormant * blocks_a_day)
    label(home, 1, 2, 3, day=first_night)
    asked = {}
    for nights in (0, 1, 7, 30):
        chain.finalized += 1
        explorer.calls.clear()
        night(home, first_night + timedelta(days=nights))
        asked[nights] = sorted(explorer.asked)
    assert asked == {0: addresses(1, 2, 3), 1: addresses(1), 7: addresses(1, 2), 30: addresses(1, 2, 3)}


def test_a_spent_budget_stops_cleanly_and_the_next_night_goes_on(home, chain, explorer, configure):
    fill(chain, 1, dict.fromkeys(range(45), 100))
    watch(home, 1)
    configure(explorer_calls_per_day=4)
    report = night(home)
    assert "1 accounts are left for the next night" in report.problems and "budget of 4 calls" in report.problems
    assert query(home, "SELECT complete, until < TIMESTAMP '2020-09-14 00:09' FROM coverage").rows() == [(False, True)]
    assert "Nothing was fetched" in night(home).problems  # a rerun shares the day's budget
    assert len(explorer.calls) == 4

    assert night(home, DAY2).problems is None
    assert landed_hashes(home) == hashes_of(chain, 1)
    assert column(home, "SELECT complete FROM coverage") == [True]


def test_one_bad_account_does_not_stop_the_rest(home, chain, explorer):
    for account in (1, 2, 3, 4):
        fill(chain, account, {account: 2})
    chain.histories[address(3)][0]["value"] = "a lot"
    explorer.trouble = lambda q: q.get("address") == address(1) and complaint("Invalid address format")
    watch(home, 1, 2, 3, 4)
    report = night(home)
    assert report.accounts_left == 2 and f"{address(1)}. The explorer answered: Invalid address" in report.problems
    assert column(home, "SELECT address FROM coverage ORDER BY 1") == addresses(2, 4)
    assert landed_hashes(home) == hashes_of(chain, 2, 4)
