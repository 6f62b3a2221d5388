"""What a reading yields, and its account of every file and refused row."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from phish_assets.errors import PhishError
from phish_assets.parts import in_parts

REFUSED = pl.Schema({"file": pl.UInt32(), "line": pl.UInt32(), "cause": pl.String()})
SHOWN = 20


class Unreadable(Exception):
    """Nothing can be read from a file. The message continues a sentence that begins with the file's name."""


class Unwanted(Unreadable):
    """A sound file of a kind that we do not use. In a folder it is set aside; asked for by name it is an error."""


@dataclass
class FileReport:
    name: str
    in_folder: bool = False
    format: str | None = None
    holds: str | None = None  # transactions, receipts or labels
    counted_in: str = "line"  # or record, or row
    rows: int = 0  # the refused ones included
    refused: int = 0
    tolerant: bool = False  # a refused row leaves the rest usable
    problem: str | None = None  # why nothing was read
    set_aside: bool = False
    notes: list[str] = field(default_factory=list)

    def give_up(self, error: Unreadable) -> None:
        self.problem = str(error)
        self.set_aside = self.in_folder and isinstance(error, Unwanted)

    @property
    def is_bad(self) -> bool:
        return not self.set_aside and (self.problem is not None or (self.refused > 0 and not self.tolerant))

    @property
    def is_read(self) -> bool:
        return self.problem is None and (self.refused < self.rows or self.rows == 0)


@dataclass(frozen=True)
class Histories:
    """Transactions, to be handed out some accounts at a time."""

    frame: pl.DataFrame

    @property
    def height(self) -> int:
        return self.frame.height

    def scan(self) -> pl.LazyFrame:
        return self.frame.lazy()

    def parts(self, rows: int | None = None) -> Iterator[pl.DataFrame]:
        """Yield parts of about that many rows, each with whole histories."""
        return in_parts(self.frame, pl.coalesce("account", "hash", "from_address"), rows)


@dataclass(frozen=True)
class Reading:
    """`transactions` has the columns of `facts.TRANSACTIONS` and `account`: whose history the row belongs to.

    `refused` has a row per refused row: `file` (its position in `files`), `line` and `cause`.
    """

    transactions: pl.DataFrame
    coverage: pl.DataFrame
    labels: pl.DataFrame
    names: pl.DataFrame
    files: list[FileReport]
    refused: pl.DataFrame

    @property
    def rows(self) -> Histories:
        return Histories(self.transactions)

    @property
    def copies(self) -> dict[str, pl.DataFrame]:
        """The rows by kind of fact as the files held them, so a transaction may stand in several histories."""
        return {kind: getattr(self, kind) for kind in ("transactions", "coverage", "labels", "names")}

    @property
    def messages(self) -> list[str]:
        """What the user should be told: refusals, files set aside, and what was assumed."""
        noted: dict[str, list[str]] = {}
        for file in self.files:
            for note in file.notes:
                noted.setdefault(note, []).append(file.name)
        notes = [f"{_some(names)}: {note}" for note, names in noted.items()]
        return problems(self.files, self.refused) + _and_more(notes[:SHOWN], len(notes))


def problems(files: list[FileReport], refused: pl.DataFrame, limit: int | None = SHOWN) -> list[str]:
    """A line for each file and row that was not read, up to `limit` of either."""
    whole = [
        f"{file.name} {'is set aside: it ' if file.set_aside else ''}{file.problem}"
        for file in sorted(files, key=lambda file: file.set_aside)
        if file.problem
    ]
    shown = refused
    if limit and refused.height > limit:
        # One file full of bad rows must not hide the others.
        shown = refused.filter(pl.int_range(pl.len()).over("file") < limit // 4).head(limit)
    rows = [f"{files[file].name}, {files[file].counted_in} {line}: {cause}" for file, line, cause in shown.iter_rows()]
    return _and_more(whole[:limit], len(whole)) + _and_more(rows, refused.height)


def raise_for_problems(files: list[FileReport], refused: pl.DataFrame, skip_bad: bool) -> None:
    if not any(file.is_read for file in files):
        raise PhishError("\n".join(problems(files, refused)) or "There is no file to read.")
    if not skip_bad and any(file.is_bad for file in files):
        raise BadInput("\n".join(problems(files, refused)))


class BadInput(PhishError):
    """Some rows or files are bad, and `skip_bad` would read the rest."""


def _and_more(shown: list[str], total: int) -> list[str]:
    return shown if total <= len(shown) else [*shown, f"... and {total - len(shown):,} more."]


def _some(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"
