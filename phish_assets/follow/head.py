"""The screened blocks that have not landed yet, on disk: a folder for each run of blocks that was read together."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import polars as pl

from phish_assets.crawl.discovery import Leads, remove_folder
from phish_assets.engine.recall import head_file
from phish_assets.engine.screening import Piece
from phish_assets.files import atomic_file, publish_folder, scratch_folder
from phish_assets.store.home import Home
from phish_assets.store.locks import locked

_APPROVALS = "approvals"


@dataclass(frozen=True)
class Run:
    """Consecutive blocks. A run is saved, landed or dropped as a whole."""

    folder: Path
    first: int
    hashes: list[str]
    method: str
    transactions: int

    @property
    def blocks(self) -> range:
        return range(self.first, self.first + len(self.hashes))


def head_folder(home: Home) -> Path:
    return head_file(home).parent


def follower_lock(home: Home) -> Path:
    return head_folder(home) / "follower.lock"


def runs_folder(home: Home) -> Path:
    return head_folder(home) / "blocks"


def save_run(
    home: Home, first: int, hashes: list[str], method: str, piece: Piece, leads: Leads, approvals: pl.DataFrame
) -> Run:
    """Keep what is needed of some blocks. `approvals` are those that watched accounts gave in them."""
    about = {"first": first, "hashes": hashes, "method": method, "transactions": piece.blocks["transactions"].sum()}
    folder = runs_folder(home) / f"{first:012d}"
    with scratch_folder(folder.parent) as scratch:
        (draft := scratch / "run").mkdir()
        for name, rows in (vars(piece) | {_APPROVALS: approvals}).items():
            rows.write_ipc(draft / f"{name}.arrow", compression="lz4")
        leads.save(draft)
        (draft / "run.json").write_text(json.dumps(about))
        publish_folder(draft, folder)
    return _run_in(folder)


def saved_runs(home: Home) -> list[Run]:
    """Return the runs, oldest first. Hold the `head` lock while reading them."""
    return [_run_in(folder) for folder in sorted(runs_folder(home).glob("[0-9]*"))]


def piece_of(runs: Sequence[Run]) -> Piece:
    return Piece(**{part.name: _part(runs, part.name) for part in fields(Piece)})


def approvals_of(runs: Sequence[Run]) -> pl.DataFrame:
    return _part(runs, _APPROVALS)


def remove_runs(home: Home, runs: Sequence[Run]) -> None:
    """Delete runs in the given order, and take their evidence out of every answer."""
    with locked(home, "head"):
        if runs and head_file(home).exists():
            span = min(run.first for run in runs), max(run.blocks[-1] for run in runs)
            _write(home, pl.read_parquet(head_file(home).read_bytes()).remove(pl.col("block_number").is_between(*span)))
        for run in runs:
            remove_folder(run.folder)


def publish_evidence(home: Home, evidence: pl.DataFrame) -> None:
    """Make this the evidence of the head in every answer."""
    with locked(home, "head"):
        _write(home, evidence)


def _write(home: Home, evidence: pl.DataFrame) -> None:
    with atomic_file(head_file(home)) as path:
        evidence.write_parquet(path, compression="lz4", statistics=False)


def _run_in(folder: Path) -> Run:
    return Run(folder, **json.loads((folder / "run.json").read_text()))


def _part(runs: Sequence[Run], name: str) -> pl.DataFrame:
    parts = (pl.read_ipc((run.folder / f"{name}.arrow").read_bytes()) for run in runs)
    return pl.concat(parts, how="diagonal_relaxed", rechunk=True)
