"""What rows' blocks give away: that a file is another chain's, or that a reorg moved a transaction."""

from datetime import UTC

import polars as pl
from polars import col

from phish_assets.chain.chains import KNOWN_CHAINS, MAINNET, Chain
from phish_assets.clock import now

# The kinds whose rows a log's index tells apart, and not the hash alone. A reorg changes that index.
SEVERAL_IN_A_TRANSACTION = ("token_transfers", "approvals", "internal_transfers")
GENESIS_TIME = 1_438_269_973
FASTEST_BLOCKS = 10  # seconds; mainnet has never averaged under 12


def other_chain(rows: pl.DataFrame, chain: Chain) -> str | None:
    """Return whose blocks these are, if their numbers and times plainly show that some are not this chain's."""
    strays = rows.lazy().select("block_number", "block_time").remove(_keeps_time(chain)).collect()
    for other in (known for known in KNOWN_CHAINS if known.steady_since and known.id != chain.id):
        fitting = strays.lazy().filter(_keeps_time(other)).select(col("block_number").min() < col("block_number").max())
        if fitting.collect().item():  # one block may fit by chance
            return other.name
    highest = (now().replace(tzinfo=UTC).timestamp() - GENESIS_TIME) // FASTEST_BLOCKS
    return "a faster chain" if chain.id == MAINNET.id and (rows["block_number"] > highest).any() else None


def _keeps_time(chain: Chain) -> pl.Expr:
    if not (start := chain.steady_since):
        return pl.lit(False)
    seconds, beat = col("block_time").dt.epoch("s") - start.seconds, int(chain.block_seconds) or 1
    slots = seconds // beat
    return (seconds % beat == 0) & (col("block_number") - start.block).is_between(
        slots * (1 - chain.missed_slots), slots
    )


def in_two_blocks(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the `hash` of each transaction that stands in several blocks, with the last one's number and time."""
    places = rows.lazy().select("hash", "block_number", "block_time").drop_nulls("hash")
    # A digest groups several times as fast as the hash's text, and nearly always shows that none has moved.
    spans = places.group_by(col("hash").hash()).agg(
        col("block_number", "block_time").min(), col("block_number", "block_time").max().name.suffix("_last")
    )
    moved = spans.filter(is_another_block("_last")).collect()["hash"]
    last = places.filter(col("hash").hash().is_in(moved.implode())).group_by("hash").max()
    return (last if len(moved) else last.clear()).select("hash", pl.exclude("hash").name.suffix("_last")).collect()


def is_another_block(suffix: str) -> pl.Expr:
    """Return whether a row's block differs from the one in the columns with this suffix."""
    time, other_time = col("block_time"), col(f"block_time{suffix}")
    # A block's rival at the same height has another time, unless a spreadsheet has merely dropped the seconds.
    is_rival = (time != other_time) & (time.dt.second() > 0) & (other_time.dt.second() > 0)
    is_close = (time - other_time).abs() < pl.duration(minutes=10)  # hours apart, one was saved in local time
    return ((col("block_number") != col(f"block_number{suffix}")) | (is_rival & is_close)).fill_null(False)
