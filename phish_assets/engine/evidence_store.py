"""The evidence from screened blocks. The blocks are not stored, so it cannot be derived again, and lands."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from functools import partial
from typing import Any

import polars as pl
from polars import col

from phish_assets.chain.facts import conform
from phish_assets.clock import now, today
from phish_assets.detectors.registry import signs
from phish_assets.engine.judging import judge
from phish_assets.engine.policy import load_policy
from phish_assets.engine.recall import kept_evidence, minor_signs
from phish_assets.engine.screening import BLOCKS, SCREENED, Piece, Screen
from phish_assets.frames import among
from phish_assets.store.conflicts import refuse_other_blocks, require_chain
from phish_assets.store.home import Home
from phish_assets.store.landing import Batch, land
from phish_assets.store.locks import locked
from phish_assets.store.recording import catch_up
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import query
from phish_assets.store.window import RecentMoves

SOURCE = "screening"
# Of the addresses with only minor evidence that nobody asked about, a night lists the newest. Mainnet has far more.
MOST_MINOR = 10_000


def keep(
    home: Home, day: date, pieces: Iterable[Piece], ranges: Iterable[range] = (), about: Mapping[str, Any] = {}
) -> Screen:
    """Land the pieces' evidence in place of what was kept of their blocks, and return the screen that found it.

    `ranges` are the blocks that they cover, empty ones included. `about` goes into the batch's manifest.
    """
    with _home_screen(home, day) as screen:
        watched, granted = query(home, "SELECT address FROM watchlist_on($day)", day=day)["address"], []

        def noted() -> Iterator[Piece]:
            for piece in pieces:
                refuse_other_blocks(home, piece.blocks.filter(col("block_number") >= 0))
                granted.append(piece.grants.filter(among("owner", watched)))
                yield piece

        screen.add(noted())
        numbers = pl.DataFrame(
            {"block_number": [number for blocks in ranges for number in blocks]}, {"block_number": int}
        )
        empty = conform(numbers.join(screen.blocks, "block_number", "anti").with_columns(transactions=0), BLOCKS)
        screen.blocks = pl.concat([screen.blocks, empty])
        approvals = [rows.select("hash", "block_time", "owner", "token", "spender", "amount") for rows in granted]
        _land(home, day, screen, {"watched_approvals": pl.concat(approvals)} if approvals else {}, about)
    return screen


def keep_and_rank(home: Home, day: date, pieces: Iterable[Piece], ranges: Iterable[range] = ()) -> list[str]:
    """Keep the pieces, and return the accused that are worth a full look, the most suspect first."""
    screen = keep(home, day, pieces, ranges)
    accused = screen.evidence.select(col("address").filter(~among("sign", minor_signs())))["address"]
    standings = load_standings(home, day)
    findings = judge(kept_evidence(home, day, [], standings=standings), standings, load_policy(home, day)).findings
    ranked = findings.remove("minor").filter(among("address", accused))
    return (
        ranked.sort(-col("score"), -col("victims").list.len().cast(int), "address")["address"]
        .unique(maintain_order=True)
        .to_list()
    )


def forget(home: Home, withdrawn: Batch) -> None:
    """Take back what a withdrawn batch's blocks made of their neighbours."""
    if not withdrawn.path("screened").exists():
        return
    times = pl.read_parquet(withdrawn.path("screened"), glob=False)["block_time"].drop_nulls().sort()
    with _home_screen(home, today()) as screen:
        screen.recent.drop_scan(withdrawn.manifest.get("screen", ""))
        if len(times):
            screen.revise(times[0], times[-1])
        _land(home, today(), screen, {}, {})


def kept_windowed(home: Home, first: datetime, last: datetime) -> pl.DataFrame:
    """Return the kept evidence of a span of time that rests on neighbouring blocks."""
    sql = "FROM kept_evidence_on(DATE 'infinity') WHERE windowed AND block_time BETWEEN $first AND $last"
    return conform(query(home, sql, first=first, last=last), SCREENED)


def recent_moves(home: Home) -> RecentMoves:
    return RecentMoves(home.root / "screening" / "moves")


@contextmanager
def _home_screen(home: Home, day: date) -> Iterator[Screen]:
    with locked(home, "screening"):
        catch_up(home, max(day, today()))
        require_chain(home)
        yield Screen(recent_moves(home), home.chain, partial(kept_windowed, home))


def _land(home: Home, day: date, screen: Screen, more: dict[str, pl.DataFrame], about: Mapping[str, Any]) -> None:
    stamp = {"found_on": pl.lit(day), "kept_at": pl.lit(now())}
    if screen.evidence.is_empty() and screen.refuted.is_empty() and screen.blocks.is_empty():
        return
    found, refuted = screen.evidence.lazy(), screen.refuted.lazy()
    rows = pl.concat([found.with_columns(refuted=False), refuted.with_columns(refuted=True)])
    is_minor = among("sign", minor_signs())
    is_brief = col("minor") | among("sign", [name for name, sign in signs().items() if sign.brief])
    rows = rows.with_columns(minor=is_minor, **stamp)
    parts: dict[str, pl.DataFrame | pl.LazyFrame] = {
        "screened": screen.blocks.with_columns(**stamp),
        "evidence": rows.remove(is_brief),
        "brief_evidence": rows.filter(is_brief),
        **require_chain(home),
    }
    land(home, SOURCE, day, parts | more, {**about, "screen": screen.id})
    catch_up(home, max(day, today()))
