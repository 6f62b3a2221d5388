"""Paging, checkpoints and the order of a night."""

from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from phish_assets.sources.files import read_paths
from phish_assets.sources.live.explorer import Page
from phish_assets.sources.live.paging import whole_blocks
from phish_assets.store.histories import read_dataset
from phish_assets.store.home import Home
from phish_assets.store.landing import land, landed
from phish_assets.store.load import load
from phish_assets.store.warehouse import query
from phish_assets_tests.crawl.servers import complaint
from phish_assets_tests.crawl.steps import addresses, column, hashes_of, label, landed_hashes, night, watch
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, EPOCH, address


def fill(chain, account, rows_per_block):
    for block, count in rows_per_block.items():
        for _ in range(count):
            chain.pay(9_000 + block, account, block)


@pytest.mark.slow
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
    chain.finalized, explorer.rate = 16_000_000, 100
    configure(explorer_calls_per_second=100, retry_seconds=0.1)
    watch(home, *chosen)
    assert night(home).problems is None

    table = "FROM transactions ORDER BY ALL"
    assert query(home, table).height == rows["hash"].n_unique()
    assert_frame_equal(query(home, table), query(imported, table))
    assert_frame_equal(read_dataset(home, DAY1).histories, read_dataset(imported, DAY1).histories)


@pytest.mark.parametrize("blockscout", [False, True])
@pytest.mark.slow
def test_12500_rows_with_a_block_of_1200_are_stored_once_each(home, chain, explorer, blockscout):
    explorer.blockscout = blockscout
    fill(chain, 1, dict.fromkeys(range(100, 200), 113) | {150: 1_200, 999: 113})
    chain.pay(2, 1, block=1_001)  # not finalized
    watch(home, 1)
    night(home)
    assert landed_hashes(home) == hashes_of(chain, 1)[:-1]
    assert column(home, "SELECT count(*) FROM transactions") == [12_500]
    assert query(home, "SELECT transactions, until_block, state FROM checkpoints").rows() == [(12_500, 1_000, "whole")]


@given(
    st.lists(st.sampled_from([0, 1, 2, 499, 500, 999, 1_000, 1_001, 2_000]), max_size=7),
    st.integers(0, 3),
    st.sampled_from([1, -1]),
)
def test_paging_yields_each_row_once_and_only_whole_blocks(counts, first, step):
    rows = [{"blockNumber": block, "place": place} for block, count in enumerate(counts) for place in range(count)]
    blocks = range(first, 6)[::step]

    def rows_of(asked):
        return sorted((row for row in rows if row["blockNumber"] in asked), key=lambda row: step * row["blockNumber"])

    class Pages:
        def page(self, action, account, asked, page=1):
            return Page(rows_of(asked)[(page - 1) * 1_000 : page * 1_000], is_pending=False)

    held = []
    for reached, new in whole_blocks(Pages(), "txlist", "account", blocks):
        held += new.rows
        assert held == rows_of(range(blocks[0], reached + step, step))
    assert reached == blocks[-1]


@pytest.mark.parametrize("delay", [0, 0.6], ids=["the explorer says so", "we give up first"])
def test_a_range_that_times_out_is_halved_at_once(home, chain, explorer, configure, delay):
    configure(request_timeout_seconds=0.5)
    fill(chain, 1, {0: 2, 250: 2, 251: 2, 1_000: 2})
    too_wide = replace(complaint("Query Timeout occured. Please select a smaller result dataset"), delay=delay)
    explorer.trouble = lambda q: (
        q["action"] == "txlist" and int(q["endblock"]) - int(q["startblock"]) > 300 and too_wide
    )
    watch(home, 1)
    assert night(home).problems is None
    assert landed_hashes(home) == hashes_of(chain, 1)
    assert [call["endblock"] for call in explorer.calls if call["action"] == "txlist"][:3] == ["1000", "499", "249"]


@pytest.mark.parametrize(
    ("rows_per_block", "most"), [(dict.fromkeys(range(50), 100), 1_500), ({1: 5, 2: 10_001}, 20_000)]
)
@pytest.mark.slow
def test_an_account_too_large_to_hold_is_marked_as_cut_short(home, chain, explorer, configure, rows_per_block, most):
    configure(max_account_transactions=most)
    fill(chain, 1, rows_per_block)
    label(home, 1)
    assert night(home).accounts_cut_short == 1
    assert read_dataset(home, DAY1).accounts["complete"].to_list() == [False]
    held = landed_hashes(home)
    assert 0 < len(held) < 2_500 and held == hashes_of(chain, 1)[: len(held)]


