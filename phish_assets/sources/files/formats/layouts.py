"""Recognises a table's format by its header."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from phish_assets.sources.files.errors import Unreadable, Unwanted
from phish_assets.sources.files.formats.mappings import (
    AMOUNTS,
    LIST_FORMATS,
    LOOK_ALIKES,
    OTHER_FORMATS,
    TRANSACTION_FORMATS,
    TXLIST,
    Format,
)

_PLACED: dict[str, tuple[str, ...]] = {"a time": ("time", "block")}  # another file may give the time of a block
_MOVED = _PLACED | {"a sender": ("sender",), "a receiver": ("receiver",)}
_NEEDED: dict[str, Mapping[str, tuple[str, ...]]] = {
    "transactions": _MOVED | {"an amount": AMOUNTS},
    "internal_transfers": _MOVED | {"an amount": AMOUNTS},
    "token_transfers": _MOVED,
    "logs": _PLACED | {"a transaction hash": ("hash",), "a contract's address": ("token",), "data": ("input",)},
}
_FORMATS = (*TRANSACTION_FORMATS, *OTHER_FORMATS, *LIST_FORMATS)
KNOWN_NAMES = frozenset(re.findall(r"\w+", " ".join([*LOOK_ALIKES, *(n for f in _FORMATS for n in f.fields.values())])))
_IN_A_COIN = re.compile(
    r"(valuein|valueout)(?!usd$|wei$)([a-z]+)|(value|amount|total|txnfee|fee)(bnb|pol|matic|avax|ftm|xdai)"
)


@dataclass(frozen=True)
class Layout:
    """A format, and where a table keeps each of its fields."""

    format: Format
    header: tuple[str, ...]
    positions: Mapping[str, int]
    coin: str | None = None  # as the amount's heading names it

    @property
    def headings(self) -> dict[str, str]:
        return {name: self.header[position].strip() for name, position in self.positions.items()}


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """Return a name without its case, spaces and punctuation."""
    return re.sub(r"[^\w\0]|_", "", unicodedata.normalize("NFKC", name).lower())


@lru_cache(maxsize=256)
def recognise(header: tuple[str, ...]) -> Layout:
    """Return the layout of the first format whose marks the header has."""
    keys = _with_coin_as_eth([key(name) for name in header])
    format = _first_marked(OTHER_FORMATS, keys) or _transactions_or_list(keys)
    layout = _layout(format, header, keys)
    if format.holds == "labels" and "address" not in layout.positions:
        raise Unreadable(f"is in no known format: it has no from, to or address column. {_columns(header)}")
    needed = _NEEDED.get(format.holds, {})
    if missing := [what for what, fields in needed.items() if not layout.positions.keys() & fields]:
        raise Unreadable(f"has no column for {' or '.join(missing)}. {_columns(header)}")
    return layout


def _with_coin_as_eth(keys: list[str]) -> list[str]:
    """Return the keys with another chain's coin spelt as ETH, since its explorer's exports are otherwise the same."""
    respelt = [f"{found[1] or found[3]}eth" if (found := _IN_A_COIN.fullmatch(name)) else name for name in keys]
    return [old if new in keys else new for old, new in zip(keys, respelt, strict=True)]


def _transactions_or_list(keys: list[str]) -> Format:
    for marks, what in LOOK_ALIKES.items():
        if _marked(marks, keys):
            raise Unwanted(what)
    has_parties = any(name in keys for party in ("sender", "receiver") for name in TXLIST.names(party))
    # "Suspect address" will do, if no other column could be meant.
    like = [name for name in keys if "address" in name]
    if not has_parties and len(like) == 1 and like[0] not in KNOWN_NAMES and not set(TXLIST.names("hash")) & set(keys):
        keys[keys.index(like[0])] = "address"
    return next(each for each in (TRANSACTION_FORMATS if has_parties else LIST_FORMATS) if _marked(each.marks, keys))


def _first_marked(formats: Iterable[Format], keys: list[str]) -> Format | None:
    return next((format for format in formats if _marked(format.marks, keys)), None)


def _marked(marks: str, keys: list[str]) -> bool:
    return all(
        mark[1:] not in keys if mark[0] == "!" else any(name in keys for name in mark.split("|"))
        for mark in marks.split()
    )


def _layout(format: Format, header: tuple[str, ...], keys: list[str]) -> Layout:
    positions = {}
    for name in format.fields:
        if found := next((candidate for candidate in format.names(name) if candidate in keys), None):
            if keys.count(found) > 1:
                raise Unreadable(f"has two columns named {header[keys.index(found)].strip()}. Remove one.")
            positions[name] = keys.index(found)
    # Of two columns for one quantity, the later is usually derived from the earlier by whoever saved the file.
    amounts = ("wei", "amount", "eth") if format.unit else ("wei", "eth", "amount")
    for alternatives in (amounts, ("failed", "succeeded"), ("fee_wei", "fee_eth"), ("topic0", "topics")):
        for spare in [name for name in alternatives if name in positions][1:]:
            del positions[spare]
    coin = None
    for name in positions.keys() & {"eth", "eth_in"}:
        named = _IN_A_COIN.fullmatch(key(header[positions[name]]))
        coin = (named[2] or named[4]).upper() if named else "ETH"
    return Layout(format, header, positions, coin)


def _columns(header: tuple[str, ...]) -> str:
    shown = ", ".join(name.strip()[:40] for name in header[:30] if name.strip())
    return f"Its columns: {shown}." if shown.isprintable() else "If it is text, save it as UTF-8."
