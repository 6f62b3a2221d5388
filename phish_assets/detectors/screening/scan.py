"""One scan, of files or of a node's blocks. The command, the desk and Python all call these functions."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl
from polars import col

from phish_assets.chain.facts import conform
from phish_assets.chain.moves import moves_of
from phish_assets.chain.token_facts import Facts
from phish_assets.clock import today
from phish_assets.detectors.address_poisoning import KIND, payments_to, poisoning_steps
from phish_assets.detectors.approvals import GRANTS, open_approvals, unexcused
from phish_assets.detectors.finding import STEPS, Context, summarised
from phish_assets.detectors.lookalikes import ALL_TIME, SMALLEST_PAYMENT, find_plants
from phish_assets.detectors.screening.digest import Digest, accounts_of, digest
from phish_assets.detectors.screening.keeping import keep
from phish_assets.detectors.screening.kept import kept_steps
from phish_assets.detectors.screening.wording import allowances, blind_spots, losses_in_words
from phish_assets.sources.files import Options, read_pieces
from phish_assets.store.home import Home

if TYPE_CHECKING:
    from phish_assets.crawl.context import CrawlContext

Progress = Callable[[int, int], None]

_FETCHED_AHEAD = timedelta(hours=12)  # of the chain's time: it bounds the digests that wait in memory
_MOVES_IN_MEMORY = 500_000
_TOLD = ("blocks", "accounts", "open", "tokens", "kinds", "to_listed")  # the parts of digests that a Scan reports on


@dataclass(frozen=True)
class Scan:
    findings: pl.DataFrame  # FINDINGS: urgent ones first, then by score
    losses: pl.DataFrame  # block_time, victim, lost, kind, taken_by, hash, how; only the accounts' own if there are any
    open_approvals: pl.DataFrame  # of the accounts: GRANTS, `allows` in words, and whether the spender is `flagged`
    tokens: pl.DataFrame  # TOKENS, as the files name them
    accounts: list[str]  # whose own exports were scanned
    blocks: int  # of the dumps or the node
    transactions: int  # in those blocks
    messages: list[str]  # what was assumed, skipped or could not be seen
    unread: Sequence[str] = ()  # a sentence for each range of blocks that could not be read


def scan_paths(
    paths: Iterable[Path | str] | pl.DataFrame | Sequence[pl.DataFrame],
    home: Home,
    context: Context,
    *,
    accounts: Sequence[str] | None = None,
    keep_on: date | None = None,
    on_file: Progress | None = None,
    on_piece: Progress | None = None,
    **options: Unpack[Options],
) -> Scan:
    """Return the scan of any files or frames: dumps of blocks and logs, or accounts' exports.

    The home is left alone, unless `keep_on` gives a crawl date under which to store the evidence. `on_file` and
    `on_piece` are called with the number done and the total.
    """
    options["chain"] = context.chain
    pieces = read_pieces(paths, accounts=accounts, on_file=on_file, **options)

    def digests() -> Iterator[Digest]:
        for done, digested in enumerate(map(partial(_digest, context=context), pieces), 1):
            yield digested
            if on_piece:
                on_piece(done, len(pieces))

    scan = _scan(digests(), home, context, keep_on)
    return replace(scan, messages=[*pieces.messages, *scan.messages])


def scan_blocks(
    crawl: "CrawlContext",
    numbers: range,
    context: Context,
    *,
    keep_on: date | None = None,
    each: Callable[..., Iterator[Any]] = map,
    on_piece: Progress | None = None,
) -> Scan:
    """Return the scan of a range of blocks from the node or the explorer. `each` may be a Dask executor's `map`.

    Blocks that no source serves are left out, and named in `unread`.
    """
    from phish_assets.crawl import blocks

    read: list[range] = []
    notes: dict[str, None] = {}
    unread: dict[range, str | None] = {}

    def digests() -> Iterator[Digest]:
        done, size = 0, context.chain.blocks_in(_FETCHED_AHEAD)
        for start in range(0, len(numbers), size):
            for piece in blocks.read_pieces(
                crawl, [numbers[start : start + size]], partial(_digest, context=context), each
            ):
                if piece.digest is None:
                    unread[piece.blocks] = piece.problem
                else:
                    read.append(piece.blocks)
                    notes.update(dict.fromkeys(filter(None, [piece.method.blind_spot, piece.fallback])))
                    yield piece.digest
                done += len(piece.blocks)
                if on_piece:
                    on_piece(done, len(numbers))

    scan = _scan(digests(), crawl.home, context, keep_on, read)
    problems = [f"Blocks {one[0]}:{one[-1]} were not read: {unread[one]}" for one in sorted(unread, key=min)]
    # The method says better than the facts do what was not seen: a quiet range has no token transfers either.
    messages = [*notes, *blind_spots(set(), context.chain)]
    return replace(scan, blocks=sum(map(len, read)), messages=messages, unread=problems)


def _digest(facts: Facts, context: Context) -> Digest:
    """Return the digest of a piece, with what a scan tells of accounts' own exports."""
    accounts = accounts_of(facts)
    approvals = GRANTS.to_frame() if accounts.is_empty() else open_approvals(facts, accounts.to_list())
    kinds = pl.Series("kind", [kind for kind, rows in facts.items() if rows.height], pl.String)
    told = {"accounts": accounts.to_frame(), "open": approvals, "tokens": facts["tokens"], "kinds": kinds.to_frame()}
    return digest(facts, context) | told | {"to_listed": _paid_to_listed(facts, accounts, context)}


