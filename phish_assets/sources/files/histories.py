"""Whose history each row belongs to, and the span of each history."""

import re
from collections.abc import Collection
from pathlib import PurePath

import polars as pl

from phish_assets.chain.facts import COVERAGE, ZERO_ADDRESS, number_repeats, rounded_value

_ADDRESS_IN_NAME = re.compile(r"0x[0-9a-f]{40}(?![0-9a-f])")
_ACCOUNT, _SENDER = pl.col("account"), pl.col("from_address")
_RECEIVER = pl.coalesce("to_address", "created_address")


def named_account(path: PurePath) -> str | None:
    """The address in a file's name, if it holds exactly one."""
    found = set(_ADDRESS_IN_NAME.findall(path.name.lower()))
    return found.pop() if len(found) == 1 else None


def with_declared_accounts(rows: pl.DataFrame, named: list[str | None]) -> pl.DataFrame:
    """Set `account` from the account column, else from the file's name (`named`, by file) if it is a party."""
    account = _ACCOUNT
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


def spans(rows: pl.DataFrame) -> pl.DataFrame:
    """What each file holds of each account. `rows` includes blank and refused ones."""
    sound, time = pl.col("cause").is_null(), pl.col("block_time")
    read = rows.lazy().with_columns(pl.when(sound).then(pl.col("block_time", "block_number")))
    measured = {"since": time.min(), "until": time.max(), "until_block": pl.col("block_number").max()}
    by_file = read.group_by("file", "account").agg(**measured, any_sound=sound.any(), all_sound=sound.all())
    return by_file.collect(engine="in-memory")


def coverage(spans: pl.DataFrame, cut_short: Collection[int], empty: Collection[str]) -> pl.DataFrame:
    """A row per account. `empty` accounts are held even without a row.

    A history is whole unless a row of it was refused, or the file that reaches furthest was `cut_short`.
    """
    damaged, until = spans.filter(_ACCOUNT.is_null(), all_sound=False)["file"].to_list(), pl.col("until")
    complete = (pl.col("all_sound") & ~pl.col("file").is_in(damaged)).all()
    if cut_short:
        complete &= (~pl.col("file").is_in(list(cut_short))).filter(until.eq_missing(until.max())).any()
    held = (
        spans.filter(_ACCOUNT != ZERO_ADDRESS)
        .group_by(address="account")
        .agg(pl.col("since").min(), until.max(), pl.col("until_block").max(), complete=complete)
    )
    if absent := set(empty) - set(held["address"]) - {ZERO_ADDRESS}:
        unseen = pl.DataFrame([{"address": address, "complete": not damaged} for address in absent], COVERAGE)
        held = pl.concat([held, unseen])
    return held.sort("address")


def common_party(rows: pl.DataFrame) -> str | None:
    """The one address that takes part in every row, if there is one."""
    first = rows.select(_SENDER.first(), _RECEIVER.first()).row(0)
    common = {
        party
        for party in first
        if party and rows.select(((party == _SENDER) | _RECEIVER.eq_missing(party)).all()).item()
    }
    return common.pop() if len(common) == 1 else None
