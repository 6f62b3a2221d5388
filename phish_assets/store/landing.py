"""The landing area: validated facts as Parquet, one folder per batch, only ever added to."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from phish_assets.chain.facts import SCHEMAS, conform
from phish_assets.errors import PhishError
from phish_assets.files import publish_folder, scratch_folder
from phish_assets.store.home import Home

SIMULATED = "simulated"  # the source name of the simulated chain

# A landed batch is loaded by every later run, so one that the tables would reject must never land.
_RULES = {
    "transactions": {
        "lack a time, a sender or an amount": pl.any_horizontal(
            pl.col("block_time", "from_address", "value_wei", "value_exact").is_null()
        ),
        "have neither a hash nor an occurrence number": pl.col("hash").is_null() & pl.col("occurrence").is_null(),
    },
    "coverage": {"lack an address or its completeness": pl.any_horizontal(pl.col("address", "complete").is_null())},
    "names": {"lack an address": pl.col("address").is_null()},
    "labels": {
        "lack an address": pl.col("address").is_null(),
        "are neither phishing nor normal": ~pl.col("label").is_in(["phishing", "normal"]),
    },
}


@dataclass(frozen=True, order=True)
class Batch:
    """What one import or crawl landed: a Parquet file per part, and `batch.json`."""

    folder: Path

    @property
    def id(self) -> str:
        return f"{self.folder.parent.name}/{self.folder.name}"

    @property
    def crawl_date(self) -> date:
        return date.fromisoformat(self.folder.parent.name)

    @property
    def manifest(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "batch.json").read_text(encoding="utf-8")))

    @property
    def source(self) -> str:
        return str(self.manifest["source"])

    @property
    def parts(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.parquet"))

    def path(self, part: str) -> Path:
        return self.folder / f"{part}.parquet"


def land(
    home: Home,
    source: str,
    crawl_date: date,
    facts: Mapping[str, pl.DataFrame | pl.LazyFrame],
    details: Mapping[str, Any] | None = None,
) -> Batch:
    """Land facts atomically. The same facts from the same source on the same date land once.

    `facts` maps a part to its rows. `transactions` are merged into the store; any other part is appended to
    the table `<part>_facts`. `details` go into the manifest.
    """
    if home.is_simulated and "transactions" in facts and source != SIMULATED:
        raise PhishError(f"{home.root} holds simulated data. Set PHISH_HOME to another folder for real data.")
    digest = hashlib.sha256(source.encode())
    with scratch_folder(home.landing) as scratch:
        draft = Batch(scratch / "batch")
        draft.folder.mkdir()
        for part, rows in sorted(facts.items()):
            if _write(part, rows.lazy(), draft.path(part)):
                with draft.path(part).open("rb") as file:
                    digest.update(part.encode() + hashlib.file_digest(file, "sha256").digest())
        manifest = json.dumps({**(details or {}), "source": source}, indent=1, default=str)
        (draft.folder / "batch.json").write_text(manifest, encoding="utf-8")
        batch = Batch(home.landing / crawl_date.isoformat() / digest.hexdigest()[:12])
        publish_folder(draft.folder, batch.folder)
    return batch


def landed(home: Home, until: date = date.max) -> list[Batch]:
    """The batches known by a crawl date, oldest date first."""
    batches = (Batch(path.parent) for path in home.landing.glob("[0-9]*/*/batch.json"))
    return sorted(batch for batch in batches if batch.crawl_date <= until)


def withdraw(home: Home, batch: Batch) -> None:
    """Set a batch aside, under `withdrawn/`. The next load takes its facts out of the tables."""
    if not publish_folder(batch.folder, home.withdrawn / batch.id):
        with scratch_folder(home.withdrawn) as scratch:
            batch.folder.rename(scratch / "duplicate")


def _write(part: str, rows: pl.LazyFrame, path: Path) -> bool:
    """Leaves no file, and returns False, if there are no rows."""
    if not rows.collect_schema():
        return False
    typed = conform(rows, SCHEMAS[part]) if part in SCHEMAS else rows
    typed.sink_parquet(path, compression_level=1, row_group_size=125_000)
    rules = {fault: condition.sum() for fault, condition in _RULES.get(part, {}).items()}
    counts = pl.scan_parquet(path, glob=False).select(pl.len(), **rules).collect().row(0, named=True)
    for fault in rules:
        if counts[fault]:
            raise PhishError(f"{counts[fault]:,} rows of {part} {fault}. Nothing was stored.")
    if not counts["len"]:
        path.unlink()
    return bool(counts["len"])
