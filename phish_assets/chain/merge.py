"""One row per fact, however many accounts, sources and dates brought a copy of it. `Kind` declares how."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date

import polars as pl

from phish_assets.chain.facts import Kind, conform
from phish_assets.chain.token_facts import KINDS, Facts
from phish_assets.parts import filtered

_STREAMED_ROWS = 1_000_000  # beyond this, hashing whole rows at once takes gigabytes
Check = Callable[[str, pl.DataFrame], None]  # given a kind's name, and those of its rows that are to be merged


def merge_facts(facts: Mapping[str, pl.DataFrame], check: Check | None = None) -> Facts:
    """Return the facts with one row for each. Statements, such as labels and coverage, stay as they are."""
    return Facts(
        {name: merge_rows(name, rows, check=check) if KINDS[name].group else rows for name, rows in facts.items()}
    )


def merge_rows(name: str, copies: pl.DataFrame, within: Sequence[str] = (), check: Check | None = None) -> pl.DataFrame:
    """Return one row for each fact of a kind. Copies that differ in the `within` columns are kept apart."""
    kind = KINDS[name]
    copies = conform(copies, pl.Schema({**{column: copies.schema[column] for column in within}, **kind.schema}))
    if not (repeated := needs_merge(kind, copies, within)).any():
        return copies
    alike = copies.filter(repeated)
    if check:
        check(name, alike)
    merged = versions(kind, alike.with_columns(crawl_date=date.min), within)
    return pl.concat([filtered(copies, ~repeated), merged.select(copies.columns)])


def key_digest(kind: Kind, within: Sequence[str] = ()) -> pl.Expr:
    """Return a number that copies with the same key share, or null if the key is unknown."""
    return pl.when(_has_key(kind)).then(_together(*kind.key, *within).hash()).alias("key")


def needs_merge(kind: Kind, copies: pl.DataFrame | pl.LazyFrame, within: Sequence[str] = ()) -> pl.Series:
    """Return which rows may be copies of another. Most facts come once, and need no merge."""
    keys = _computed(copies, key_digest(kind, within))
    if not keys.has_nulls():
        return is_repeated(keys)
    alike = pl.DataFrame({"alike": _computed(copies, _look(kind, within).hash()), "key": keys})
    unkeyed = pl.col("key").is_null()
    may_pair = pl.col("alike").is_duplicated() & unkeyed.any().over("alike")
    return alike.select(may_pair | (~unkeyed & pl.col("key").is_duplicated())).to_series()


def is_repeated(keys: pl.Series) -> pl.Series:
    """Return which keys stand more than once. Usually none does, which is several times as quick to show."""
    return pl.repeat(False, len(keys), eager=True) if keys.n_unique() == len(keys) else keys.is_duplicated()


def _computed(rows: pl.DataFrame | pl.LazyFrame, column: pl.Expr) -> pl.Series:
    is_large = isinstance(rows, pl.DataFrame) and rows.height > _STREAMED_ROWS
    selected = (rows.lazy() if is_large else rows).select(column)
    return (selected.collect() if isinstance(selected, pl.LazyFrame) else selected).to_series()


def versions(kind: Kind, copies: pl.DataFrame, within: Sequence[str] = ()) -> pl.DataFrame:
    """Merge copies, each with a `crawl_date`, into versions that hold from `valid_from` until `valid_until`.

    A version depends only on the copies known by its date, and not on their order.
    """
    columns, numbered = [*within, *kind.schema], _numbered(kind, copies, within).lazy()
    picks = {name: pl.col(name).first(ignore_nulls=True) for name in columns} | dict(kind.picks)
    richest = (
        numbered.join(numbered.select("fact", valid_from="crawl_date").unique(), on="fact")
        .filter(pl.col("crawl_date") <= pl.col("valid_from"))
        .sort(*_named(kind.priority), *sorted(kind.schema, key="hash".__eq__), nulls_last=True)
        .group_by("fact", "valid_from")
        .agg(pl.col("crawl_date").min(), **picks)
    )
    changed = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in ["fact", *columns])
    until = pl.when(pl.col("fact") == pl.col("fact").shift(-1)).then(pl.col("valid_from").shift(-1))
    dated = richest.sort("fact", "valid_from").filter(changed)
    return dated.select(*columns, "crawl_date", "valid_from", valid_until=until).collect()


def _numbered(kind: Kind, copies: pl.DataFrame, within: Sequence[str]) -> pl.DataFrame:
    """Return the copies with their `number` among look-alikes, and a `fact` that those of one number share.

    Numbers follow the order in which we learnt of the rows, so that a later date renumbers nothing.
    """
    copies = copies.with_columns(look=_look(kind, within), key=_together(*kind.key, *within))
    keyed, unkeyed = copies.filter(_has_key(kind)), copies.remove(_has_key(kind))
    keys = keyed.sort("crawl_date", *_named(kind.order), "key", "look").unique("key", keep="first", maintain_order=True)
    keys = keys.select("key", "look", number=pl.int_range(1, pl.len() + 1, dtype=pl.Int32).over("look"))
    unkeyed = (
        unkeyed.with_columns(twin=_together(*kind.twins), notation=_together(*kind.notation))
        .with_columns(known=pl.col("crawl_date").min().over("look", "notation", "twin"))
        .sort("look", "notation", "known", "twin")
        .with_columns(number=pl.struct("look", "notation", "twin").rle_id().cast(pl.Int32))
        .with_columns(pl.col("number") + 1 - pl.col("number").min().over("look", "notation"))
    )
    if kind.twins:
        is_told_apart = pl.any_horizontal(twin.is_not_null() for twin in kind.twins)
        unkeyed = unkeyed.with_columns(pl.when(is_told_apart).then("number").otherwise("occurrence"))
    both = pl.concat([keyed.drop("look").join(keys, on="key"), unkeyed], how="diagonal").with_row_index("fact")
    return both.select(pl.col("fact").min().over("look", "number"), "number", *within, *kind.schema, "crawl_date")


def _has_key(kind: Kind) -> pl.Expr:
    return pl.all_horizontal(part.is_not_null() for part in kind.key or [pl.repeat(None, pl.len())])


def _look(kind: Kind, within: Sequence[str]) -> pl.Expr:
    """Return what look-alikes share. In a kind that declares no `alike`, only identical rows are such."""
    return _together(*within, *kind.group, *(kind.alike or kind.schema))


def _together(*parts: pl.Expr | str) -> pl.Expr:
    return pl.struct(_named(parts) or [pl.repeat(0, pl.len())])


def _named(parts: Iterable[pl.Expr | str]) -> list[pl.Expr]:
    return [(pl.col(part) if isinstance(part, str) else part).alias(f"_{i}") for i, part in enumerate(parts)]
