"""What a reading yields."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from phish_assets.chain.conflicts import disagreeing
from phish_assets.chain.merge import merge_facts
from phish_assets.chain.token_facts import Facts
from phish_assets.errors import PhishError
from phish_assets.sources.files.lists.statements import one_label_each, one_name_each
from phish_assets.sources.files.report import FileReport, messages


@dataclass(frozen=True)
class Reading:
    """`copies` has the rows of each kind as the files held them, so a fact may stand in several histories.

    `refused` has a row per refused row: `file` (its position in `files`), `line` and `cause`.
    """

    copies: Facts
    files: list[FileReport]
    refused: pl.DataFrame

    @cached_property
    def facts(self) -> Facts:
        """Every kind that the files held, with one row for each fact. Copies that disagree raise a PhishError."""
        return merge_facts(self.copies, _refuse_conflicts)

    @property
    def transactions(self) -> pl.DataFrame:
        """The copies of transactions, each with the `account` in whose history it stands."""
        return self.copies["transactions"]

    @property
    def coverage(self) -> pl.DataFrame:
        """A row for each account of which any history was read."""
        return self.copies["coverage"]

    @cached_property
    def labels(self) -> pl.DataFrame:
        """One label for each address, however many lists speak of it."""
        return one_label_each(self.copies["labels"]).drop("source", strict=False)

    @cached_property
    def names(self) -> pl.DataFrame:
        """One name for each address. A sanctioned one also has a row with the name `Sanctioned`."""
        return one_name_each(self.copies["names"]).drop("source", strict=False)

    @property
    def skipped(self) -> list[str]:
        """The cause of each refused row, with its place in the file."""
        return [f"{self.files[file].counted_in} {line}: {cause}" for file, line, cause in self.refused.iter_rows()]

    @property
    def messages(self) -> list[str]:
        """What the user should be told: refusals, files set aside, and what was assumed."""
        return messages(self.files, self.refused)


def _refuse_conflicts(kind: str, copies: pl.DataFrame) -> None:
    if kind == "transactions" and (found := disagreeing(copies, copies)).height:
        hash, ours, theirs = found.row(0)
        others = found["hash"].n_unique() - 1
        more = f" The copies of {others:,} more transaction(s) disagree too." if others else ""
        raise PhishError(f"{hash} has {ours} in one row, but {theirs} in another.{more} Leave out the wrong file.")
