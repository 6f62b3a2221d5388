"""Times as exporters and spreadsheets write them, to Unix seconds. A time without a zone is UTC."""

import polars as pl

_EARLIEST, _LATEST = 10**9, 4 * 10**9  # 2001 and 2096: outside these, a number is something else
_SERIAL_OF_1970 = 25_569  # spreadsheets count days from 1899-12-30
_MONTHS = {
    name: str(n)
    for n, name in enumerate(["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"], 1)
}
_WRITTEN = (
    r"(?i)^(?:[a-z]{3,9},? )??(?<first>\d{1,4}|[a-z]{3,9})(?<mark>[-/. ]) ?(?<second>\d{1,2}|[a-z]{3,9})[-/., ]+"
    r"(?<third>\d{1,4})[T, ]+(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<seconds>\d\d)(?:[.,]\d+)?)? ?(?<half>[ap]m)? ?"
    r"(?:Z|\+?UTC|GMT)?(?:(?<sign>[+-])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?)?$"
)


def unix(number: pl.Expr) -> pl.Expr:
    seconds = number.cast(pl.Int64, strict=False)
    return pl.when(seconds.is_between(_EARLIEST, _LATEST)).then(seconds)


def iso(text: pl.Expr) -> pl.Expr:
    """The usual written form, several times faster than `written`."""
    is_utc = text.str.contains(r"^.{19}(\.\d+)?( UTC|Z|\+00(:00)?)?$")
    return pl.when(is_utc).then(_epoch(text.str.head(19).str.replace("T", " ", literal=True), "%Y-%m-%d %H:%M:%S"))


def counted(text: pl.Expr) -> pl.Expr:
    """Seconds, or milli-, micro- or nanoseconds, since 1970, or a spreadsheet's days."""
    number = text.cast(pl.Float64, strict=False)
    days = pl.when((number != number.floor()).any().over("file")).then(number - _SERIAL_OF_1970)
    seconds = pl.coalesce(*(unix((number / 1000**power).floor()) for power in range(4)), unix((days * 86_400).round()))
    return pl.when(~is_shortened(text)).then(seconds)


def is_shortened(text: pl.Expr) -> pl.Expr:
    """A narrow spreadsheet column saves every time as 1.50496E+09, which is hours off."""
    short = text.str.contains(r"^\d(\.\d{0,5})?[eE]")
    return short & (short | text.cast(pl.Float64, strict=False).is_null()).all().over("file")


def parts(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(r"\s+", " ").str.extract_groups(_WRITTEN)


def written(parts: pl.Expr, order: str | None) -> pl.Expr:
    """A date and a time of day. Null where nothing in the file tells 01/02 from 02/01."""
    first, second, third = (_date_part(parts, name) for name in ("first", "second", "third"))
    year_first, day_first = first > 31, _day_first(parts, order)
    year = pl.when(year_first).then(first).when(third < 100).then(third + 2000).otherwise(third)
    month = pl.when(year_first | day_first).then(second).when(~day_first).then(first)
    day = pl.when(year_first).then(third).when(day_first).then(first).otherwise(second)
    hour, minute, seconds, zone_hours, zone_minutes = (
        parts.struct[name].cast(pl.Int64, strict=False).fill_null(0)
        for name in ("hour", "minute", "seconds", "zone_hours", "zone_minutes")
    )
    half = parts.struct["half"].str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int64))
    ahead = pl.when(parts.struct["sign"] == "-").then(-60).otherwise(60) * (60 * zone_hours + zone_minutes)
    return unix(_epoch(pl.format("{}-{}-{} {}:{}:{}", year, month, day, hour, minute, seconds), "%F %T") - ahead)


def is_ambiguous(parts: pl.Expr, order: str | None) -> pl.Expr:
    return (_date_part(parts, "first") <= 12) & _day_first(parts, order).is_null()


def _day_first(parts: pl.Expr, order: str | None) -> pl.Expr:
    first, second = (parts.struct[name].cast(pl.Int64, strict=False) for name in ("first", "second"))
    dmy = (first.is_between(13, 31) & second.is_not_null()).any().over("file")
    mdy = ((second > 12) & (first <= 12)).any().over("file")
    evident = pl.when(dmy != mdy).then(dmy).when((first == second) | (parts.struct["mark"] == ".")).then(True)
    named = pl.when(first.is_null()).then(False).when(second.is_null()).then(True)
    return named.otherwise(pl.lit(order == "dmy") if order else evident)


def _date_part(parts: pl.Expr, name: str) -> pl.Expr:
    text = parts.struct[name]
    month = text.str.head(3).str.to_lowercase().replace_strict(_MONTHS, default=None)
    return pl.coalesce(month, text).cast(pl.Int64, strict=False)


def _epoch(text: pl.Expr, format: str) -> pl.Expr:
    return unix(text.str.to_datetime(format, strict=False, cache=False).dt.epoch("s"))