def _paid_to_listed(facts: Facts, accounts: pl.Series, context: Context) -> pl.DataFrame:
    """Return the accounts' real payments to listed addresses, as steps. They are losses, but no new findings."""
    moves = moves_of(facts if context.listed and len(accounts) else Facts(), context.chain)
    paid = moves.filter(
        col("from_address").is_in(accounts.implode()),
        col("to_address").is_in(list(context.listed)),
        pl.coalesce(col("size") >= SMALLEST_PAYMENT, "signed"),
    )
    steps = paid.with_columns(
        address="to_address", victim="from_address", score=1.0, shows=pl.lit("is on a phishing list")
    )
    return conform(steps, STEPS).with_columns(kind=pl.lit("payment_scam"))


def _judged(
    digests: Iterator[Digest], home: Home, context: Context, keep_on: date | None, ranges: Iterable[range]
) -> pl.DataFrame:
    """Return the steps in pieces that are judged together. Many pieces need a home, if only a temporary one."""
    few: list[Digest] = []
    while keep_on is None and sum(piece["moves"].height for piece in few) <= _MOVES_IN_MEMORY:
        if (piece := next(digests, None)) is None:
            return _judged_at_once(few or [digest(Facts(), context)], context)
        few.append(piece)
    times: list[datetime] = []
    of_exports = []

    def timed() -> Iterator[Digest]:
        while piece := few.pop() if few else next(digests, None):
            if piece["accounts"].is_empty():
                times.extend(filter(None, piece["span"].row(0)))
            else:
                of_exports.append(piece["steps"])  # their years would take in all that other scans kept
            yield piece

    with ExitStack() as stack:
        if keep_on is None:
            home = Home(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="phish-scan-"))), home.chain)
        day = keep_on or today()
        keep(home, day, timed(), ranges)
        of_blocks = kept_steps(home, context, day, span=(min(times), max(times)) if times else ALL_TIME[::-1])
    return pl.concat([of_blocks, *of_exports], how="diagonal")


def _judged_at_once(digests: list[Digest], context: Context) -> pl.DataFrame:
    steps, moves, preludes = (pl.concat(piece[name] for piece in digests) for name in ("steps", "moves", "preludes"))
    plants = find_plants(moves.lazy())
    poisoning = poisoning_steps(plants, payments_to(plants.lazy(), moves.lazy()), context)
    return pl.concat([unexcused(steps, preludes), poisoning.with_columns(kind=pl.lit(KIND))], how="diagonal")


def _scan(
    digests: Iterable[Digest], home: Home, context: Context, keep_on: date | None, ranges: Iterable[range] = ()
) -> Scan:
    """Return the scan of pieces that `_digest` has seen."""
    seen = {name: [rows] for name, rows in _digest(Facts(), context).items() if name in _TOLD}

    def noted() -> Iterator[Digest]:
        for piece in digests:
            for name, frames in seen.items():
                frames.append(piece[name])
            yield piece

    steps = _judged(noted(), home, context, keep_on, ranges)
    told = {name: pl.concat(frames).unique(maintain_order=True) for name, frames in seen.items()}
    findings = summarised(steps).sort("urgent", "score", "address", "kind", descending=[True, True, False, False])
    accounts, tokens = sorted(told["accounts"]["address"]), told["tokens"].unique("token", keep="first")
    flagged = col("spender").is_in(findings["address"].implode()) | col("spender").is_in(list(context.listed))
    approvals = told["open"].with_columns(allows=allowances(told["open"], tokens, context.chain), flagged=flagged)
    if accounts:
        unexplained = told["to_listed"].join(steps.drop_nulls("amount"), on=["hash", "victim"], how="anti")
        steps = pl.concat([steps.filter(col("victim").is_in(accounts)), unexplained], how="diagonal")
    return Scan(
        findings,
        losses_in_words(steps, tokens, context.chain),
        approvals.sort("flagged", descending=True, maintain_order=True),
        tokens,
        accounts,
        told["blocks"]["block_number"].n_unique(),
        int(told["blocks"]["transactions"].cast(pl.Int64).sum()),
        blind_spots(set(told["kinds"]["kind"]), context.chain),
    )
