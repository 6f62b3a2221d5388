"""The landing area: validated facts as Parquet, one folder per batch, only ever added to."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import KINDS
from phish_assets.errors import PhishError
from phish_assets.files import publish_folder, scratch_folder
from phish_assets.store.home import Home

SIMULATED = "simulated"  # the source name of the simulated chain


@dataclass(frozen=True, order=True)
class Batch:
    """What one import or crawl landed: a Parquet file per part, and `batch.json`."""

    folder: Path

    @cached_property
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
        return sorted(path.stem for path in self.folder.iterdir() if path.suffix == ".parquet")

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

    `facts` maps a part to its rows. A kind with a merge rule is merged into the store; any other part is appended to
    the table `<part>_facts`. Where such a part has a column `source`, that overrides the batch's. `details` go into
    the manifest.
    """
    home.check_writable()
    if home.is_simulated and source != SIMULATED and "transactions" in facts:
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
    """Return the batches known by a crawl date, oldest date first."""
    batches = (Batch(path.parent) for path in sorted(home.landing.glob("[0-9]*/*/batch.json"), key=str))
    return [batch for batch in batches if batch.crawl_date <= until]


def scan_batches(batches: Iterable[Batch], kind: str) -> pl.LazyFrame:
    """Return the batches' rows of a declared kind, each with its `crawl_date`."""
    scans = (pl.scan_parquet(each.path(kind), glob=False).with_columns(crawl_date=each.crawl_date) for each in batches)
    return pl.concat([pl.LazyFrame(schema={**KINDS[kind].schema, "crawl_date": pl.Date}), *scans], how="diagonal")


def withdraw(home: Home, batch: Batch) -> None:
    """Set a batch aside, under `withdrawn/`. The next load takes its facts out of the tables."""
    if not publish_folder(batch.folder, home.withdrawn / batch.id):
        with scratch_folder(home.withdrawn) as scratch:
            batch.folder.rename(scratch / "duplicate")


def _write(part: str, rows: pl.LazyFrame, path: Path) -> bool:
    """Return whether there were rows; if not, no file is left. Every later run loads it, so a bad row must not land."""
    if not rows.collect_schema():
        return False
    rules = {}
    if kind := KINDS.get(part):
        own_source = {"source": pl.String()} if not kind.group and "source" in rows.collect_schema() else {}
        rows = conform(rows, pl.Schema({**kind.schema, **own_source}))
        rules = {f"lack their {name}": pl.col(name).is_null() for name in kind.required} | dict(kind.faults)
    written = rows.sink_parquet(path, compression_level=1, row_group_size=125_000, lazy=True)
    faulty = rows.select(pl.len(), **{fault: rule.sum() for fault, rule in rules.items()})
    counts = pl.collect_all([written, faulty], engine="streaming")[1].row(0, named=True)
    for fault in rules:
        if counts[fault]:
            raise PhishError(f"{counts[fault]:,} rows of {part} {fault}. Nothing was stored.")
    if not counts["len"]:
        path.unlink()
    return bool(counts["len"])
