"""Brings the warehouse's tables in line with the landing area."""

import os
from collections.abc import Callable, Collection
from datetime import date

import polars as pl

from phish_assets.chain.facts import Kind
from phish_assets.chain.merge import key_digest, needs_merge, versions
from phish_assets.chain.token_facts import KINDS, MERGED
from phish_assets.errors import PhishError
from phish_assets.frames import among
from phish_assets.parts import PART_ROWS, collected, in_parts
from phish_assets.store.connections import Connection
from phish_assets.store.facts import look_up
from phish_assets.store.home import Home
from phish_assets.store.landing import Batch, landed, scan_batches
from phish_assets.store.locks import locked
from phish_assets.store.warehouse import IN_ANY_ORDER, query, versions_table, writing

# DuckDB keeps all that it has written until it reaches its limit. Memory that is used again is quicker too.
_MEMORY_MB = min(2000, 250 * (os.cpu_count() or 1) + 100)


def load(home: Home, crawl_date: date, skip: Collection[str] = ()) -> int:
    """Load what has landed by a date and unload what was withdrawn, in one transaction, except the parts in
    `skip`. Return how many files that took. The tables depend only on which batches are loaded.
    """
    if home.is_read_only:
        return 0
    with locked(home, "load"):
        loaded = {row for row in query(home, "FROM loaded_facts").iter_rows() if row[1] not in skip}
        present = {(batch.id, part): batch for batch in landed(home) for part in batch.parts if part not in skip}
        added = {key: batch for key, batch in present.items() if key not in loaded and batch.crawl_date <= crawl_date}
        removed = {key: _withdrawn(home, *key) for key in loaded - present.keys()}
        if not added and not removed:
            return 0
        kept = {key: batch for key, batch in present.items() if key in loaded}
        merges = [
            _merge(home, name, *(_holding(name, each) for each in (kept, added, removed)))
            for name in sorted({part for _, part in added | removed if part in MERGED})
        ]
        with writing(home) as connection:
            connection.execute(f"{IN_ANY_ORDER}; SET memory_limit = '{_MEMORY_MB}MB'")
            for write in merges:
                write(connection)
            for batch_id, part in removed:
                connection.execute("DELETE FROM loaded_facts WHERE batch = ? AND part = ?", [batch_id, part])
                if part not in MERGED:
                    connection.execute(f'DELETE FROM "{part}_facts" WHERE batch = ?', [batch_id])
            for (_, part), batch in added.items():
                load_file(connection, batch, part)
        return len(added) + len(removed)


def load_file(connection: Connection, batch: Batch, part: str) -> None:
    """Note that a file is loaded and, unless it is of a merged kind, append its rows. A second call does nothing."""
    note = "INSERT INTO loaded_facts SELECT $1, $2 WHERE NOT EXISTS (FROM loaded_facts WHERE batch = $1 AND part = $2)"
    if connection.execute(note, [batch.id, part]).fetchall() == [(1,)] and part not in MERGED:
        rows = pl.read_parquet(batch.path(part), glob=False)
        source = pl.coalesce(pl.col("^source$"), pl.lit(batch.source))
        rows = rows.with_columns(source=source, crawl_date=batch.crawl_date, batch=pl.lit(batch.id))
        connection.register("facts", rows.to_arrow())
        connection.execute(f'INSERT INTO "{part}_facts" BY NAME FROM facts')


def _holding(part: str, files: dict[tuple[str, str], Batch]) -> pl.LazyFrame:
    return scan_batches([batch for (_, name), batch in files.items() if name == part], part)


