"""Brings the warehouse's tables in line with the landing area."""

from collections.abc import Collection
from datetime import date

import polars as pl

from phish_assets.errors import PhishError
from phish_assets.spill import Spill
from phish_assets.store.home import Home
from phish_assets.store.landing import Batch, landed
from phish_assets.store.locks import locked
from phish_assets.store.merge import merge_copies
from phish_assets.store.warehouse import Connection, query, writing


def load(home: Home, crawl_date: date, skip: Collection[str] = ()) -> int:
    """Load what has landed by a date and unload what was withdrawn, in one transaction, except the parts in
    `skip`. Returns how many files that took. The tables depend only on which batches are loaded.
    """
    with locked(home, "load"):
        loaded = {row for row in query(home, "FROM loaded_facts").iter_rows() if row[1] not in skip}
        present = {(batch.id, part): batch for batch in landed(home) for part in batch.parts if part not in skip}
        added = {key: batch for key, batch in present.items() if key not in loaded and batch.crawl_date <= crawl_date}
        removed = {key: _withdrawn(home, *key) for key in loaded - present.keys()}
        if not added and not removed:
            return 0
        kept = {key: batch for key, batch in present.items() if key in loaded}
        changed = _holding_transactions(added | removed)
        to_merge = _copies_to_merge(changed, _holding_transactions(kept | added)) if changed else None
        with writing(home) as connection:
            if to_merge:
                _replace_senders(connection, *to_merge)
            for batch_id, part in removed:
                connection.execute("DELETE FROM loaded_facts WHERE batch = ? AND part = ?", [batch_id, part])
                if part != "transactions":
                    connection.execute(f'DELETE FROM "{part}_facts" WHERE batch = ?', [batch_id])
            for (batch_id, part), batch in added.items():
                connection.execute("INSERT INTO loaded_facts VALUES (?, ?)", [batch_id, part])
                if part != "transactions":
                    _append(connection, batch, part)
        return len(added) + len(removed)


def _withdrawn(home: Home, batch_id: str, part: str) -> Batch:
    batch = Batch(home.withdrawn / batch_id)
    if not batch.path(part).exists():
        missing = Batch(home.landing / batch_id).path(part)
        raise PhishError(f"{missing} was loaded but is gone. Restore it: the store is rebuilt from these files.")
    return batch


def _holding_transactions(files: dict[tuple[str, str], Batch]) -> list[Batch]:
    return [batch for (_, part), batch in files.items() if part == "transactions"]


def _scan(batches: list[Batch]) -> pl.LazyFrame:
    return pl.concat(
        pl.scan_parquet(batch.path("transactions"), glob=False).with_columns(crawl_date=batch.crawl_date)
        for batch in batches
    )


def _copies_to_merge(changed: list[Batch], current: list[Batch]) -> tuple[pl.DataFrame, Spill]:
    """The senders that changed, and all copies of their transactions. Copies always share their sender."""
    senders = _scan(changed).select("from_address").unique().collect()
    fresh = set(changed)
    copies = Spill(pl.col("from_address"))
    for is_fresh in (True, False):
        if batches := [batch for batch in current if (batch in fresh) == is_fresh]:
            rows = _scan(batches) if is_fresh else _scan(batches).join(senders.lazy(), on="from_address", how="semi")
            for chunk in rows.collect_batches():
                copies.add(chunk)
    return senders, copies


def _replace_senders(connection: Connection, senders: pl.DataFrame, copies: Spill) -> None:
    connection.register("senders", senders.to_arrow())
    connection.execute("DELETE FROM transaction_versions WHERE from_address IN (FROM senders)")
    for part in copies.parts():
        connection.register("versions", merge_copies(part).to_arrow())
        connection.execute("INSERT INTO transaction_versions BY NAME FROM versions")


def _append(connection: Connection, batch: Batch, part: str) -> None:
    connection.register("facts", pl.read_parquet(batch.path(part), glob=False).to_arrow())
    connection.execute(
        f'INSERT INTO "{part}_facts" BY NAME SELECT *, ? AS source, ? AS crawl_date, ? AS batch FROM facts',
        [batch.source, batch.crawl_date, batch.id],
    )
