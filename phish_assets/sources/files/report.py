"""A reading's account of every file and refused row."""

from collections.abc import Collection
from dataclasses import dataclass, field

import polars as pl

from phish_assets.errors import PhishError
from phish_assets.sources.files.errors import BadInput, Unreadable, Unwanted
from phish_assets.sources.files.formats.layouts import Layout

REFUSED = pl.Schema({"file": pl.UInt32(), "line": pl.UInt32(), "cause": pl.String()})
SHOWN = 20


@dataclass
class FileReport:
    name: str
    in_folder: bool = False
    format: str | None = None
    holds: str | None = None  # as its format says
    counted_in: str = "line"  # or record, or row
    rows: int = 0  # the refused ones included
    refused: int = 0
    tolerant: bool = False  # a refused row leaves the rest usable
    problem: str | None = None  # why nothing was read
    set_aside: bool = False
    notes: list[str] = field(default_factory=list)
    layout: Layout | None = None
    given_as_labels: bool = False
    account: str | None = None  # whose history its name, or else its rows, show it to be
    label: str | None = None  # that its name or its folder's gives to its accounts
    cut_short: bool = False  # it says itself that rows are missing
    other_chain: bool = False  # it is a list about another chain, so none of its entries counts

    @property
    def fields(self) -> Collection[str]:
        return self.layout.positions if self.layout else ()

    @property
    def contents(self) -> str:
        return str(self.holds).replace("_", " ")

    def give_up(self, error: Unreadable) -> None:
        self.problem = str(error)
        self.set_aside = self.in_folder and isinstance(error, Unwanted)

    @property
    def is_bad(self) -> bool:
        return not self.set_aside and (self.problem is not None or (self.refused > 0 and not self.tolerant))

    @property
    def is_read(self) -> bool:
        return self.problem is None and (self.refused < self.rows or self.rows == 0)


def messages(files: list[FileReport], refused: pl.DataFrame) -> list[str]:
    """Return what the user should be told: refusals, files set aside, and what was assumed."""
    noted: dict[str, list[str]] = {}
    for file in files:
        for note in () if file.problem else file.notes:
            noted.setdefault(note, []).append(file.name)
    notes = [f"{_some(names)}: {note}" for note, names in noted.items()]
    return problems(files, refused) + _and_more(notes[:SHOWN], len(notes))


def problems(files: list[FileReport], refused: pl.DataFrame, limit: int | None = SHOWN) -> list[str]:
    """Return a line for each file and row that was not read, up to `limit` of either."""
    whole = [
        f"{file.name} {'is set aside: it ' if file.set_aside else ''}{file.problem}"
        for file in sorted(files, key=lambda file: file.set_aside)
        if file.problem
    ]
    whole = list(dict.fromkeys(whole))
    shown = refused
    if limit and refused.height > limit:
        # One file full of bad rows must not hide the others.
        shown = refused.filter(pl.int_range(pl.len()).over("file") < limit // 4).head(limit)
    rows = [f"{files[file].name}, {files[file].counted_in} {line}: {cause}" for file, line, cause in shown.iter_rows()]
    return _and_more(whole[:limit], len(whole)) + _and_more(rows, refused.height)


def refusals_in(name: str, counted_in: str, rows: pl.DataFrame) -> str:
    """Return a line for each of one file's rows that has a `cause`."""
    return "\n".join(problems([FileReport(name, counted_in=counted_in)], rows.drop_nulls("cause").select(*REFUSED)))


def raise_for_problems(files: list[FileReport], refused: pl.DataFrame, skip_bad: bool) -> None:
    if not any(file.is_read for file in files):
        raise PhishError("\n".join(problems(files, refused)) or "There is no file to read.")
    if not skip_bad and any(file.is_bad for file in files):
        raise BadInput("\n".join(problems(files, refused)))


def _and_more(shown: list[str], total: int) -> list[str]:
    return shown if total <= len(shown) else [*shown, f"... and {total - len(shown):,} more."]


def _some(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"
