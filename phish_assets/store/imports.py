"""Imports as the store knows them: landed, counted, listed and found again."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import polars as pl

from phish_assets.chain.facts import ANALYST, rounded_value
from phish_assets.errors import PhishError
from phish_assets.store.home import Home
from phish_assets.store.landing import SIMULATED, Batch, land, landed
from phish_assets.store.warehouse import query

_HELD = """
SELECT
    (SELECT count(*) FROM transactions_on($day)) AS transactions,
    (SELECT count(*) FROM coverage_on($day)) AS histories,
    (SELECT count(*) FROM known_accounts_on($day)) AS names
"""
_LISTING = pl.Schema(
    {"id": pl.String(), "crawl_date": pl.Date(), "source": pl.String()}
    | dict.fromkeys(["files", "transactions", "histories", "labels", "names", "refused"], pl.Int64())
    | {"paths": pl.String()}
)


_RESERVED = (ANALYST, SIMULATED, "explorer", "sampled", "discovery")  # ours, and the live crawl's


def checked_source(name: str) -> str:
    if not name.strip():
        raise PhishError("The source needs a name. Pass --source NAME.")
    if name.strip().lower() in _RESERVED or name.strip().lower().startswith("list:"):
        raise PhishError(f"The source name {name} is reserved. Pass --source with another name.")
    return name.strip()


def land_import(
    home: Home, source: str, crawl_date: date, facts: Mapping[str, pl.DataFrame], about: Mapping[str, Any]
) -> Batch:
    """Land facts as an import. `about` has its `paths`, and how many `files` were read and rows `refused`."""
    unhashed = pl.struct("block_time", "from_address", "to_address", rounded_value(), "occurrence").hash()
    identity = pl.when(pl.col("hash").is_null()).then(unhashed).otherwise(pl.col("hash").hash())
    counts = {
        "transactions": facts["transactions"].lazy().select(identity.n_unique()).collect().item(),
        "histories": facts["coverage"].height,
        "labels": facts["labels"].height,
        "names": facts["names"].height,
    }
    return land(home, source, crawl_date, facts, {"import": {**about, **counts}})


def held_counts(home: Home, crawl_date: date, labels: pl.DataFrame) -> dict[str, int]:
    """What the store holds on a date. Of labels, how many of the given ones some source already states."""
    stated = query(home, "SELECT address, label FROM source_labels_on($day)", day=crawl_date)
    known = labels.join(stated, on=["address", "label"], how="semi").height
    return query(home, _HELD, day=crawl_date).row(0, named=True) | {"labels": known}


def past_imports(home: Home) -> pl.DataFrame:
    rows = [
        about
        | {"id": batch.id, "crawl_date": batch.crawl_date, "source": batch.source, "paths": ", ".join(about["paths"])}
        for batch in landed(home)
        if (about := batch.manifest.get("import"))
    ]
    return pl.DataFrame(rows, _LISTING)


def find_import(home: Home, id: str) -> Batch:
    """By its whole id, or by the part after the date."""
    found = [batch for batch in landed(home) if id in (batch.id, batch.folder.name) and "import" in batch.manifest]
    if not found:
        raise PhishError(f"There is no import {id}. `phish imports` lists them.")
    if len(found) > 1:
        raise PhishError(f"{id} was imported on several dates. Name one: {', '.join(batch.id for batch in found)}.")
    return found[0]
