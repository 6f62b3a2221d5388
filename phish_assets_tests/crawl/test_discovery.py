"""Scanning blocks, choosing candidates and sampling normal accounts."""

from datetime import date, timedelta

import polars as pl
import pytest

from phish_assets.store.landing import land
from phish_assets.store.warehouse import query
from phish_assets_tests.crawl.servers import Reply
from phish_assets_tests.crawl.steps import addresses, column, hashes_of, label, night, scan_blocks, watch
from phish_assets_tests.helpers import DAY1, DAY2, address

PHISHER, EXCHANGE, SALE, BOT = 1, 2, 3, 4
BEST = "SELECT address FROM candidates ORDER BY crawl_date, priority DESC"


def crowd(chain, receiver, count, block, **options):
    for number in range(count):
        chain.pay(1_000 * receiver + number, receiver, block, **options)


def name_a_service(home, account):
    land(home, "names", DAY1, {"names": pl.DataFrame({"address": [address(account)], "name": "x", "service": True})})


@pytest.fixture
def busy_day(home, chain, explorer, configure):
    """Forty blocks, in which accounts 10 to 13 are worth a look, in that order."""
    configure(candidates_per_night=500)
    chain.finalized = 39
    label(home, PHISHER)
    name_a_service(home, EXCHANGE)
    chain.code[address(SALE)] = "0x6000"
    chain.pay(BOT, 99, 1, nonce=1_000_000)
    for ruled_out in (EXCHANGE, SALE, BOT):
        crowd(chain, ruled_out, 30, block=2)
    crowd(chain, 10, 12, block=0)
    chain.pay(PHISHER, 11, 15)
    crowd(chain, 12, 3, block=25)
    chain.pay(13, PHISHER, 39)
    crowd(chain, 20, 2, block=5)  # too few
    crowd(chain, 21, 9, block=5, wei=0)
    crowd(chain, 22, 9, block=5, data="0xa9059cbb")
    for block in range(9):
        chain.pay(98, 23, block)  # one sender
    chain.pay(PHISHER, 24, 5, wei=0)  # address poisoning
    crowd(chain, 25, 9, block=40)  # not finalized
    return addresses(10, 11, 12, 13)


def test_an_explorer_key_alone_discovers_and_fetches(home, chain, explorer, busy_day):
    report = night(home)
    assert (report.problems, report.blocks_scanned) == (None, 40)
    assert column(home, BEST) == busy_day
    assert sorted(explorer.asked) == [address(PHISHER), *busy_day]
    assert set(column(home, "SELECT hash FROM transactions")) == set(hashes_of(chain, PHISHER, *busy_day))

    chain.finalized = 45
    assert scan_blocks(home, DAY2).blocks_scanned == 6
    assert column(home, BEST) == [*busy_day, address(25)]


def test_the_nightly_number_of_candidates_holds_over_reruns(home, chain, configure, busy_day):
    configure(candidates_per_night=2)
    scan_blocks(home)
    chain.finalized = 45
    assert scan_blocks(home).blocks_scanned == 6
    assert column(home, BEST) == busy_day[:2]


def test_suspects_come_first_and_leave_half_of_the_room(home, configure, busy_day):
    configure(candidates_per_night=4)
    scan_blocks(home, suspects=[EXCHANGE, 72, PHISHER, 10, BOT, 71])
    assert column(home, BEST) == addresses(72, 10, 11, 12)
    assert column(home, "SELECT [senders, suspect::INT] FROM candidates ORDER BY priority DESC LIMIT 3") == [
        [0, 1],
        [12, 1],
        [1, 0],
    ]


@pytest.mark.slow
def test_a_candidate_is_followed_for_30_days(home, chain, explorer, busy_day):
    scan_blocks(home)
    chain.finalized += 1
    night(home, DAY1 + timedelta(days=30))
    assert sorted(explorer.asked) == addresses(PHISHER, 25)


