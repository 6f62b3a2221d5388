"""Reads ranges of blocks in pieces, newest first, here or on a cluster. The night and `phish scan` both use it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import Any, Generic, TypeVar

from phish_assets.chain.token_facts import Facts
from phish_assets.crawl.context import CrawlContext, connect
from phish_assets.errors import PhishError
from phish_assets.sources.live.blocks import best_method, calls_per_block, read_blocks
from phish_assets.sources.live.failures import ConfigurationError, Outage, SourceError
from phish_assets.sources.live.methods import Method
from phish_assets.sources.live.rpc import RpcClient
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home

PIECE = timedelta(minutes=20)  # of the chain's time: 100 blocks of mainnet, or some 20,000 transactions
_PIECES_AT_ONCE = 2  # one is fetched while the other is decoded
_FAILURES_OF_AN_OUTAGE = 3
_SET_A_SOURCE = "Set PHISH_RPC_URL to a working node, or PHISH_EXPLORER_API_KEY to an Etherscan key."
NO_BLOCKS = f"This explorer serves no blocks. {_SET_A_SOURCE}"

Digest = TypeVar("Digest")
Map = Callable[..., Iterable[Any]]


@dataclass(frozen=True)
class FetchedPiece(Generic[Digest]):
    """Consecutive blocks, and what was made of their facts. If they could not be read, there is only a `problem`."""

    blocks: range
    digest: Digest | None = None
    method: Method = Method.calls
    transactions: int = 0
    problem: str | None = None
    fallback: str | None = None  # why the explorer stood in for the node


def block_range(context: CrawlContext, text: str) -> range:
    """Return the blocks that `FROM:TO` names, both included. TO defaults to the newest, which is also -1."""
    named = re.fullmatch(r"(-?\d{1,15})(?::(-?\d{1,15})?)?", re.sub(r"[\s,_]", "", text))
    if not named:
        raise PhishError(
            f"{text!r} is no range of blocks. Write FROM:TO, as in 19000000:19000099, or -100: for the newest 100."
        )
    if not (context.node or context.settings.has_explorer):
        raise PhishError(f"There is no source of blocks. {_SET_A_SOURCE}")
    if not (context.head and context.block_sources):
        raise PhishError(" ".join([*context.problems, NO_BLOCKS]))
    source = context.block_sources[0]
    newest = source.newest_number()
    ends = int(named[1]), int(named[2] or (-1 if ":" in text else named[1]))
    first, last = (max(0, newest + 1 + end) if end < 0 else end for end in ends)
    if max(first, last) > newest:
        raise PhishError(f"Block {max(first, last):,} does not exist yet: the newest is {newest:,}.")
    if first > last:
        raise PhishError(f"The range of blocks {text} ends before it begins.")
    numbers = range(first, last + 1)
    if len(numbers) > (most := affordable_blocks(context, source, source.meter.left())):
        setting = "PHISH_RPC_CALLS_PER_DAY" if source is context.node else "PHISH_EXPLORER_CALLS_PER_DAY"
        raise PhishError(f"Today's calls ({setting}) are enough for about {most:,} blocks, not for {len(numbers):,}.")
    return numbers


def affordable_blocks(context: CrawlContext, source: RpcClient, calls: float) -> int:
    """Return about how many blocks the source serves for that many calls."""
    return int(calls / calls_per_block(source, best_method(source, context.settings.scan_method)))


def read_pieces(
    context: CrawlContext, ranges: Sequence[range], digest: Callable[[Facts], Digest], each: Map = map
) -> Iterator[FetchedPiece[Digest]]:
    """Yield every piece of the ranges, newest first, with what `digest` makes of its facts.

    If `each` is the `map` of a Dask executor, workers fetch and digest the pieces. They share the home's count of
    calls, so the rate and the budget hold for all of them together.
    """
    size = context.home.chain.blocks_in(PIECE)
    newest_first = sorted(ranges, key=lambda numbers: -numbers.start)
    pieces = [numbers[max(0, end - size) : end] for numbers in newest_first for end in range(len(numbers), 0, -size)]
    if each is not map:
        connection = context.home, context.day, context.settings, bool(context.node)
        yield from each(partial(_read_on_a_worker, connection, digest), pieces)
        return
    pool = ThreadPoolExecutor(_PIECES_AT_ONCE)
    try:
        yield from pool.map(partial(_read_piece, context, digest, {}), pieces)
    finally:
        pool.shutdown(cancel_futures=True)


def _read_on_a_worker(
    connection: tuple[Home, date, LiveSettings, bool], digest: Callable[[Facts], Digest], blocks: range
) -> FetchedPiece[Digest]:
    with connect(*connection) as context:
        return _read_piece(context, digest, {}, blocks)


def _read_piece(
    context: CrawlContext, digest: Callable[[Facts], Digest], failures: dict[RpcClient, int], blocks: range
) -> FetchedPiece[Digest]:
    """Return the piece from the first source that has it. `failures` counts each source's failures in a row."""
    sources = context.block_sources
    stop = (context.node or context.explorer).endpoint.stopped
    problem = str(stop) if stop else None
    for source in sources:
        try:
            facts, method = read_blocks(source, blocks, best_method(source, context.settings.scan_method))
        except ConfigurationError:
            raise
        except SourceError as error:
            problem, failures[source] = problem or str(error), failures.get(source, 0) + 1
            if failures[source] >= _FAILURES_OF_AN_OUTAGE:
                source.endpoint.failure(Outage, f"failed on {failures[source]} ranges of blocks in a row. {error}")
        else:
            failures[source] = 0
            return FetchedPiece(blocks, digest(facts), method, facts["transactions"].height, fallback=problem)
    return FetchedPiece(blocks, problem=problem or NO_BLOCKS)
