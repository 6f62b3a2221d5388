"""Whose history each row belongs to."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePath

import polars as pl

from phish_assets.chain.facts import GENESIS, ZERO_ADDRESS, number_repeats, rounded_value
from phish_assets.sources.files.report import FileReport

_ADDRESS_IN_NAME = re.compile(r"0x[0-9a-f]{40}(?![0-9a-f])")
_CHANCE = 5  # with fewer rows, a dump of blocks may have one address in all of them by chance
_ACCOUNT, _SENDER = pl.col("account"), pl.col("from_address")
_RECEIVER = pl.coalesce("to_address", "created_address")


def named_account(path: PurePath) -> str | None:
    """Return the address in a file's name, if it holds exactly one."""
    found = set(_ADDRESS_IN_NAME.findall(path.name.lower()))
    return found.pop() if len(found) == 1 else None


def with_declared_accounts(rows: pl.DataFrame, named: list[str | None]) -> pl.DataFrame:
    """Set `account` from the account column, else from the file's name (`named`, by file) if it is a party."""
    account = _ACCOUNT
    if not any(named) and not rows["account"].count():
        return rows
    if any(named):
        by_name = pl.lit(pl.Series(named, dtype=pl.String)).gather(pl.col("file"))
        is_party = pl.col("blank") | (by_name == _SENDER) | (by_name == _RECEIVER) | _RECEIVER.is_null()
        account = pl.coalesce(account, pl.when(is_party).then(by_name))
    # A creation in a history that its account did not send is that account's own.
    created = pl.when(_RECEIVER.is_null() & (_ACCOUNT != _SENDER)).then(_ACCOUNT).otherwise("created_address")
    stranger = (_ACCOUNT != _SENDER) & (_ACCOUNT != _RECEIVER)
    cause = pl.coalesce("cause", pl.when(stranger).then(pl.lit("its account is neither its sender nor its receiver.")))
    declared = rows.lazy().with_columns(account=account).with_columns(created_address=created, cause=cause)
    return declared.collect(engine="in-memory")


def with_listed_accounts(rows: pl.DataFrame, listed: Collection[str]) -> pl.DataFrame:
    """Give each row without an account to the listed accounts that took part in it: a copy to each."""
    rows = rows.with_columns(undeclared=_ACCOUNT.is_null() & ~pl.col("blank"))
    if not listed or not rows["account"].has_nulls():
        return rows
    listed_party = [pl.when(party.is_in(list(listed))).then(party) for party in (_SENDER, _RECEIVER)]
    sender, receiver = listed_party
    claimed = rows.lazy().with_columns(account=pl.coalesce(_ACCOUNT, sender, receiver))
    shared = rows.lazy().filter(_ACCOUNT.is_null() & (sender != receiver)).with_columns(account=_RECEIVER)
    first, second = pl.collect_all([claimed, shared], engine="in-memory")
    return first if second.is_empty() else pl.concat([first, second]).sort("file", "line", maintain_order=True)


def with_occurrences(rows: pl.DataFrame) -> pl.DataFrame:
    """Number look-alike rows without a hash, per file and account.

    Contracts created together look alike too, yet each is first in its own history: their addresses tell them apart.
    """
    rows = number_repeats(rows, ["file", "account"])
    creations = (rows["occurrence"].is_not_null() & rows["to_address"].is_null()).arg_true()
    if creations.is_empty():
        return rows
    created, alike = pl.col("created_address"), [pl.col("block_time"), _SENDER, rounded_value()]
    all_known = created.is_not_null().all().over("file", "account", *alike)
    number = pl.when(all_known).then(created.rank("dense").over(alike).cast(pl.Int32)).otherwise("occurrence")
    return rows.with_columns(rows["occurrence"].scatter(creations, rows[creations].select(number).to_series()))


@dataclass
class CommonParties:
    """Finds whose history a file is when nothing says so: that of the one address that is in every row."""

    _parties: dict[int, set[str]] = field(default_factory=dict)  # by file

    def add(self, rows: pl.DataFrame, files: list[FileReport]) -> None:
        if not rows["account"].has_nulls():
            return
        open_files = [n for n in rows["file"].unique() if not files[n].account and self._parties.get(n, True)]
        if not open_files:
            return
        unowned = rows.lazy().filter(
            pl.col("file").is_in(open_files), _ACCOUNT.is_null(), pl.col("cause").is_null(), blank=False
        )
        firsts = {"sender": _SENDER.first(), "receiver": _RECEIVER.first()}
        in_every_row = {
            name: pl.when(((party == _SENDER) | _RECEIVER.eq_missing(party)).all()).then(party)
            for name, party in firsts.items()
        }
        for number, *parties in unowned.group_by("file").agg(**in_every_row).collect().iter_rows():
            found = set(parties) - {None, ZERO_ADDRESS, GENESIS}
            self._parties[number] = self._parties.get(number, found) & found

    def assign(self, files: list[FileReport], dumps_too: bool = True) -> None:
        """Set the `account` of those files. Of two addresses in every row, the one that has another file wins."""
        least = _CHANCE if dumps_too else math.inf
        plain = {
            number: parties
            for number, parties in self._parties.items()
            if (layout := files[number].layout) and not (layout.format.whole_blocks and files[number].rows < least)
        }
        known = {file.account for file in files}.union(*(parties for parties in plain.values() if len(parties) == 1))
        for number, parties in plain.items():
            if len(owners := parties & known) == 1 and not files[number].account:
                files[number].account = owner = str(owners.pop())
                files[number].notes.append(f"it was taken for the history of {owner}, which is in every row.")
