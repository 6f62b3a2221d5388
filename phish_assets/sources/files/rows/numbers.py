"""Numbers and amounts as spreadsheets, pandas and nodes write them. No amount passes through a float."""

from collections.abc import Sequence

import polars as pl

from phish_assets.chain.words import MAX_UINT256

_DECIMALS = {"gwei": 9, "eth": 18}
_MORE_ETH_THAN_EXISTS = 10**9
_SURELY_WEI = 1e12  # as gwei this would be 1,000 ETH, and as ETH impossible
_GROUPING = r"[\s'’_]"  # noqa: RUF001


def integer(text: pl.Expr) -> pl.Expr:
    number = text.cast(pl.Int128, strict=False)
    return pl.when(number.is_between(0, pl.lit(10**36, pl.Int128))).then(number)


def whole(text: pl.Expr) -> pl.Expr:
    """Return a whole number, also from `21000.0` and `8.1e+16`."""
    billionths = _scaled(text, 9)
    return pl.coalesce(integer(text), pl.when(billionths % 10**9 == 0).then(billionths // 10**9))


def wei(text: pl.Expr, unit: str) -> pl.Expr:
    if unit == "wei":
        return whole(text)
    amount = _scaled(text, _DECIMALS[unit])
    return pl.when(amount < pl.lit(_MORE_ETH_THAN_EXISTS * 10**18, pl.Int128)).then(amount)


def evident_unit(text: pl.Expr) -> pl.Expr:
    """Return the unit that each file's amounts themselves show, or null. Nobody sends a fraction of a wei."""
    size = text.cast(pl.Float64, strict=False)
    size = pl.when(size.is_finite()).then(size)
    largest, has_fraction = size.max().over("file"), (size != size.floor()).any().over("file")
    return (
        pl.when(has_fraction & (largest < _MORE_ETH_THAN_EXISTS))
        .then(pl.lit("eth"))
        .when(~has_fraction & ((largest >= _SURELY_WEI) | (largest == 0)))
        .then(pl.lit("wei"))
    )


def is_exact(text: pl.Expr, amount: pl.Expr) -> pl.Expr:
    """Return whether an amount is surely unrounded: it is plain wei, or has digits that no float would print."""
    reprinted = text.cast(pl.Float64, strict=False).cast(pl.String)
    return ((integer(text) == amount) | (_scaled(text, 18) != _scaled(reprinted, 18))).fill_null(False)


def _scaled(text: pl.Expr, places: int) -> pl.Expr:
    digits = text.cast(pl.String).cast(pl.Decimal(38, places), strict=False).to_physical()
    return pl.when(digits >= 0).then(digits)


def plain_decimal(text: pl.Expr) -> pl.Expr:
    """Return a number that fits a uint256, if it is written without an exponent and without needless zeros."""
    text = text.cast(pl.String)
    is_longest = (text.str.len_bytes() == len(str(MAX_UINT256))) & (text <= str(MAX_UINT256))
    return (
        pl.when(text.str.contains(r"^(0|[1-9][0-9]{0,76})(\.[0-9]*[1-9])?$"))
        .then(text)
        .when(pl.when(is_longest).then(text).str.contains("^[1-9][0-9]*$"))
        .then(text)
    )


def decimal(text: pl.Expr, places: pl.Expr | int = 0) -> pl.Expr:
    """Return any number that fits a uint256 as a plain decimal, with its point moved `places` to the right."""
    parts = text.cast(pl.String).str.extract_groups(r"^([0-9]+|\B)\.?([0-9]*)(?:[eE]\+?(-?[0-9]{1,2}))?$")
    before, after = pl.field("1"), pl.field("2")
    moved = pl.field("3").cast(pl.Int64).fill_null(0) + pl.field("places")
    # Zeros on both sides give the point room to move.
    digits = pl.concat_str(pl.lit("0" * 100), before, after)
    point = 100 + before.str.len_bytes().cast(pl.Int64) + moved
    whole, fraction = pl.field("whole"), pl.field("fraction")
    size = whole.str.len_bytes()
    fits = ((size < 78) | ((size == 78) & (whole <= str(MAX_UINT256)))) & (before + after != "")
    return (
        parts.struct.with_fields(places=places if isinstance(places, pl.Expr) else pl.lit(places))
        .struct.with_fields(
            whole=digits.str.pad_end(point, "0").str.head(point).str.strip_chars_start("0").str.pad_start(1, "0"),
            fraction=digits.str.slice(point).str.strip_chars_end("0"),
        )
        .struct.with_fields(plain=pl.when(fits).then((whole + "." + fraction).str.strip_suffix(".")))
        .struct.field("plain")
    )


def is_ambiguous(text: pl.Expr) -> pl.Expr:
    return text.str.contains(r"^[1-9]\d{0,2},\d{3}$")


def plain_numbers(cells: pl.DataFrame, fields: Sequence[str], chosen: str | None) -> pl.DataFrame:
    """Rewrite hexadecimal, grouped thousands and decimal commas as plain digits. What is unclear stays as it is.

    A file has one decimal mark, so any number that shows it settles the others.
    """
    numbers = [pl.col(name) for name in fields]
    shown = {
        mark: pl.any_horizontal(_shows(number, mark, other) for number in numbers).any().over("file")
        for mark, other in (",.", ".,")
    }
    comma = pl.lit(chosen == "comma") if chosen else shown[","] & ~shown["."]
    point = pl.lit(chosen == "point") if chosen else shown["."]
    if "usually_point" in cells.columns and not chosen:
        point |= pl.col("usually_point") & ~shown[","]

    def plain(text: pl.Expr) -> pl.Expr:
        hexadecimal = (
            text.str.slice(2)
            .str.pad_start(1, "0")
            .str.to_integer(base=16, dtype=pl.Int128, strict=False)
            .cast(pl.String)
        )
        ungrouped = text.str.replace_all(_GROUPING, "")
        return (
            pl.when(text.str.starts_with("0x"))
            .then(hexadecimal.fill_null(text))
            .when(pl.col("comma") & _fits(text, ",", "."))
            .then(ungrouped.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
            .when(~pl.col("comma") & _fits(text, ".", ",") & (pl.col("point") | ~is_ambiguous(text)))
            .then(ungrouped.str.replace_all(",", "", literal=True))
            .otherwise(text)
        )

    marked = cells.with_columns(comma=comma, point=point)
    return marked.with_columns(plain(pl.col(name)).alias(name) for name in fields).drop("comma", "point")


def _fits(text: pl.Expr, mark: str, other: str) -> pl.Expr:
    grouped = rf"[1-9]\d{{0,2}}(([{other}]|{_GROUPING})\d{{3}})+"
    return text.str.contains(rf"^(\d*|{grouped})([{mark}]\d*)?([eE][+-]?\d+)?$")


def _shows(text: pl.Expr, mark: str, other: str) -> pl.Expr:
    return _fits(text, mark, other) & ~_fits(text, other, mark)
