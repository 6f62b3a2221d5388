"""What has to change in the table of transactions when batches are added or withdrawn.

Only the slots that are linked to a changed row are merged again, so a night costs little more than a scan of the
earlier ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from phish_assets import spill
from phish_assets.chain.facts import TRANSACTIONS
from phish_assets.spill import Spill
from phish_assets.store.landing import Batch
from phish_assets.store.merge import SLOT, contested, merge_copies, merge_keys, only_versions
from phish_assets.store.warehouse import Connection

_COPIES = pl.Schema({**TRANSACTIONS, "crawl_date": pl.Date()})


@dataclass(frozen=True)
class Revision:
    """`outdated` has the slots whose versions go, and `copies` all that is now known of the slots that changed."""

    outdated: pl.LazyFrame
    copies: pl.LazyFrame
    is_contested: pl.Series

    @classmethod
    def of(cls, kept: list[Batch], added: list[Batch], removed: list[Batch]) -> "Revision":
        linked = Spill(pl.col("from_address"), _COPIES)
        if kept and (added or removed) and len(slots := _linked_slots(_scan(added + removed), _scan(kept))):
            _, slot = merge_keys()
            for rows in _scan(kept).filter(slot.is_in(slots.implode())).collect_batches():
                linked.add(rows)
        copies = pl.concat([linked.scan(), _scan(added)])
        return cls(pl.concat([linked.scan(), _scan(removed)]).select(SLOT), copies, contested(copies))

    def apply(self, connection: Connection) -> None:
        for slots in self.outdated.collect_batches(chunk_size=spill.PART_ROWS):
            connection.register("outdated", slots.unique().to_arrow())
            connection.execute("DELETE FROM transaction_versions WHERE (from_address, block_time) IN (FROM outdated)")
        for versions in self._versions():
            connection.register("versions", versions.to_arrow())
            connection.execute("INSERT INTO transaction_versions BY NAME FROM versions")

    def _versions(self) -> Iterator[pl.DataFrame]:
        to_merge, done = Spill(pl.col("from_address")), 0
        for rows in self.copies.collect_batches(chunk_size=spill.PART_ROWS // 2):
            is_contested = self.is_contested.slice(done, rows.height)
            done += rows.height
            to_merge.add(rows.filter(is_contested))
            yield only_versions(rows.filter(~is_contested))
        yield from map(merge_copies, to_merge.parts())


def _scan(batches: list[Batch]) -> pl.LazyFrame:
    scans = [
        pl.scan_parquet(batch.path("transactions"), glob=False).with_columns(crawl_date=batch.crawl_date)
        for batch in batches
    ]
    return pl.concat(scans) if scans else _COPIES.to_frame().lazy()


def _linked_slots(changed: pl.LazyFrame, kept: pl.LazyFrame) -> pl.Series:
    """The slots of kept rows that a chain of shared slots and hashes leads to from a changed row."""
    keys = merge_keys()
    senders = changed.select(sender=pl.col("from_address").hash()).unique()
    candidates = kept.select(*keys, sender=pl.col("from_address").hash()).join(senders, on="sender", how="semi")
    unlinked, reached, linked = candidates.drop("sender").collect(), changed.select(keys).collect(), []
    while reached.height:
        touches = pl.any_horizontal(pl.col(key.name).is_in(key.implode()).fill_null(False) for key in reached)
        reached, unlinked = unlinked.filter(touches), unlinked.remove(touches)
        linked.append(reached["slot"])
    return pl.concat(linked).unique()