@pytest.mark.slow
def test_a_cut_short_account_is_left_alone_until_the_limit_is_raised(home, chain, explorer, configure):
    configure(max_account_transactions=500)
    fill(chain, 1, dict.fromkeys(range(30), 100))
    label(home, 1)
    night(home)
    night(home, DAY2)
    assert len(explorer.asked) == 1
    configure(max_account_transactions=5_000)
    night(home, DAY3)
    assert landed_hashes(home) == hashes_of(chain, 1)
    assert column(home, "SELECT complete FROM coverage") == [True]


def test_a_watched_account_past_the_limit_is_still_fetched_every_night_newest_first(home, chain, explorer, configure):
    configure(max_account_transactions=500)
    chain.finalized = 100_000
    fill(chain, 1, dict.fromkeys(range(1_000, 31_000, 1_000), 100))
    everything = hashes_of(chain, 1)
    watch(home, 1)
    assert night(home).accounts_cut_short == 1
    assert landed_hashes(home) == everything[:900] + everything[-900:]

    for day in (DAY2, DAY3):
        chain.finalized += 7_200
        newest = chain.pay(7, 1, block=chain.finalized)
        explorer.calls.clear()
        assert night(home, day).transactions_fetched == 1
        assert landed_hashes(home)[-1] == newest and len(explorer.asked) == 1
    assert column(home, "SELECT complete FROM coverage") == [False]

    configure(max_account_transactions=5_000)
    night(home, DAY3)
    assert column(home, "SELECT hash FROM transactions ORDER BY 1") == hashes_of(chain, 1)
    assert column(home, "SELECT complete FROM coverage") == [True]


@pytest.mark.slow
def test_a_watched_account_that_grows_past_the_limit_stays_whole(home, chain, explorer, configure):
    configure(max_account_transactions=5)
    watch(home, 1)
    for day in (DAY1, DAY2, DAY3):
        chain.finalized += 7_200
        fill(chain, 1, {chain.finalized: 4})
        assert night(home, day).transactions_fetched == 4
    assert landed_hashes(home) == hashes_of(chain, 1)
    assert query(home, "SELECT transactions, state FROM checkpoints").rows() == [(12, "whole")]


def test_an_index_that_lags_unannounced_heals_on_the_next_night_though_the_account_looks_dormant(home, chain, explorer):
    chain.finalized = 400 * 7_200
    fill(chain, 1, {5: 4} | dict.fromkeys(range(chain.finalized - 2_000, chain.finalized, 100), 1))
    hidden_token = chain.pay_tokens(8, 2, block=chain.finalized - 50)
    label(home, 1, 2)
    explorer.indexed = chain.finalized - 2_400  # eight hours
    assert night(home).transactions_fetched == 4

    explorer.indexed = chain.finalized = chain.finalized + 7_200
    assert night(home, DAY2).transactions_fetched == 20
    assert landed_hashes(home) == hashes_of(chain, 1)
    assert column(home, "SELECT hash FROM token_transfers") == [hidden_token]
    assert column(home, "SELECT transactions FROM checkpoints ORDER BY address") == [24, 0]


@pytest.mark.slow
def test_an_index_that_stalls_for_a_week_heals_too(home, chain, explorer, node, configure):
    configure(scan_blocks_per_night=10)
    chain.finalized, explorer.indexed = 400 * 7_200, 399 * 7_200
    fill(chain, 1, {5: 1, chain.finalized: 2})
    label(home, 1)
    night(home)
    configure(scan_blocks_per_night=0)
    chain.finalized += 6 * 7_200
    assert night(home, DAY1 + timedelta(6)).transactions_fetched == 0
    explorer.indexed = chain.finalized
    night(home, DAY1 + timedelta(7))
    assert landed_hashes(home) == hashes_of(chain, 1)


def test_every_kind_of_row_is_fetched_with_its_own_coverage(home, chain, explorer):
    explorer.blockscout = True
    sent = chain.pay_tokens(1, 7, block=3, amount=2**256 - 1)
    twin = chain.transfers["tokentx", address(1)][0]
    chain.transfers["tokentx", address(1)].append(twin)
    nft = {"contractAddress": address(0x721), "tokenID": "42"}
    chain.transfer("tokennfttx", 7, 1, 4, **nft)
    chain.transfer("token1155tx", 7, 1, 5, tokenValue="3", **nft)
    chain.transfer("txlistinternal", 7, 1, 6, value="123", isError="0", type="call", contractAddress="")
    watch(home, 1)
    report = night(home)
    assert (report.problems, report.transactions_fetched, report.transfers_fetched) == (None, 1, 5)
    assert query(home, "SELECT standard, amount, token_id FROM token_transfers ORDER BY block_number").rows() == [
        *[("erc20", str(2**256 - 1), None)] * 2,
        ("erc721", "1", "42"),
        ("erc1155", "3", "42"),
    ]
    assert column(home, "SELECT value_wei FROM internal_transfers") == [123]
    actions = query(home, "SELECT hash, action, receiver, amount FROM call_actions").rows()
    assert actions == [(sent, "transfer", address(7), str(2**256 - 1))]
    assert column(home, "SELECT count(DISTINCT kind) FROM fact_coverage WHERE complete") == [5]