@pytest.mark.slow
def test_a_dormant_account_that_moves_is_fetched_that_night(home, chain, explorer, node, busy_day):
    night(home)
    chain.finalized = 45
    woke = chain.pay(PHISHER, EXCHANGE, 44)
    paid = chain.pay_tokens(99, 10, 44)
    explorer.calls.clear()
    night(home)  # on the same date, so that nothing else is due
    assert sorted(explorer.asked) == addresses(PHISHER, 25)
    assert [call["action"] for call in explorer.calls if call.get("address") == address(10)] == ["tokentx"]
    assert woke in column(home, "SELECT hash FROM transactions")
    assert column(home, "SELECT hash FROM token_transfers") == [paid]


@pytest.mark.slow
def test_calls_go_to_the_watched_then_new_labels_then_candidates_then_the_longest_unrefreshed(
    home, chain, explorer, configure, busy_day, monkeypatch
):
    configure(candidates_per_night=0)
    for account in (PHISHER, 52, 51):
        label(home, account, day=DAY1 - timedelta(days=40))
        night(home, DAY1 - timedelta(days=40))
    chain.finalized += 1
    label(home, 60)
    watch(home, 70)
    configure(candidates_per_night=2)
    explorer.calls.clear()
    monkeypatch.setattr("phish_assets.sources.live.endpoint.MOST_UNDER_WAY", 1)  # so that arrivals show the order
    night(home)
    assert explorer.asked == addresses(70, 60, 10, 11, PHISHER, 52, 51)


@pytest.mark.slow
def test_a_small_budget_is_not_all_spent_on_the_scan_and_goes_to_the_newest_blocks(home, explorer, configure, busy_day):
    configure(explorer_calls_per_day=42)
    assert "20 blocks are left to scan" in night(home).problems
    assert sorted(explorer.asked) == addresses(PHISHER, 12, 13)
    configure(explorer_calls_per_day=100)
    assert scan_blocks(home, DAY2).problems is None
    assert sorted(column(home, BEST)) == busy_day
    assert column(home, "SELECT [first_block, last_block] FROM scans ORDER BY crawl_date") == [[20, 39], [0, 19]]


def spoil_some(replies, seen):
    """The first time that a batch comes: one null, one error and one missing."""
    if not isinstance(replies, list) or len(replies) < 10:
        return replies
    seen.append(replies)
    error = {"id": replies[1]["id"], "error": {"code": 429, "message": "exceeded its compute units per second"}}
    return [replies[0] | {"result": None}, error, *replies[3:]]


