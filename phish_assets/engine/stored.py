"""Observes the store. The evidence is kept, so that only the histories which new facts touch are read again."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import date
from functools import lru_cache
from pathlib import Path

import polars as pl
from polars import col

from phish_assets.chain.merge import merge_facts
from phish_assets.chain.token_facts import KINDS, MERGED, Facts
from phish_assets.code_version import code_version
from phish_assets.detectors.detector import Unit
from phish_assets.detectors.registry import detectors, version_of
from phish_assets.engine import units
from phish_assets.engine.observing import OBSERVED, observe
from phish_assets.engine.predicting import snapshot_predictions
from phish_assets.engine.screening import screened
from phish_assets.files import atomic_file
from phish_assets.frames import among
from phish_assets.models.package import Model
from phish_assets.parts import collected
from phish_assets.store.derived_files import UNREADABLE, fingerprint, read_table, write_table
from phish_assets.store.facts import parties_of, read_facts
from phish_assets.store.home import Home
from phish_assets.store.landing import Batch, scan_batches
from phish_assets.store.locks import locked
from phish_assets.store.snapshots import Map, take_snapshot
from phish_assets.store.warehouse import query

_COVERAGE = ["coverage", "fact_coverage"]
_FILES = "FROM loaded_facts WHERE left(batch, 10)::DATE <= $day AND part IN $parts ORDER BY ALL"
_HELD = "SELECT address FROM coverage_on($day) UNION SELECT address FROM fact_coverage_on($day) ORDER BY ALL"


@dataclass(frozen=True)
class Observations:
    """What the detectors and the model made of the landed `files`."""

    evidence: pl.DataFrame  # in the held accounts' histories
    outside: pl.DataFrame  # in imported blocks, where no held account takes part
    predictions: pl.DataFrame
    tokens: pl.DataFrame
    files: pl.DataFrame  # written last, as it marks the folder as whole


def observe_store(home: Home, day: date, model: Model, map: Map = map) -> Observations:
    """Return the observations of all that the store knew by a date."""
    versions = [version_of(detector) for detector in detectors().values()]
    prefix = (
        f"evidence-{fingerprint(versions, code_version(observe_store), model.version, model.threshold, home.chain.id)}"
    )
    files = _loaded_files(home, day)
    folder = home.datasets / f"{prefix}-{fingerprint(files)}"
    with suppress(*UNREADABLE):
        return _read(folder)
    with locked(home, "evidence"):
        with suppress(*UNREADABLE):  # another process may have made it meanwhile
            return _read(folder)
        found = _observed(home, day, model, map, files, _nearest(home, prefix, files))
        if files.equals(_loaded_files(home, day)):
            for part in fields(found):
                write_table(getattr(found, part.name), folder / f"{part.name}.parquet")
            _point(home, day, folder)
            return found
    return observe_store(home, day, model, map)  # facts were loaded while it read


def _loaded_files(home: Home, day: date) -> pl.DataFrame:
    return query(home, _FILES, day=day, parts=[*MERGED, *_COVERAGE])


def _observed(
    home: Home, day: date, model: Model, map: Map, files: pl.DataFrame, before: Observations | None
) -> Observations:
    predictions = snapshot_predictions(take_snapshot(home, day), model, map)
    held, tokens = query(home, _HELD, day=day)["address"], read_facts(home, day, kinds=["tokens"])["tokens"]
    touched = held.filter(held.is_in(_touched(home, day, files, tokens, before).implode())) if before else held
    kept = before.evidence if before else OBSERVED.to_frame()
    # What rests on one transaction is replaced with that transaction, or with its parties if it has no hash.
    unhashed = col("hash").is_null() & (among("address", touched) | among("victim", touched))
    kept, found = kept.remove(among("account", touched) | (col("account").is_null() & unhashed)), []
    rows = predictions.filter(among("address", touched))["transactions"].sum()
    for accounts in units.buckets(touched, int(rows)):
        facts = read_facts(home, day, accounts.to_list())
        found.append(observe(Unit(facts, home.chain, model, predictions.filter(among("address", accounts)))))
        if kept.height:
            kept = kept.remove(col("account").is_null(), among("hash", units.hashes_in(facts)))
    outside = screened(units.outside_histories(_dumped(home, files, tokens), held), home.chain)
    return Observations(pl.concat([kept, *found]).unique(), outside, predictions, tokens, files)


def _touched(home: Home, day: date, files: pl.DataFrame, tokens: pl.DataFrame, before: Observations) -> pl.Series:
    """Return the addresses whose history may differ from what it was before."""
    named, hashes = [pl.Series(dtype=pl.String)], [pl.Series(dtype=pl.String)]
    for (kind,), new in files.join(before.files, on=files.columns, how="anti").group_by("part"):
        rows = scan_batches([Batch(home.landing / batch) for batch in new["batch"]], kind)
        named += [rows.select(col(party).unique()).collect().to_series() for party in KINDS[kind].parties]
        if "hash" in KINDS[kind].schema:
            hashes.append(rows.select(col("hash").unique()).collect().to_series())
    renamed = tokens.join(before.tokens, on=tokens.columns, how="anti", nulls_equal=True)["token"]
    return pl.concat([*named, parties_of(home, day, pl.concat(hashes).drop_nulls().unique(), renamed)]).unique()


def _dumped(home: Home, files: pl.DataFrame, tokens: pl.DataFrame) -> Facts:
    """Return the facts of the batches that are nobody's history, such as imported dumps of blocks."""
    dumps = files.remove(col("part").is_in(_COVERAGE).any().over("batch") | (col("part") == "tokens"))
    copies = {
        kind: collected(scan_batches([Batch(home.landing / id) for id in rows["batch"]], kind).collect_batches())
        for (kind,), rows in dumps.group_by("part")
    }
    return Facts(merge_facts(copies), tokens=tokens)


def _nearest(home: Home, prefix: str, files: pl.DataFrame) -> Observations | None:
    """Return the kept observations that lack the fewest of these files, and rest on no other."""
    candidates = []
    for folder in home.datasets.glob(f"{prefix}-*/"):
        with suppress(*UNREADABLE):
            seen = read_table(folder / "files.parquet")
            if seen.join(files, on=files.columns, how="anti").is_empty():
                candidates.append((seen.height, folder))
    for _, folder in sorted(candidates, reverse=True):
        with suppress(*UNREADABLE):
            return _read(folder)
    return None


def _point(home: Home, day: date, folder: Path) -> None:
    """Name the date's folder, which spares it from pruning. The one that it replaces goes at once."""
    pointer = home.datasets / f"{day}.evidence"
    replaced = pointer.read_text() if pointer.exists() else None
    with atomic_file(pointer) as path:
        path.write_text(folder.name)
    if replaced and replaced not in {other.read_text() for other in home.datasets.glob("*.evidence")}:
        shutil.rmtree(home.datasets / replaced, ignore_errors=True)


def _read(folder: Path) -> Observations:
    return _remembered(folder, (folder / "files.parquet").stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _remembered(folder: Path, written_at: int) -> Observations:
    return Observations(*(read_table(folder / f"{part.name}.parquet") for part in fields(Observations)))