def test_histories_of_release_010_get_their_call_data_with_the_calls_that_are_left(home, chain, explorer, configure):
    sent = [chain.pay_tokens(account, 7, block=3) for account in (1, 2)]
    label(home, 1, 2)
    old = {"address": addresses(1, 2), "until_block": 1_000, "transactions": 1, "state": "whole", "checked_at": EPOCH}
    land(home, "explorer", DAY1, {"checkpoints": pl.DataFrame(old)})
    configure(explorer_calls_per_day=1 + 2 * 4 + 1)  # the finalized block, the four other lists, and one to spare
    assert night(home).problems is None
    assert column(home, "SELECT count(*) FROM calls") == [1]
    configure(explorer_calls_per_day=100)
    explorer.calls.clear()
    night(home)
    assert len(explorer.asked) == 1 and column(home, "SELECT hash FROM call_actions ORDER BY 1") == sent
    assert column(home, "SELECT transactions FROM checkpoints") == [1, 1]


@pytest.mark.slow
def test_a_second_night_costs_one_call_per_list_due_and_fetches_only_what_is_new(home, chain, explorer):
    chain.finalized = 20_000
    fill(chain, 1, dict.fromkeys(range(25), 100))
    fill(chain, 2, {19_995: 1})
    watch(home, 1, 2, 3)
    night(home)
    chain.finalized += 7_200
    explorer.calls.clear()
    assert night(home, DAY2).transactions_fetched == 0
    assert sorted(explorer.asked) == addresses(1, 2, 3)
    assert len(explorer.calls) == 3 * 5 + 1  # the finalized block
    assert len(landed(home)) - len(landed(home, DAY1)) == 2

    chain.pay(7, 1, block=chain.finalized + 1)
    chain.finalized += 1
    assert night(home, DAY3).transactions_fetched == 1
    assert landed_hashes(home) == hashes_of(chain, 1, 2)
    assert read_dataset(home, DAY2).histories.height == 2_501


@pytest.mark.slow
def test_dormant_accounts_are_asked_less_often(home, chain, explorer):
    blocks_a_day = 7_200
    chain.finalized = 400 * blocks_a_day
    first_night = DAY1.fromtimestamp(chain.start + 43_200) + timedelta(days=400)
    for account, days_dormant in {1: 2, 2: 60, 3: 300}.items():
        chain.pay(9, account, block=chain.finalized - days_dormant * blocks_a_day)
    label(home, 1, 2, 3, day=first_night)
    asked = {}
    for nights in (0, 1, 2, 8, 31):
        chain.finalized = (400 + nights) * blocks_a_day
        explorer.calls.clear()
        night(home, first_night + timedelta(days=nights))
        asked[nights] = sorted(explorer.asked)
    everyone = addresses(1, 2, 3)  # on night 1, to confirm the first reading
    assert asked == {0: everyone, 1: everyone, 2: addresses(1), 8: addresses(1, 2), 31: everyone}


@pytest.mark.slow
def test_a_spent_budget_stops_cleanly_and_the_next_night_goes_on(home, chain, explorer, configure):
    fill(chain, 1, dict.fromkeys(range(45), 100))
    label(home, 1)
    configure(explorer_calls_per_day=4)
    report = night(home)
    assert "1 accounts are left for the next night" in report.problems and "budget of 4 calls" in report.problems
    assert query(home, "SELECT complete, until < TIMESTAMP '2020-09-14 00:09' FROM coverage").rows() == [(False, True)]
    assert "Nothing was fetched" in night(home).problems  # a rerun shares the day's budget
    assert len(explorer.calls) == 4

    configure(explorer_calls_per_day=8)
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
    assert (
        report.accounts_left == 2
        and f"{address(1)}, for its transactions. The explorer answered: Invalid address" in report.problems
    )
    assert column(home, "SELECT address FROM coverage ORDER BY 1") == addresses(2, 4)
    assert landed_hashes(home) == hashes_of(chain, 2, 4)