def _merge(
    home: Home, name: str, kept: pl.LazyFrame, added: pl.LazyFrame, removed: pl.LazyFrame
) -> Callable[[Connection], None]:
    """Merge again the groups that a change touches, without the store's lock. Return what writes the result."""
    kind, table, changed = KINDS[name], versions_table(name), pl.concat([added, removed])
    if _is_known_by_hash(kind, kept, added) and not _count(removed):
        added, changed = _without_known(home, name, added)
    linked = _linked(kind, changed, kept)
    outdated = pl.concat([linked, removed]).select(kind.group).unique().collect()
    copies = pl.concat([linked, added])
    repeated, copies = needs_merge(kind, copies).arg_true(), copies.with_row_index()
    is_repeated, key, leader = pl.col("index").is_in(repeated.implode()), key_digest(kind), pl.col(kind.group[0]).hash()
    # Copies with one key may disagree about their group, and must still share a part.
    part_key = pl.when(key.is_null()).then(leader).otherwise(leader.min().over(key))
    to_merge = collected(copies.filter(is_repeated).collect_batches() if len(repeated) else [])
    merged = collected(versions(kind, part) for part in in_parts(to_merge, part_key))
    single = copies.remove(is_repeated).drop("index").with_columns(valid_from="crawl_date")

    def write(connection: Connection) -> None:
        if outdated.height:
            connection.register("outdated", outdated.to_arrow())
            same = " AND ".join(f"held.{column} IS NOT DISTINCT FROM outdated.{column}" for column in kind.group)
            connection.execute(f"DELETE FROM {table} AS held WHERE EXISTS (FROM outdated WHERE {same})")
        tagged = [name.removesuffix("_tag") for name in connection.table(table).columns if name.endswith("_tag")]
        rows = pl.concat([single, merged.lazy()], how="diagonal").with_columns(map(_tag, tagged))
        # One statement, since the part-filled row groups that several leave are all written again.
        connection.register("new_rows", rows.collect_batches())
        connection.execute(f"INSERT INTO {table} BY NAME FROM new_rows")

    return write


def _count(rows: pl.LazyFrame) -> int:
    return int(rows.select(pl.len()).collect().item())


def _is_known_by_hash(kind: Kind, kept: pl.LazyFrame, added: pl.LazyFrame) -> bool:
    """Return whether these are a few more rows, which only their hashes can tie to the kept ones."""
    if not (kind.group == ["hash"] or _key_columns(kind) == ["hash"]) or not _count(kept) or _count(added) > PART_ROWS:
        return False
    return not _count(pl.concat([kept, added]).filter(pl.col("hash").is_null()))


def _key_columns(kind: Kind) -> list[str]:
    return [name for part in kind.key for name in part.meta.root_names()]


def _without_known(home: Home, name: str, added: pl.LazyFrame) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """Return the added rows that say something new, and those of them whose transaction the store holds already.

    Usually there are none of the latter, and the kept files need not be read.
    """
    kind, rows = KINDS[name], added.collect()
    sql = f"SELECT {', '.join(kind.schema)}, valid_from FROM {versions_table(name)} WHERE valid_until IS NULL"
    schema = pl.Schema({**kind.schema, "valid_from": pl.Date()})
    held = look_up(home, f"{sql} AND hash IN (FROM wanted)", schema, name, ["hash"], rows["hash"].unique())
    known = rows.filter(among("hash", held["hash"]))
    if _key_columns(kind) == ["hash"]:  # a further copy of the stored row changes it only if it is of an earlier date
        paired = known.join(held, on=list(kind.schema), how="left", nulls_equal=True)
        repeats = paired.filter((pl.col("valid_from") <= pl.col("crawl_date")).fill_null(False).all().over("hash"))
        rows, known = (each.remove(among("hash", repeats["hash"])) for each in (rows, known))
    return rows.lazy(), known.lazy()


def _tag(name: str) -> pl.Expr:
    """Return what the store's macro `tag` makes of a column, in a quarter of its time."""
    digits = pl.col(name).str.slice(19, 7)
    return digits.str.to_integer(base=16, dtype=pl.Int32, strict=False).fill_null(0).alias(f"{name}_tag")


def _linked(kind: Kind, changed: pl.LazyFrame, kept: pl.LazyFrame) -> pl.LazyFrame:
    """Return the kept rows that a chain of shared groups and keys leads to from a changed row."""
    group = pl.struct(kind.group).hash().alias("group")
    if not _count(kept) or not _count(changed):
        return kept.clear()
    unlinked, reached = (rows.select(group, key_digest(kind)).collect() for rows in (kept, changed))
    groups = []
    while reached.height:
        touches = pl.any_horizontal(pl.col(link.name).is_in(link.implode()).fill_null(False) for link in reached)
        reached, unlinked = unlinked.filter(touches), unlinked.remove(touches)
        groups.append(reached["group"])
    rows = kept.filter(group.is_in(pl.concat(groups).implode()))
    return collected(rows.collect_batches(), kept.collect_schema()).lazy()


def _withdrawn(home: Home, batch_id: str, part: str) -> Batch:
    batch = Batch(home.withdrawn / batch_id)
    if not batch.path(part).exists():
        missing = Batch(home.landing / batch_id).path(part)
        raise PhishError(f"{missing} was loaded but is gone. Restore it: the store is rebuilt from these files.")
    return batch
