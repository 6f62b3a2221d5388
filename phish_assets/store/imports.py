"""Imports as the store knows them: landed, counted, listed and found again."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import polars as pl

from phish_assets.chain.facts import ANALYST
from phish_assets.chain.merge import key_digest, merge_rows
from phish_assets.chain.token_facts import KINDS, MERGED, Facts
from phish_assets.errors import PhishError
from phish_assets.files import publish_folder
from phish_assets.parts import in_parts
from phish_assets.store.conflicts import refuse_conflicts, require_chain
from phish_assets.store.home import Home
from phish_assets.store.landing import SIMULATED, Batch, land, landed, withdraw
from phish_assets.store.load import load
from phish_assets.store.locks import locked
from phish_assets.store.warehouse import query

# What an import counts, and the kind of fact behind each count.
COUNTED = {name: name for name in MERGED} | {
    "histories": "coverage",
    "labels": "labels",
    "names": "names",
}
_LISTED = ("files", "transactions", "token_transfers", "internal_transfers", "histories", "labels", "names", "refused")
_LISTING = pl.Schema(
    {"id": pl.String(), "crawl_date": pl.Date(), "source": pl.String()}
    | dict.fromkeys(_LISTED, pl.Int64())
    | {"paths": pl.String()}
)
KEPT_SCAN = "scan"
_RESERVED = (
    ANALYST,
    SIMULATED,
    KEPT_SCAN,
    "screening",
    "explorer",
    "sampled",
    "discovery",
)  # ours, and the live crawl's


def checked_source(name: str) -> str:
    if not name.strip():
        raise PhishError("The source needs a name. Pass --source NAME.")
    if name.strip().lower() in _RESERVED or name.strip().lower().startswith("list:"):
        raise PhishError(f"The source name {name} is reserved. Pass --source with another name.")
    return name.strip()


def land_import(
    home: Home, source: str, crawl_date: date, facts: Mapping[str, pl.DataFrame], about: Mapping[str, Any]
) -> Batch:
    """Land facts as an import. `about` has its `paths`, and how many `files` were read and rows `refused`.

    A list's own `source` is put below the import's, as in `lists/forta`. Nothing lands if two copies of a
    transaction disagree.
    """
    refuse_conflicts(home, source, facts)
    counts = {what: _distinct(kind, facts[kind]) for what, kind in COUNTED.items() if kind in facts}
    unowned = any(rows["account"].has_nulls() for rows in facts.values() if "account" in rows.columns)
    listed = {
        kind: rows.with_columns(source=f"{source}/" + pl.col("source"))
        for kind, rows in facts.items()
        if "source" in rows.columns
    }
    return land(
        home,
        source,
        crawl_date,
        {**facts, **listed, **require_chain(home)},
        {"import": {**about, **counts}, "unowned": unowned},
    )


def keep_exports(home: Home, day: date, facts: Mapping[str, pl.DataFrame], about: Mapping[str, Any]) -> None:
    """Import scanned exports. As mended files, they replace the kept scans that hold nothing more."""
    with locked(home, "import"):
        spans = _spans(Facts(facts))
        outdated = [batch for batch in landed(home) if batch.source == KEPT_SCAN and _lies_within(batch, spans)]
        for batch in outdated:
            withdraw(home, batch)
        try:
            land_import(home, KEPT_SCAN, day, facts, about)
        except BaseException:
            for batch in outdated:
                publish_folder(home.withdrawn / batch.id, batch.folder)
            raise
        finally:
            load(home, day)


def _spans(facts: Facts) -> pl.DataFrame:
    of_transactions = facts["coverage"].drop_nulls("until").with_columns(kind=pl.lit("transactions"))
    return pl.concat(
        rows.select("kind", "address", "since", "until") for rows in (of_transactions, facts["fact_coverage"])
    )


def _lies_within(batch: Batch, spans: pl.DataFrame) -> bool:
    stated = {part: pl.read_parquet(batch.path(part), glob=False) for part in batch.parts if part.endswith("coverage")}
    both = _spans(Facts(stated)).join(spans.with_columns(held=True), on=["kind", "address"], how="left")
    inside = (pl.col("since") >= pl.col("since_right")) & (pl.col("until") <= pl.col("until_right"))
    return bool(both.select((pl.col("held") & (inside | pl.col("until").is_null())).fill_null(False).all()).item())


def _distinct(name: str, copies: pl.DataFrame) -> int:
    """Return how many facts the copies are, or of how many addresses they speak."""
    kind = KINDS[name]
    if not kind.group:
        return copies["address"].n_unique()
    keys = copies.lazy().select(key_digest(kind)).collect().to_series()
    if not keys.has_nulls():
        return keys.n_unique()
    return sum(merge_rows(name, part).height for part in in_parts(copies, pl.col(kind.group[0])))


def held_counts(home: Home, crawl_date: date, labels: pl.DataFrame) -> dict[str, int]:
    """Return what the store holds on a date. Of labels, it counts the given ones that some source already states."""
    macros = COUNTED | {"names": "known_accounts"}
    counts = (f"(SELECT count(*) FROM {kind}_on($day)) AS {what}" for what, kind in macros.items() if what != "labels")
    stated = query(home, "SELECT address, label FROM source_labels_on($day)", day=crawl_date)
    known = labels.join(stated, on=["address", "label"], how="semi").height
    return query(home, f"SELECT {', '.join(counts)}", day=crawl_date).row(0, named=True) | {"labels": known}


def past_imports(home: Home) -> pl.DataFrame:
    rows = [
        dict.fromkeys(_LISTED, 0)
        | about
        | {"id": batch.id, "crawl_date": batch.crawl_date, "source": batch.source, "paths": ", ".join(about["paths"])}
        for batch in landed(home)
        if (about := batch.manifest.get("import"))
    ]
    return pl.DataFrame(rows, _LISTING)


def find_import(home: Home, id: str) -> Batch:
    """Return an import by its whole id, or by the part after the date."""
    found = [batch for batch in landed(home) if id in (batch.id, batch.folder.name) and "import" in batch.manifest]
    if not found:
        raise PhishError(f"There is no import {id}. `phish imports` lists them.")
    if len(found) > 1:
        raise PhishError(f"{id} was imported on several dates. Name one: {', '.join(batch.id for batch in found)}.")
    return found[0]
