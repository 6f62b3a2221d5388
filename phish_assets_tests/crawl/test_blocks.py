"""Reading whole blocks from a node: whatever the provider does, no transaction or log is lost or doubled."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from operator import itemgetter

import polars as pl
import pytest

from phish_assets.chain.token_facts import Facts
from phish_assets.crawl.blocks import block_range, read_pieces
from phish_assets.crawl.context import connect
from phish_assets.crawl.health import health
from phish_assets.crawl.scan import Screening, scan
from phish_assets.errors import PhishError
from phish_assets.sources.live.blocks import best_method
from phish_assets.sources.live.settings import LiveSettings
from phish_assets_tests.crawl.servers import Reply
from phish_assets_tests.crawl.steps import column, scan_blocks
from phish_assets_tests.helpers import DAY1, DAY2

BLOCKS = range(60)
NO_RECEIPTS = {"code": -32601, "message": "the method eth_getBlockReceipts does not exist"}
RATE_LIMIT = {"code": -32005, "message": "project ID request rate exceeded"}


def refusal(status, code, message):
    return Reply({"jsonrpc": "2.0", "id": 0, "error": {"code": code, "message": message}}, status)


RANGE_ERRORS = {
    "Infura": refusal(200, -32005, "query returned more than 10000 results. Try with this block range [0x1, 0x9]."),
    "Alchemy, free": refusal(
        400, -32600, "Under the Free tier plan, you can make eth_getLogs requests with up to a 10 block range."
    ),
    "Alchemy, paid": refusal(400, -32602, "Log response size exceeded."),
    "QuickNode": Reply(b"", 413),
    "reth": refusal(200, -32602, "query exceeds max results 20000, retry with the range 1-9"),
    "a time-out": refusal(200, -32005, "query timeout exceeded"),
    "words of its own": refusal(200, -32000, "no"),
}


@pytest.fixture
def payments(chain, node):
    """The hash and log index of each token transfer in sixty blocks, of which every third is empty."""
    chain.finalized = BLOCKS[-1]
    return [(chain.pay_tokens(1, 2, block), index) for block in BLOCKS for index in range(block % 3)]


def read(home, numbers=BLOCKS, **options):
    with connect(home, DAY1, LiveSettings()) as context:
        return list(read_pieces(context, [numbers], **{"digest": Facts} | options))


def transfers(pieces):
    assert [piece.problem for piece in pieces] == [None] * len(pieces)
    return sorted(row for piece in pieces for row in piece.digest["token_transfers"].select("hash", "log_index").rows())


def width(wanted):
    return int(wanted["toBlock"], 16) - int(wanted["fromBlock"], 16) + 1


def test_each_method_sees_what_it_says(home, chain, configure, payments):
    chain.pay(1, 2, block=0)
    chain.blocks[0][0]["isError"] = "1"
    seen = {}
    for method in ("receipts", "logs", "calls"):
        configure(scan_method=method)
        [piece] = read(home)
        assert (piece.method, piece.transactions, piece.digest["call_actions"].height) == (method, 61, 60)
        seen[method] = transfers([piece]), piece.digest["transactions"]["failed"].to_list()
    assert seen == {
        "receipts": (payments, [True] + [False] * 60),
        "logs": (payments, [None] + [False] * 60),
        "calls": ([], [None] * 61),
    }


@pytest.mark.parametrize(
    ("settings", "method"),
    [
        ({"rpc_url": "http://127.0.0.1:1"}, "receipts"),
        ({"rpc_url": "http://127.0.0.1:1", "rpc_calls_per_second": 6, "rpc_calls_per_day": 35_000}, "logs"),
        ({"rpc_url": "https://node.invalid"}, "logs"),
        ({"rpc_url": "https://node.invalid", "rpc_calls_per_second": 50, "rpc_calls_per_day": 200_000}, "receipts"),
        ({"explorer_url": "http://127.0.0.1:1"}, "calls"),
    ],
)
def test_receipts_are_taken_only_where_a_day_of_them_is_cheap(home, settings, method):
    with connect(home, DAY1, LiveSettings(**settings)) as context:  # which contacts nobody
        assert best_method(context.block_sources[0]) == method


@pytest.mark.parametrize("provider", RANGE_ERRORS)
def test_the_range_of_logs_adapts_to_each_providers_error(home, node, configure, payments, provider):
    configure(scan_method="logs")
    node.trouble = lambda method, *params: method == "eth_getLogs" and width(params[0]) > 10 and RANGE_ERRORS[provider]
    assert transfers(read(home)) == payments
    widths = [width(wanted) for (wanted,) in node.calls("eth_getLogs")]
    assert sum(taken for taken in widths if taken <= 10) == 60 and sum(taken <= 10 for taken in widths) <= 10
    if provider == "Alchemy, free":
        assert widths == [60] + [10] * 6


def test_a_node_without_receipts_gives_logs_and_one_without_logs_gives_call_data(home, node, payments):
    node.trouble = lambda method, *params: method == "eth_getBlockReceipts" and NO_RECEIPTS
    [piece] = read(home)
    assert (piece.method, transfers([piece])) == ("logs", payments)
    archive_only = refusal(403, -32602, "Archive requests require a personal token")
    node.trouble = lambda method, *params: method in ("eth_getBlockReceipts", "eth_getLogs") and archive_only
    assert scan_blocks(home).problems is None
    [(method, blocks, blind_spot)] = health(home, DAY1).scans.select("method", "blocks", "blind_spot").rows()
    assert (method, blocks) == ("calls", 60) and "counterfeit tokens" in blind_spot


def test_logs_that_fail_for_now_leave_their_blocks_for_later(home, node, configure, payments):
    configure(scan_method="logs")
    node.trouble = lambda method, *params: method == "eth_getLogs" and Reply(b"", 503)
    assert "60 blocks are left to scan. The node answered HTTP 503" in scan_blocks(home).problems
    node.trouble = lambda method, *params: None
    assert scan_blocks(home).problems is None
    assert column(home, "SELECT method FROM scans") == ["logs"]


@pytest.mark.parametrize("method", ["receipts", "logs"])
def test_a_reply_that_is_cut_off_is_asked_for_again(home, node, configure, payments, method):
    configure(scan_method=method)
    cut = set()

    def cut_each_once(replies):
        if (text := str(replies)) in cut:
            return replies
        cut.add(text)
        return Reply(replies, cut=True) if len(cut) % 2 else Reply(text.encode()[: len(text) // 2])

    node.tamper = cut_each_once
    assert transfers(read(home)) == payments


@pytest.mark.parametrize(("most", "per_block"), [(24, 2), (1_000, 550)], ids=["between blocks", "within the last"])
def test_logs_that_stop_short_without_an_error_are_noticed(home, chain, node, configure, most, per_block):
    configure(scan_method="logs")
    numbers = range(40 if per_block == 2 else 2)
    payments = [(chain.pay_tokens(1, 2, block), index) for block in numbers for index in range(per_block)]
    node.tamper = lambda reply: reply | {"result": reply["result"][:most]} if isinstance(reply, dict) else reply
    configure(rpc_calls_per_second=5_000)
    assert transfers(read(home, numbers)) == payments


@pytest.mark.parametrize(("times", "method"), [(2, "receipts"), (100, "logs")])
def test_a_missing_receipt_loses_nothing(home, chain, payments, times, method):
    call, spoilt = chain.call, iter(range(times))

    def lose_one(*asked):
        result = call(*asked)
        if asked == ("eth_getBlockReceipts", hex(5)) and (turn := next(spoilt, None)) is not None:
            return result[1:] if turn % 2 else None
        return result

    chain.call = lose_one
    [piece] = read(home)
    assert (piece.method, transfers([piece])) == (method, payments)


@pytest.mark.parametrize("method", ["receipts", "logs"])
def test_removed_and_repeated_logs_do_not_count(home, chain, configure, payments, method):
    configure(scan_method=method)
    first = chain.logs[5][0]
    undone = first | {"removed": True, "blockHash": "0x" + "d" * 64, "data": f"0x{7:064x}"}
    chain.logs[5][:0] = [undone, undone | {"logIndex": "0x9"}, first]
    pieces = read(home)
    assert transfers(pieces) == payments
    assert set(pieces[0].digest["token_transfers"]["amount"]) == {"1000000"}


@pytest.mark.parametrize("status", [200, 429])
def test_one_rate_limit_does_not_end_batching(home, node, payments, status):
    once = iter([Reply({"jsonrpc": "2.0", "id": None, "error": RATE_LIMIT}, status)])
    node.tamper = lambda replies: next(once, replies)
    assert transfers(read(home)) == payments
    assert {len(body) if isinstance(body, list) else 1 for body in node.requests} == {10, 7, 6}


def test_a_batch_counts_as_a_request_too_and_logs_at_their_price(home, node, configure, payments):
    configure(rpc_calls_per_second=99, rpc_calls_per_day=35_000, scan_method="logs")
    with connect(home, DAY1, LiveSettings()) as context:
        list(read_pieces(context, [range(20)], len))
        assert context.node.meter.made == 20 + 2 + 4
    with connect(home, DAY1, LiveSettings(rpc_calls_per_second=6)) as context:
        assert (context.node.batch_size + 1) * 80 <= 500  # Infura's credits in one second


def test_pieces_come_newest_first_and_add_up_to_the_whole(home, payments, monkeypatch):
    monkeypatch.setattr("phish_assets.crawl.blocks.PIECE", timedelta(minutes=5))
    pieces = read(home)
    assert [piece.blocks for piece in pieces] == [range(35, 60), range(10, 35), range(10)]
    assert transfers(pieces) == payments


@pytest.mark.slow
def test_workers_read_the_same_pieces_from_the_same_budget(home, node, payments, monkeypatch):
    monkeypatch.setattr("phish_assets.crawl.blocks.PIECE", timedelta(minutes=5))
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as workers:
        pieces = read(home, digest=itemgetter("token_transfers"), each=workers.map)
    assert sorted(pl.concat(piece.digest for piece in pieces).select("hash", "log_index").rows()) == payments
    with connect(home, DAY1, LiveSettings()) as context:
        spent = context.node.meter.per_day - context.node.meter.left()
    assert spent == sum(len(body) + 1 if isinstance(body, list) else 1 for body in node.requests)


def test_a_node_alone_scans_each_block_once_and_the_newest_first(home, chain, node, configure, payments):
    seen = []
    screening = Screening(lambda facts: facts, lambda digests, ranges: seen.extend(digests) or [])
    configure(scan_blocks_per_night=60)
    scan(home, DAY1, LiveSettings(), screening)
    payments += [(chain.pay_tokens(1, 2, block), 0) for block in range(60, 160)]
    chain.finalized = 159
    assert "40 blocks are left" in scan(home, DAY2, LiveSettings(), screening).problems
    assert seen[-1]["transactions"]["block_number"].to_list() == list(range(100, 160))
    assert scan(home, DAY2, LiveSettings(), screening).problems is None
    assert sorted(int(number, 16) for number, full in node.calls("eth_getBlockByNumber") if full) == list(range(160))
    assert (
        sorted(row for facts in seen for row in facts["token_transfers"].select("hash", "log_index").rows()) == payments
    )


def test_blocks_whose_findings_were_not_kept_come_again(home, payments):
    def fail(digests, ranges):
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        scan(home, DAY1, LiveSettings(), Screening(Facts, fail))
    assert "interrupted" in health(home, DAY1).problems[0]
    assert scan_blocks(home).blocks_scanned == 60


def test_a_range_is_named_by_its_ends(home, chain, node, configure):
    chain.finalized = 904  # so the newest is 1,000
    ranges = {"5:7": range(5, 8), "-100:": range(901, 1_001), "990:": range(990, 1_001), "-3:-2": range(998, 1_000)}
    faults = {"7:5": "ends before", "5:1001": "newest is 1,000", "latest": "no range", ":5": "no range"}
    configure(rpc_calls_per_day=500)
    with connect(home, DAY1, LiveSettings()) as context:
        assert {text: block_range(context, text) for text in ranges} == ranges
        assert block_range(context, "1,000") == range(1_000, 1_001)
        for text, cause in (faults | {"0:": "PHISH_RPC_CALLS_PER_DAY.*not for 1,001"}).items():
            with pytest.raises(PhishError, match=cause):
                block_range(context, text)
    assert not home.warehouse.exists()
