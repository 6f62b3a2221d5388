"""Observes whole blocks piece by piece, with the same evidence however they are cut and in whatever order."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import TIME, conform
from phish_assets.chain.moves import calls_in
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.detector import Unit
from phish_assets.engine.observing import OBSERVED, longest_lookback, observe, observe_window
from phish_assets.frames import among
from phish_assets.parts import on_disk
from phish_assets.store.window import RecentMoves

MOVES_AT_ONCE = 4_000_000  # a little over a mainnet day: the window is read once for each such batch
REACH = timedelta(days=30)  # how far evidence may rest on earlier evidence
# Evidence from blocks. `windowed` marks the rows that rest on neighbouring blocks too.
SCREENED = pl.Schema({**OBSERVED, "block_number": pl.Int64(), "windowed": pl.Boolean()})
BLOCKS = pl.Schema({"block_number": pl.Int64(), "block_time": TIME, "transactions": pl.Int64()})

# A source that numbers no blocks has one for each second.
_BLOCK = pl.coalesce("block_number", -col("block_time").dt.epoch("s")).alias("block_number")


@dataclass(frozen=True)
class Piece:
    """The little that is needed of some whole blocks once they have been observed."""

    evidence: pl.DataFrame  # SCREENED
    moves: pl.DataFrame
    blocks: pl.DataFrame  # BLOCKS
    grants: pl.DataFrame


def observe_blocks(facts: Facts, chain: Chain) -> Piece:
    """Return the piece of some whole blocks. It is a pure function, fit to run on Dask."""
    unit = Unit(facts, chain)
    places = pl.concat(
        facts[kind].select("hash", _BLOCK, "block_time", transactions=pl.lit(kind == "transactions"))
        for kind in {"transactions", *facts}
        if "block_time" in facts[kind].columns
    )
    blocks = places.group_by("block_number").agg(col("block_time").min(), col("transactions").sum())
    evidence = _placed(observe(unit), places.lazy(), windowed=False)
    moves = pl.concat([unit.moves, calls_in(facts, unit.grants, unit.effects, chain)])
    return Piece(evidence, moves.with_columns(_BLOCK), conform(blocks, BLOCKS), unit.grants)


def _nothing_kept(first: datetime, last: datetime) -> pl.DataFrame:
    return SCREENED.to_frame()


@dataclass
class Screen:
    """Gathers the evidence of pieces. `kept` returns the windowed evidence that earlier screens left of a time.

    `evidence` is what this screen found, and all but the last batch of it lies on disk. `refuted` are the kept rows
    that its blocks explain away.
    """

    recent: RecentMoves
    chain: Chain
    kept: Callable[[datetime, datetime], pl.DataFrame] = _nothing_kept
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    evidence: pl.DataFrame = field(default_factory=SCREENED.to_frame)
    refuted: pl.DataFrame = field(default_factory=SCREENED.to_frame)
    blocks: pl.DataFrame = field(default_factory=BLOCKS.to_frame)
    _rows_on_disk: int = 0  # with which `evidence` begins

    def add(self, pieces: Iterable[Piece]) -> None:
        """Take in pieces. A block that comes again replaces what was known of it."""
        times, moves = pl.Series(dtype=TIME), 0
        for piece in pieces:
            self.drop(piece.blocks)
            self.recent.add(piece.moves, self.id)
            self.evidence = pl.concat([self.evidence, piece.evidence])
            self.blocks = pl.concat([self.blocks, piece.blocks])
            times, moves = pl.concat([times, piece.blocks["block_time"]]), moves + piece.moves.height
            if moves >= MOVES_AT_ONCE:
                self.revise(*_span(times))
                self._move_to_disk()
                times, moves = times.clear(), 0
        if times.count():
            self.revise(*_span(times))

    def drop(self, blocks: pl.DataFrame) -> None:
        """Forget these BLOCKS. `revise` then finds what that changes of their neighbours."""
        numbers = blocks["block_number"]
        if blocks["block_time"].count():
            self.recent.drop_blocks(numbers, *_span(blocks["block_time"]))
        if (others := self.blocks.remove(among("block_number", numbers))).height < self.blocks.height:
            self.evidence, self._rows_on_disk = self.evidence.remove(among("block_number", numbers)), 0
            self.blocks = others

    def revise(self, first: datetime, last: datetime) -> None:
        """Observe again whatever rests on the blocks of a span of time."""
        lookback = longest_lookback()
        last += lookback
        moves = self.recent.between(first - lookback, last + REACH)
        since = moves.filter(col("block_time") >= first)
        kept = self.kept(first - REACH, last + REACH).remove(among("block_number", self.blocks["block_number"]))
        own = self.evidence.filter(col("windowed") & (col("block_time") >= first - REACH))
        known = pl.concat([_without(kept, self.refuted), own])
        earlier, known = (known.filter(side) for side in (col("block_time") < first, col("block_time") >= first))
        earlier = _still_at_stake(earlier, first - lookback, since)
        found = _placed(observe_window(moves, first, last, earlier, self.chain), since, windowed=True)
        # Evidence whose block has left the window cannot be observed again, and stays as it is.
        gone = _without(known.filter(col("block_time") <= last), found)
        # What rested on a row that is gone may come much later.
        later = known.filter(col("block_time") > last, among("address", gone["address"]))
        self.refuted = _without(self.refuted, found)
        if (gone := pl.concat([gone, _without(later, found)])).height:
            in_window = moves.filter(among("block_number", gone["block_number"])).select("block_number").unique()
            gone = gone.join(in_window.collect(), on="block_number", how="semi")
            self.evidence, self._rows_on_disk = _without(self.evidence, gone), 0
            self.refuted = pl.concat([self.refuted, kept.join(gone, SCREENED.names(), "semi", nulls_equal=True)])
        self.evidence = pl.concat([self.evidence, _without(found, known)])
        self.recent.prune(lookback)

    def _move_to_disk(self) -> None:
        if (added := self.evidence.slice(self._rows_on_disk)).height:
            self.evidence = pl.concat([self.evidence.head(self._rows_on_disk), on_disk(added)])
            self._rows_on_disk = self.evidence.height


@contextmanager
def temporary_screen(chain: Chain) -> Iterator[Screen]:
    """Yield a screen that knows only its own blocks, and leaves nothing behind."""
    with TemporaryDirectory(prefix="phish-scan-") as folder:
        yield Screen(RecentMoves(Path(folder)), chain)


def screened(pieces: Iterable[Facts], chain: Chain) -> pl.DataFrame:
    """Return the OBSERVED evidence in the facts of whole blocks."""
    with temporary_screen(chain) as screen:
        screen.add(observe_blocks(facts, chain) for facts in pieces)
    return screen.evidence.select(*OBSERVED)


def _still_at_stake(earlier: pl.DataFrame, recent: datetime, moves: pl.LazyFrame) -> pl.DataFrame:
    """Return the evidence since `recent`, and the older rows whose address or victim takes part in these moves."""
    is_recent = col("block_time") >= recent
    if earlier.select(is_recent.all()).item():
        return earlier
    sides = [moves.select(party=side) for side in ("from_address", "to_address")]
    parties = pl.concat(sides).unique().collect()["party"]
    return earlier.filter(is_recent | among("address", parties) | among("victim", parties))


def _placed(evidence: pl.DataFrame, places: pl.LazyFrame, windowed: bool) -> pl.DataFrame:
    """Return the evidence with the block of each row's transaction or, without a hash, of its time."""
    if evidence.is_empty():
        return SCREENED.to_frame()
    key = pl.coalesce("hash", col("block_time").cast(pl.String)).alias("key")
    rows = evidence.unique().with_columns(key)
    places = places.filter(among("hash", rows["hash"]) | col("hash").is_null())
    blocks = places.select(key, _BLOCK).group_by("key").min().collect()
    return conform(rows.join(blocks, on="key", how="left").with_columns(windowed=windowed), SCREENED)


def _without(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return rows.join(others, on=SCREENED.names(), how="anti", nulls_equal=True) if others.height else rows


def _span(times: pl.Series) -> tuple[datetime, datetime]:
    first, last = times.to_frame("time").select(first=col("time").min(), last=col("time").max()).row(0)
    return first, last