def refuse_batches(replies, seen):
    if not isinstance(replies, list):
        return replies
    seen.append(replies)
    return {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": "batch too large"}}


@pytest.mark.parametrize("tamper", [spoil_some, refuse_batches])
def test_a_node_is_read_in_batches_whatever_it_does_to_them(home, explorer, node, busy_day, tamper):
    seen = []
    node.tamper = lambda replies: tamper(replies, seen)
    assert scan_blocks(home).problems is None
    assert seen and column(home, BEST) == busy_day
    assert explorer.calls == []


def test_the_scan_never_passes_a_block_that_stays_null(home, chain, node, busy_day, monkeypatch):
    monkeypatch.setattr("phish_assets.crawl.blocks.PIECE", timedelta(minutes=2))
    call = chain.call
    chain.call = lambda method, *params: None if params == (hex(25), True) else call(method, *params)
    assert "10 blocks are left to scan. The node sent a missing, null" in scan_blocks(home).problems
    chain.call = call
    assert scan_blocks(home, DAY2).problems is None
    assert column(home, "SELECT [first_block, last_block] FROM scans ORDER BY 1") == [[0, 19], [20, 29], [30, 39]]
    assert sorted(column(home, BEST)) == busy_day


MONTHLY_CAP = Reply({"error": {"code": 429, "message": "Monthly capacity limit exceeded."}}, 403)
ARCHIVE_ONLY = Reply({"error": {"code": -32602, "message": "Archive requests require a personal token"}}, 403)


@pytest.mark.parametrize("status", [402, 403, 503])
@pytest.mark.slow
def test_the_proxy_stands_in_for_a_node_that_is_down(home, node, busy_day, status):
    node.tamper = lambda replies: Reply({"error": {"code": status, "message": "no"}}, status)
    assert f"went on without the node: The node answered HTTP {status}" in scan_blocks(home).problems
    assert column(home, BEST) == busy_day


@pytest.mark.parametrize("refusal", [MONTHLY_CAP, ARCHIVE_ONLY])
def test_the_proxy_stands_in_for_a_node_that_answers_403_in_mid_scan(home, node, busy_day, refusal):
    node.trouble = lambda method, *params: params[1:] == (True,) and refusal
    assert "came from the explorer, without logs. The node answered HTTP 403" in scan_blocks(home).problems
    assert column(home, BEST) == busy_day
    assert column(home, "SELECT method FROM scans") == ["calls"]


def test_no_checkpoint_passes_an_explorer_that_lags_the_node(home, explorer, node, configure):
    configure(scan_blocks_per_night=0)
    explorer.trouble = lambda query: query["action"] == "eth_blockNumber" and Reply({"result": hex(900)})
    watch(home, 1)
    night(home)
    assert column(home, "SELECT until_block FROM checkpoints") == [900]


def test_blockscout_without_a_node_says_that_it_cannot_discover(home, explorer, busy_day):
    explorer.blockscout = True
    report = night(home)
    assert "Set PHISH_RPC_URL" in report.problems and (report.accounts_fetched, report.finalized_block) == (1, 39)


@pytest.fixture
def three_days(home, chain, explorer, configure):
    """Eight phishing accounts, active on the first and third day. Each block has a sender of its own and many
    that may not be drawn."""
    configure(normal_samples_per_night=500, scan_blocks_per_night=0)
    chain.finalized = 3 * 7_200 - 1
    label(home, *range(1, 9))
    name_a_service(home, 50)
    chain.code[address(51)] = "0x6000"
    for phisher in range(1, 9):
        chain.pay(phisher, 99, block=phisher + 2 * 7_200 * (phisher > 3))
    call = chain.call

    def fill_when_asked(method, *params):
        if params[1:] == (True,):
            block = int(params[0], 16)
            rows = [{"from": address(sender), "nonce": "0x0"} for sender in (1, 50, 51, 100_000 + block)]
            rows.append({"from": address(52), "nonce": hex(1_000_000)})
            rest = {"hash": "0x1", "to": address(99), "value": "0x1", "input": "0x"}
            return call(method, *params) | {"transactions": [row | rest for row in rows]}
        return call(method, *params)

    chain.call = fill_when_asked


@pytest.mark.slow
def test_each_phishing_account_gets_a_normal_one_from_its_own_day(home, chain, explorer, configure, three_days):
    configure(normal_samples_per_night=5)
    assert [night(home, day).normals_sampled for day in (DAY1, DAY1, DAY2)] == [5, 0, 3]
    samples = query(home, "SELECT active_day, address, block_number FROM samples_facts ORDER BY phishing_address")
    assert samples["active_day"].to_list() == [date(2020, 9, 14)] * 3 + [date(2020, 9, 16)] * 5
    assert (samples["block_number"] // 7_200).to_list() == [0] * 3 + [2] * 5
    drawn = [address(100_000 + block) for block in samples["block_number"]]
    assert samples["address"].to_list() == drawn and len(set(drawn)) == 8
    normal = "SELECT address FROM labeled_accounts JOIN coverage USING (address) WHERE label = 'normal' ORDER BY 1"
    assert column(home, normal) == sorted(drawn)


@pytest.mark.parametrize(
    "refusal", [{"code": 4444, "message": "Pruned history unavailable"}, ARCHIVE_ONLY, MONTHLY_CAP]
)
@pytest.mark.slow
def test_old_blocks_come_from_the_proxy_if_the_node_refuses_them(home, node, three_days, refusal):
    node.trouble = lambda method, *params: params[1:] == (True,) and refusal
    report = night(home)
    assert (report.problems, report.normals_sampled) == (None, 8)
