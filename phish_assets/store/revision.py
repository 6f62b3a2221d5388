"""What has to change in the table of transactions when batches are added or withdrawn.

Copies can only be of one transaction if they share a hash, or a slot: their sender and time. So only the slots
that are linked to a changed row are merged again, and a night costs little more than a scan of the earlier ones.
"""

from dataclasses import dataclass

import polars as pl

from phish_assets.sources.facts import TRANSACTIONS
from phish_assets.spill import Spill
from phish_assets.store.landing import Batch
from phish_assets.store.merge import merge_copies
from phish_assets.store.warehouse import Connection

_SLOT = ["from_address", "block_time"]
_slot_key = pl.struct(_SLOT).hash().alias("slot")


@dataclass(frozen=True)
class Revision:
    """`outdated` has the slots whose versions go, and `copies` all that is now known of the slots that changed."""

    outdated: Spill
    copies: Spill

    @classmethod
    def of(cls, kept: list[Batch], added: list[Batch], removed: list[Batch]) -> "Revision":
        revision = cls(Spill(pl.col("from_address")), Spill(pl.col("from_address")))
        if kept and (added or removed) and (slots := _linked_slots(_scan(added + removed), _scan(kept))).height:
            for rows in _scan(kept).filter(_slot_key.is_in(slots["slot"].implode())).collect_batches():
                revision.copies.add(rows)
                revision.outdated.add(rows.select(_SLOT))
        for rows in _scan(added).collect_batches():
            revision.copies.add(rows)
        for rows in _scan(removed).select(_SLOT).collect_batches():
            revision.outdated.add(rows)
        return revision

    def apply(self, connection: Connection) -> None:
        for slots in self.outdated.parts():
            connection.register("outdated", slots.unique().to_arrow())
            connection.execute("DELETE FROM transaction_versions WHERE (from_address, block_time) IN (FROM outdated)")
        for copies in self.copies.parts():
            connection.register("versions", merge_copies(copies).to_arrow())
            connection.execute("INSERT INTO transaction_versions BY NAME FROM versions")


def _scan(batches: list[Batch]) -> pl.LazyFrame:
    scans = [
        pl.scan_parquet(batch.path("transactions"), glob=False).with_columns(crawl_date=batch.crawl_date)
        for batch in batches
    ]
    return pl.concat(scans) if scans else pl.LazyFrame(schema={**TRANSACTIONS, "crawl_date": pl.Date})


def _linked_slots(changed: pl.LazyFrame, kept: pl.LazyFrame) -> pl.DataFrame:
    """The slots of kept rows that a chain of shared slots and hashes leads to from a changed row."""
    keys = [_slot_key, pl.when(pl.col("hash").is_not_null()).then(pl.col("hash").hash()).alias("hash")]
    senders = changed.select(sender=pl.col("from_address").hash()).unique()
    candidates = kept.select(*keys, sender=pl.col("from_address").hash()).join(senders, on="sender", how="semi")
    unlinked, reached, linked = candidates.drop("sender").collect(), changed.select(keys).collect(), []
    while reached.height:
        touches = pl.any_horizontal(pl.col(key.name).is_in(key.implode()).fill_null(False) for key in reached)
        reached, unlinked = unlinked.filter(touches), unlinked.remove(touches)
        linked.append(reached.select("slot"))
    return pl.concat(linked).unique()
