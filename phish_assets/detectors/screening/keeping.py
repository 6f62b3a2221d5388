"""Judges digests against what came before and after them, and stores the evidence. The chain itself is not stored."""

import shutil
from collections.abc import Iterable
from datetime import date

import polars as pl
from polars import col

from phish_assets.detectors import approvals, lookalikes
from phish_assets.detectors.address_poisoning import LOSS_WINDOW, payments_to
from phish_assets.detectors.lookalikes import Span
from phish_assets.detectors.screening.digest import Digest
from phish_assets.detectors.screening.window import Window
from phish_assets.store.home import Home
from phish_assets.store.locks import locked
from phish_assets.store.warehouse import Connection, named_query, query, reading, writing

MOVES_AT_ONCE = 3_000_000  # a little over a mainnet day: the window is read once for each such batch
_EARLIER_PLANTS = (
    "SELECT DISTINCT pair, imitated_asset FROM planted_lookalikes WHERE block_time BETWEEN $first AND $last"
)


def keep(home: Home, day: date, digests: Iterable[Digest], ranges: Iterable[range] = ()) -> list[str]:
    """Store the evidence in some digests, and return the addresses worth a full look, the most suspect first.

    Digests may come in any order and more than once. `ranges` are the blocks that they cover, empty ones included.
    A look-alike that nobody paid is no suspect: there are too many, and their histories tell nothing more.
    """
    with locked(home, "screening"):
        for leftover in home.root.glob("screening/*/.partial-*"):
            shutil.rmtree(leftover, ignore_errors=True)
        watched = query(home, "SELECT address FROM watchlist_on($day)", day=day)["address"].implode()
        moves, preludes = (Window(home.root / "screening" / name) for name in ("moves", "preludes"))
        batch: list[Digest] = []
        pending = 0
        for digest in digests:
            moves.add(digest["moves"])
            preludes.add(digest["preludes"])
            pending += digest["moves"].height
            grants = digest["grants"].filter(col("owner").is_in(watched))
            batch.append({"grants": grants, **{name: digest[name] for name in ("steps", "blocks", "span")}})
            if pending >= MOVES_AT_ONCE:
                _judge(home, day, batch, pending > 0, moves, preludes)
                batch, pending = [], 0
        _judge(home, day, batch, pending > 0, moves, preludes)
        with writing(home) as connection:
            numbers = pl.concat(
                [pl.Series([], dtype=pl.Int64), *(pl.int_range(one.start, one.stop, eager=True) for one in ranges)]
            )
            _add_blocks(connection, day, pl.DataFrame({"block_number": numbers}).with_columns(transactions=0))
            for statement in connection.extract_statements(named_query("prune_screening")):
                connection.execute(statement, {"day": day})
            return connection.sql(named_query("screening_suspects"), params={"day": day}).pl()["address"].to_list()


def _judge(home: Home, day: date, batch: list[Digest], has_moves: bool, moves: Window, preludes: Window) -> None:
    """Store a batch's evidence in one transaction, and revise that of the blocks which follow it."""
    if not batch:
        return
    new = {name: pl.concat(digest[name] for digest in batch) for name in batch[0]}
    first, last = new["span"].select(col("first").min(), col("last").max()).row(0)
    if first is None:
        return
    steps_span = first, last + approvals.LOOKBACK
    plants_span = first, last + lookalikes.LOOKBACK if has_moves else first  # exports span years, but bring no moves
    with reading(home):
        steps, plants = _stored(home, "screened_steps", steps_span), _stored(home, "planted_lookalikes", plants_span)
        earlier = query(home, _EARLIER_PLANTS, first=first - LOSS_WINDOW, last=first)
    steps = _with_new(steps, new["steps"], day)
    if not steps.is_empty() and (before := preludes.scan(first - approvals.LOOKBACK, steps_span[1])) is not None:
        steps = approvals.unexcused(steps, before.filter(col("owner").is_in(steps["victim"].implode())).collect())
    plants, payments = _revised(plants, day, plants_span, moves), None
    if (later := moves.scan(first, plants_span[1] + LOSS_WINDOW)) is not None:
        payments = payments_to(pl.concat([earlier, plants.select(earlier.columns)]).lazy(), later)
    with writing(home) as connection:
        for table, span, rows in (("screened_steps", steps_span, steps), ("planted_lookalikes", plants_span, plants)):
            connection.execute(f"DELETE FROM {table} WHERE block_time BETWEEN ? AND ?", span)
            connection.register("new_rows", rows.to_arrow())
            connection.execute(f"INSERT INTO {table} BY NAME FROM new_rows")
        _add(connection, day, "lookalike_payments", payments)
        _add(
            connection,
            day,
            "watched_approvals",
            new["grants"].unique(["hash", "owner", "token", "spender"], keep="first"),
        )
        _add_blocks(connection, day, new["blocks"])
    moves.prune()
    preludes.prune()


def _stored(home: Home, table: str, span: Span) -> pl.DataFrame:
    return query(home, f"FROM {table} WHERE block_time BETWEEN $first AND $last", first=span[0], last=span[1])


def _with_new(stored: pl.DataFrame, found: pl.DataFrame, day: date) -> pl.DataFrame:
    """Return both sets of rows. One that was stored before keeps the date on which it was first found."""
    both = pl.concat([stored, found.with_columns(crawl_date=day).select(stored.columns).cast(stored.schema)])
    return both.unique(found.columns, keep="first")


def _revised(stored: pl.DataFrame, day: date, span: Span, moves: Window) -> pl.DataFrame:
    """Return the plants of a span of time as the window now shows them."""
    around = moves.scan(span[0] - lookalikes.LOOKBACK, span[1])
    if around is None:
        return stored
    found = lookalikes.find_plants(around, span)
    if stored.is_empty():
        return found.with_columns(crawl_date=day)
    # Blocks that arrive late can explain a likeness away. A plant whose block has left the window stays as it is.
    unconfirmed = stored.join(found, on=found.columns, how="anti", nulls_equal=True)
    if not unconfirmed.is_empty():
        judged = around.filter(col("hash").is_in(unconfirmed["hash"].implode())).select("hash").collect()
        stored = stored.join(
            unconfirmed.join(judged, on="hash", how="semi"), on=found.columns, how="anti", nulls_equal=True
        )
    return _with_new(stored, found, day)


def _add(connection: Connection, day: date, table: str, rows: pl.DataFrame | None) -> None:
    if rows is not None:
        connection.register("new_rows", rows.to_arrow())
        columns = ", ".join(rows.columns)
        unseen = f"FROM new_rows EXCEPT SELECT {columns} FROM {table}"
        connection.execute(f"INSERT INTO {table} BY NAME SELECT ? AS crawl_date, * FROM ({unseen})", [day])


def _add_blocks(connection: Connection, day: date, blocks: pl.DataFrame) -> None:
    """A block counts once, on the date on which it was first screened."""
    connection.register("new_rows", blocks.sort("transactions").unique("block_number", keep="last").to_arrow())
    connection.execute(
        """MERGE INTO screened_block_counts AS counted USING new_rows USING (block_number)
        WHEN MATCHED AND new_rows.transactions > counted.transactions
            THEN UPDATE SET transactions = new_rows.transactions
        WHEN NOT MATCHED THEN INSERT VALUES (?, new_rows.block_number, new_rows.transactions)""",
        [day],
    )
