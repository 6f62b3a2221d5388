"""Keeps what is derived from all loaded facts, so that new facts cost only what they touch."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

import polars as pl
from polars import col

from phish_assets.chain.merge import merge_facts
from phish_assets.chain.token_facts import KINDS, MERGED, Facts
from phish_assets.files import atomic_file
from phish_assets.parts import collected
from phish_assets.store.derived_files import UNREADABLE, fingerprint, read_table, write_table
from phish_assets.store.facts import parties_of
from phish_assets.store.home import Home
from phish_assets.store.landing import Batch, scan_batches
from phish_assets.store.locks import locked
from phish_assets.store.warehouse import query, revision

Parts = TypeVar("Parts")  # a dataclass of frames

_COVERAGE = ["coverage", "fact_coverage"]
_FILES = "FROM loaded_facts WHERE left(batch, 10)::DATE <= $day AND part IN $parts ORDER BY ALL"
_HELD = "SELECT address FROM coverage_on($day) UNION SELECT address FROM fact_coverage_on($day) ORDER BY ALL"


def kept(
    home: Home,
    day: date,
    name: str,
    version: str,
    parts: type[Parts],
    update: Callable[[pl.DataFrame, pl.DataFrame, Parts | None], Parts],
) -> Parts:
    """Return what `update(files, new_files, before)` makes of the landed files that were loaded by a date.

    `before` is the kept result that lacks the fewest of them, if there is one of this version.
    """
    prefix, files = f"{name}-{version}", loaded_files(home, day)
    folder = home.datasets / f"{prefix}-{fingerprint(files)}"
    with suppress(*UNREADABLE):
        return _read(folder, parts)
    with locked(home, name):
        with suppress(*UNREADABLE):  # another process may have made it meanwhile
            return _read(folder, parts)
        found = update(files, *_nearest(home, prefix, files, parts))
        if files.equals(loaded_files(home, day)):
            for part in fields(cast(Any, parts)):
                write_table(getattr(found, part.name), folder / f"{part.name}.parquet")
            write_table(files, folder / "files.parquet")  # last, as it marks the folder as whole
            _point(home.datasets / f"{day}.{name}", folder)
            return found
    return kept(home, day, name, version, parts, update)  # facts were loaded while it read


def latest(home: Home, name: str, parts: type[Parts]) -> Parts | None:
    """Return the kept result of the newest date, of whatever version, without opening the store."""
    for pointer in sorted(home.datasets.glob(f"*.{name}"), reverse=True):
        with suppress(*UNREADABLE):
            return _read(home.datasets / pointer.read_text(), parts)
    return None


def loaded_files(home: Home, day: date) -> pl.DataFrame:
    """Return the `batch` and the `part` of each landed file of facts that was loaded by a date."""
    return _loaded_files(home, day, revision(home))


@lru_cache(maxsize=4)
def _loaded_files(home: Home, day: date, at_revision: object) -> pl.DataFrame:
    return query(home, _FILES, day=day, parts=[*MERGED, *_COVERAGE])


def held_on(home: Home, day: date) -> pl.Series:
    """Return the accounts of whose own history the store held anything by a date."""
    return query(home, _HELD, day=day)["address"]


def touched_by(home: Home, day: date, new_files: pl.DataFrame, tokens: pl.Series | None = None) -> pl.Series:
    """Return the addresses whose history these files may change, and those who deal in the `tokens`."""
    nobody = pl.Series(dtype=pl.String)
    named, hashes = [nobody], [nobody]
    for (kind,), new in new_files.group_by("part"):
        rows = scan_batches([Batch(home.landing / batch) for batch in new["batch"]], kind)
        named += [rows.select(col(party).unique()).collect().to_series() for party in KINDS[kind].parties]
        if "hash" in KINDS[kind].schema:
            hashes.append(rows.select(col("hash").unique()).collect().to_series())
    others = parties_of(home, day, pl.concat(hashes).drop_nulls().unique(), nobody if tokens is None else tokens)
    return pl.concat([*named, others]).unique()


def dumps_among(home: Home, files: pl.DataFrame) -> pl.DataFrame:
    """Return the files of the batches that hold rows of nobody's history."""
    histories = files.filter(col("part").is_in(_COVERAGE))["batch"].unique()
    owned = [batch for batch in histories if not Batch(home.landing / batch).manifest.get("unowned")]
    return files.remove(col("batch").is_in(owned) | col("part").is_in(["tokens", *_COVERAGE]))


def dumped_facts(home: Home, files: pl.DataFrame) -> Facts:
    """Return the facts of the batches that are nobody's history, such as imported dumps of blocks."""
    copies = {
        kind: collected(scan_batches([Batch(home.landing / id) for id in rows["batch"]], kind).collect_batches())
        for (kind,), rows in dumps_among(home, files).group_by("part")
    }
    return merge_facts(copies)


def _nearest(home: Home, prefix: str, files: pl.DataFrame, parts: type[Parts]) -> tuple[pl.DataFrame, Parts | None]:
    """Return the files that the nearest kept result lacks, and that result. It rests on no other file."""
    candidates = {}
    for folder in home.datasets.glob(f"{prefix}-*/"):
        with suppress(*UNREADABLE):
            seen = read_table(folder / "files.parquet")
            if seen.join(files, on=files.columns, how="anti").is_empty():
                candidates[folder] = files.join(seen, on=files.columns, how="anti")
    for folder in sorted(candidates, key=lambda folder: candidates[folder].height):
        with suppress(*UNREADABLE):
            return candidates[folder], _read(folder, parts)
    return files, None


def _point(pointer: Path, folder: Path) -> None:
    """Name the date's folder, which spares it from pruning. The one that it replaces goes at once."""
    replaced = pointer.read_text() if pointer.exists() else None
    with atomic_file(pointer) as path:
        path.write_text(folder.name)
    if replaced and replaced not in {other.read_text() for other in pointer.parent.glob(f"*{pointer.suffix}")}:
        shutil.rmtree(pointer.parent / replaced, ignore_errors=True)


def _read(folder: Path, parts: type[Parts]) -> Parts:
    return cast(Parts, _remembered(folder, cast(Any, parts), (folder / "files.parquet").stat().st_mtime_ns))


@lru_cache(maxsize=3)
def _remembered(folder: Path, parts: Any, written_at: int) -> Any:
    return parts(*(read_table(folder / f"{part.name}.parquet") for part in fields(parts)))
