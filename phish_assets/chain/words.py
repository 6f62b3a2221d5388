"""Expressions that read the EVM's 32-byte words, each held as 64 lower-case hexadecimal digits."""

import polars as pl

DIGITS = 64
MAX_UINT256 = 2**256 - 1
ADDRESS_PADDING = "0" * 24


def word_at(digits: pl.Expr, index: int | pl.Expr) -> pl.Expr:
    """Return the word at this index of hexadecimal digits held as binary, or null where they end too early."""
    word = digits.bin.slice(index * DIGITS, DIGITS)
    return pl.when(word.bin.size() == DIGITS).then(word.cast(pl.String))


def as_address(word: pl.Expr) -> pl.Expr:
    """Return the address in a word, or null if the word holds something else."""
    return pl.when(word.str.starts_with(ADDRESS_PADDING)).then("0x" + word.str.strip_prefix(ADDRESS_PADDING))


def as_small_number(word: pl.Expr) -> pl.Expr:
    """Return a length, an offset or a time, or null if the word is too large to be one."""
    return pl.when(word.str.starts_with("0" * 52)).then(word.str.slice(52).str.to_integer(base=16, strict=False))


def as_uint256(word: pl.Expr) -> pl.Expr:
    """Return the word's number as decimal text, without loss."""
    return word.map_batches(_decimal_text, return_dtype=pl.String, is_elementwise=True)


def as_flag(word: pl.Expr) -> pl.Expr:
    """Return "1" for true and "0" for false, or null if the word is neither."""
    number = as_small_number(word)
    return pl.when(number <= 1).then(number.cast(pl.String))


def _decimal_text(words: pl.Series) -> pl.Series:
    short = words.str.strip_prefix("0" * 48)  # most amounts are; it halves the time
    text = short.str.to_integer(base=16, dtype=pl.Int128, strict=False).cast(pl.String)
    # What no integer type holds is rare, and mostly the one unlimited allowance.
    large = words.filter(text.is_null()).drop_nulls().unique()
    large = large.filter(large.str.contains("^[0-9a-f]+$"))
    if large.is_empty():
        return text
    exact = pl.Series([str(int(word, 16)) for word in large])
    return text.scatter(
        rows := text.is_null().arg_true(), words.gather(rows).replace_strict(large, exact, default=None)
    )
