"""One row per transaction, however many accounts, sources and dates brought a copy of it."""

from collections.abc import Sequence

import polars as pl

from phish_assets.chain.facts import TRANSACTIONS, rounded_value

SLOT = ["from_address", "block_time"]
_FIELDS = [name for name in TRANSACTIONS if name != "occurrence"]
_KEY = {
    "block_time": "key_time",
    "from_address": "key_from",
    "to_address": "key_to",
    "rounded_value": "key_value",
}


def merge_copies(copies: pl.DataFrame, within: Sequence[str] = ()) -> pl.DataFrame:
    """Merge copies, each with a `crawl_date`, into versions that hold from `valid_from` until `valid_until`.

    A version depends only on the copies known by its date, and not on their order. Copies that differ in the
    `within` columns are kept apart.
    """
    is_contested = contested(copies.lazy(), within)
    versions = only_versions(copies.filter(~is_contested), within)
    if not is_contested.any():
        return versions
    merged = _versions(_identified(copies.filter(is_contested).lazy(), within).collect().lazy(), within)
    return pl.concat([versions, merged.select(versions.columns).collect()])


def merge_keys(within: Sequence[str] = ()) -> list[pl.Expr]:
    """Copies can only be of one transaction if they share a `hash`, or a `slot`: their sender and time."""
    hash = pl.when(pl.col("hash").is_not_null()).then(pl.struct("hash", *within).hash())
    return [hash.alias("hash"), pl.struct(*SLOT, *within).hash().alias("slot")]


def contested(copies: pl.LazyFrame, within: Sequence[str] = ()) -> pl.Series:
    """Which copies may need merging. Most transactions come once, and need none."""
    keys, unhashed = copies.select(merge_keys(within)).collect(), pl.col("hash").is_null()
    shares = ~unhashed & pl.col("hash").is_duplicated()
    if keys["hash"].has_nulls():
        shares |= pl.col("slot").is_duplicated() & unhashed.any().over("slot")
    return keys.select(shares).to_series()


def only_versions(copies: pl.DataFrame, within: Sequence[str] = ()) -> pl.DataFrame:
    """Of copies that are not contested."""
    validity = {"valid_from": pl.col("crawl_date"), "valid_until": pl.lit(None, pl.Date)}
    return copies.select(*within, *TRANSACTIONS, "crawl_date", **validity)


def _identified(copies: pl.LazyFrame, within: Sequence[str]) -> pl.LazyFrame:
    """Give hashed copies the key and occurrence number of an unhashed one, so that they pair one to one."""
    copies = copies.with_columns(rounded_value())
    keyed = copies.with_columns(pl.col(name).alias(key) for name, key in _KEY.items())
    key = [*within, *_KEY.values()]
    # Numbered in the order in which we learnt of them, so that a later date renumbers nothing.
    hashes = (
        keyed.drop_nulls("hash")
        .sort("crawl_date", "value_wei", "hash", *key)
        .unique([*within, "hash"], keep="first", maintain_order=True)
        .select("hash", *key, occurrence=pl.int_range(1, pl.len() + 1, dtype=pl.Int32).over(key))
    )
    hashed = copies.drop("occurrence").join(hashes, on=[*within, "hash"])
    # Look-alike creations from separate imports are each the first of their file, yet name different contracts.
    contract = pl.struct(pl.col("crawl_date").min().over(*key, "created_address"), "created_address")
    unhashed = keyed.filter(pl.col("hash").is_null()).with_columns(contract=contract)
    by_contract = pl.col("contract").rank("dense").over(*key, pl.col("created_address").is_null()).cast(pl.Int32)
    unhashed = unhashed.with_columns(
        occurrence=pl.when(pl.col("created_address").is_null()).then("occurrence").otherwise(by_contract)
    )
    both = pl.concat([hashed, unhashed.drop("contract")], how="diagonal")
    return both.with_row_index("identity").with_columns(pl.col("identity").min().over(*key, "occurrence"))


def _versions(copies: pl.LazyFrame, within: Sequence[str]) -> pl.LazyFrame:
    dates = copies.select("identity", valid_from="crawl_date").unique()
    poorness = [pl.col("hash").is_null(), ~pl.col("value_exact"), pl.col("kind").is_null()]
    exact_wei = pl.col("exact_wei")
    richest = (
        copies.join(dates, on="identity")
        .filter(pl.col("crawl_date") <= pl.col("valid_from"))
        .with_columns(exact_wei=pl.when("value_exact").then("value_wei"))
        .sort(*(poor.alias(f"poor_{i}") for i, poor in enumerate(poorness)), *_FIELDS[1:], nulls_last=True)
        .group_by("identity", "valid_from")
        .agg(pl.col(*within, *TRANSACTIONS, "exact_wei").first(ignore_nulls=True), pl.col("crawl_date").min())
        .with_columns(
            value_wei=exact_wei.fill_null(pl.col("value_wei")),
            value_exact=exact_wei.is_not_null(),
            occurrence=pl.when(pl.col("hash").is_null()).then("occurrence"),
        )
    )
    changed = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in ["identity", *_FIELDS])
    superseded = pl.col("identity") == pl.col("identity").shift(-1)
    return (
        richest.sort("identity", "valid_from")
        .filter(changed)
        .with_columns(valid_until=pl.when(superseded).then(pl.col("valid_from").shift(-1)))
    )
