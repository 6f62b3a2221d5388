"""Brings the warehouse's tables in line with the landing area."""

from collections.abc import Collection
from datetime import date

import polars as pl

from phish_assets.errors import PhishError
from phish_assets.store.home import Home
from phish_assets.store.landing import Batch, landed
from phish_assets.store.locks import locked
from phish_assets.store.revision import Revision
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
        revision = Revision.of(*map(_holding_transactions, (kept, added, removed)))
        with writing(home) as connection:
            revision.apply(connection)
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


def _append(connection: Connection, batch: Batch, part: str) -> None:
    connection.register("facts", pl.read_parquet(batch.path(part), glob=False).to_arrow())
    connection.execute(
        f'INSERT INTO "{part}_facts" BY NAME SELECT *, ? AS source, ? AS crawl_date, ? AS batch FROM facts',
        [batch.source, batch.crawl_date, batch.id],
    )
