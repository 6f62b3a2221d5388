"""How far each account's history is held, for each kind of fact."""

import math
from collections.abc import Collection

import polars as pl

from phish_assets.chain.facts import COVERAGE, ZERO_ADDRESS
from phish_assets.sources.files.errors import Unwanted
from phish_assets.sources.files.report import FileReport

_ACCOUNT, _FILE, _ROWS = pl.col("account"), pl.col("file"), pl.col("rows")
_SINCE, _UNTIL, _CUT = pl.col("since"), pl.col("until"), pl.col("cut")
_LINE = 2**32  # a line's number times this leaves room for its Unix time
_MERGED = (
    *(pl.col("since", "top").min(), pl.col("until", "until_block", "bottom").max(), _ROWS.sum()),
    *(pl.col("any_sound", "undeclared").any(), pl.col("all_sound").all()),
)


def spans(rows: pl.DataFrame) -> pl.DataFrame:
    """Return what each file holds of each account. `rows` includes blank and refused ones."""
    sound = pl.col("cause").is_null()
    time, block = (pl.when(sound).then(name) for name in ("block_time", "block_number"))
    place = pl.col("line").cast(pl.Int64) * _LINE + time.dt.epoch("s")
    measured = {"since": time, "until": time, "until_block": block, "top": place, "bottom": place}
    counted = {"rows": (~pl.col("blank")).cast(pl.Int64), "any_sound": sound, "all_sound": sound}
    each = rows.lazy().select("file", "account", "undeclared", **measured, **counted)
    return each.group_by("file", "account").agg(_MERGED).collect(engine="in-memory")


def coverage_facts(held: pl.DataFrame, files: list[FileReport], asked: list[str]) -> dict[str, pl.DataFrame]:
    """Return `coverage` and `fact_coverage` from the spans of all pieces. The `asked` accounts were given by the user.

    An account of which only other kinds were read is in `coverage` too, as one whose transactions are missing.
    """
    held = _with_cuts(held.group_by("file", "account").agg(_MERGED), files)
    with_rows, undeclared = (
        set(held.filter(_ACCOUNT.is_not_null() | (_ROWS > 0))["file"]),
        set(held.filter("undeclared")["file"]),
    )
    numbers: dict[str, list[int]] = {}
    empty: dict[str, set[str]] = {}
    for number, file in enumerate(files):
        owners = asked if number in undeclared else []
        if (kinds := _covered_kinds(file)) and file.holds != "logs" and not (file.rows or number in with_rows):
            owners = [file.account] if file.account else asked
            if not owners:
                file.give_up(Unwanted("holds no rows, and its name does not say whose empty history that is."))
        for kind in kinds:
            numbers.setdefault(kind, []).append(number)
            empty.setdefault(kind, set()).update(owners)
    damaged = {*held.filter(_ACCOUNT.is_null(), all_sound=False)["file"]}
    damaged |= {number for number, file in enumerate(files) if file.holds == "logs" and file.refused}
    found = {
        of_kind: _coverage(held.filter(_FILE.is_in(of_kind)), damaged & {*of_kind}, empty[kind])
        for of_kind, kind in {tuple(of_kind): kind for kind, of_kind in numbers.items()}.items()
    }
    by_kind = {kind: found[tuple(of_kind)] for kind, of_kind in numbers.items()}
    coverage = by_kind.pop("transactions") if "transactions" in by_kind else COVERAGE.to_frame()
    if not by_kind:
        return {"coverage": coverage}
    others = pl.concat(rows.select(pl.lit(kind).alias("kind"), pl.all()) for kind, rows in by_kind.items())
    if lacking := set(others["address"]) - set(coverage["address"]):
        coverage = pl.concat([coverage, _without_rows(lacking, complete=False)]).sort("address")
    return {"coverage": coverage, "fact_coverage": others}


def _without_rows(addresses: Collection[str], complete: bool) -> pl.DataFrame:
    return pl.DataFrame([{"address": address, "complete": complete} for address in addresses], COVERAGE)


def _covered_kinds(file: FileReport) -> list[str]:
    """Return the kinds of which a file holds all of an account's rows. Explorers list NFTs apart from other tokens."""
    if file.layout is None or file.problem:
        return []
    if file.holds == "token_transfers":
        return ["nft_transfers" if file.layout.format.standard == "erc721" else "token_transfers"]
    return {
        "transactions": ["transactions", *(["calls"] if "input" in file.fields else [])],
        "internal_transfers": ["internal_transfers"],
        "logs": ["token_transfers", "nft_transfers"],
    }.get(str(file.holds), [])


def _with_cuts(held: pl.DataFrame, files: list[FileReport]) -> pl.DataFrame:
    """Return the spans with `cut`: whether an export's limit ended the span, or the one account's whole file."""
    by_file = [file.layout.format.row_limits if file.layout else () for file in files]
    if not any(
        file.cut_short or file.rows >= min(own, default=math.inf) for file, own in zip(files, by_file, strict=True)
    ):
        return held.with_columns(cut=False)
    limits = pl.Series(by_file, dtype=pl.List(pl.Int64))
    own_limits, flagged = pl.lit(limits).gather(_FILE), [number for number, file in enumerate(files) if file.cut_short]
    declared = (_ACCOUNT.is_not_null() & ~pl.col("undeclared")).sum().over("file")
    in_file = pl.lit(pl.Series([file.rows for file in files])).gather(_FILE)
    held = held.with_columns(
        limit=pl.when(own_limits.list.contains(in_file), declared <= 1)
        .then(in_file)
        .when(own_limits.list.contains(_ROWS), _ACCOUNT.is_not_null())
        .then(_ROWS)
    )
    for number, limit in held.drop_nulls("limit").select("file", "limit").unique().sort(pl.all()).iter_rows():
        what = "it" if files[number].rows == limit else "a history in it"
        files[number].notes.append(f"{what} has exactly {limit:,} rows, where exports stop: marked as cut short.")
    return held.with_columns(cut=pl.col("limit").is_not_null(), all_sound=pl.col("all_sound") & ~_FILE.is_in(flagged))


def _coverage(held: pl.DataFrame, damaged: Collection[int], empty: Collection[str]) -> pl.DataFrame:
    """Return a row per account. `empty` accounts are held even without a row.

    A history is whole unless a row of it was refused, or no file reaches beyond the end at which one was cut.
    """
    complete = (pl.col("all_sound") & ~_FILE.is_in(list(damaged))).all()
    if held["cut"].any():
        newest_first = (pl.col("top") % _LINE > pl.col("bottom") % _LINE).fill_null(False)
        held = held.sort(_ROWS, ~_CUT, descending=True)
        for is_cut_there, reaches in (
            (~newest_first, _UNTIL.eq_missing(_UNTIL.max())),
            (newest_first, _SINCE.eq_missing(_SINCE.min())),
        ):
            complete &= ~(_CUT & is_cut_there).filter(reaches).first()
    found = (
        held.filter(_ACCOUNT != ZERO_ADDRESS)
        .group_by(address="account")
        .agg(_SINCE.min(), _UNTIL.max(), pl.col("until_block").max(), complete=complete)
    )
    if absent := set(empty) - set(found["address"]) - {ZERO_ADDRESS}:
        found = pl.concat([found, _without_rows(absent, complete=not damaged)])
    return found.sort("address")
