"""How the cells of each field are read: quickly if they are as a program wrote them, else thoroughly."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from phish_assets.chain.facts import GENESIS
from phish_assets.sources.files.rows import numbers, times

Reader = Callable[[pl.Expr], pl.Expr]


@dataclass(frozen=True)
class Field:
    quick: Reader  # null for a cell that it cannot read
    thorough: Reader  # given the cell without padding
    complaint: str  # empty if a row can do without the field, so that an unread cell refuses nothing
    is_number: bool = False
    absent: tuple[str, ...] = ()  # what else stands for an empty cell


def _hexadecimal(digits: int, complaint: str, besides: str = "", absent: tuple[str, ...] = ()) -> Field:
    def quick(text: pl.Expr) -> pl.Expr:
        return pl.when(text.str.contains(f"^(?:0x[0-9a-f]{{{digits}}}{besides})$")).then(text)

    def thorough(text: pl.Expr) -> pl.Expr:
        return quick(text.str.to_lowercase().str.replace(rf"^(?:\\x)?([0-9a-f]{{{digits}}})$", "0x$1"))

    return Field(quick, thorough, complaint, absent=absent)


def _words(meanings: Mapping[str, object], complaint: str) -> Field:
    def quick(text: pl.Expr) -> pl.Expr:
        return text.replace_strict(meanings, default=None)

    def thorough(text: pl.Expr) -> pl.Expr:
        return quick(
            text.str.normalize("NFKC").str.to_lowercase().str.replace(r"[.,]0*$", "").str.replace_all(r"[ _-]", "")
        )

    return Field(quick, thorough, complaint)


def _either(yes: str, no: str, values: tuple[object, object] = (True, False)) -> dict[str, object]:
    return dict.fromkeys(yes.split(), values[0]) | dict.fromkeys(no.split(), values[1])


def _call_data(text: pl.Expr) -> pl.Expr:
    return pl.when(text.str.contains("^0x[0-9a-f]*$")).then(text)


def _any_call_data(text: pl.Expr) -> pl.Expr:
    """Return call data in lower case, up to where it was cut off or stops being hexadecimal."""
    return "0x" + text.str.to_lowercase().str.extract(r"^[0\\]x([0-9a-f]*)")


def _authorizations(cell: pl.Expr) -> pl.Expr:
    """A chain skips a bad signature but holds no bad address, so an entry without a sound one was damaged."""
    is_list = (cell == "[]") | pl.when(cell != "[]").then(cell).str.json_path_match("$[0]").is_not_null()
    addresses = cell.str.count_matches(r'"address"\s*:\s*"\s*(?i:(0x)?[0-9a-f]{40})\s*"')
    return pl.when(is_list & (addresses == cell.str.count_matches("{", literal=True))).then(cell)


def _count(read: Reader) -> Reader:
    return lambda text: read(text).cast(pl.Int64, strict=False)


def amount(unit: str, complaint: str) -> Field:
    def read(text: pl.Expr) -> pl.Expr:
        return numbers.wei(text, unit)

    return Field(numbers.integer if unit == "wei" else read, read, complaint, is_number=True)


_NO_ADDRESS = "is not an address (0x and 40 hexadecimal digits)."
_ZERO = ("0", "0.0")  # what fillna(0) leaves
_YES, _NO = "1 true yes y t 0x1 wahr vrai", "0 false no n f 0x0 falsch faux"
ADDRESS = _hexadecimal(40, _NO_ADDRESS)
_COUNT = Field(_count(numbers.integer), _count(numbers.whole), "is not a whole number.", is_number=True)
_WEI = amount("wei", "is not a whole number of wei.")
_ETH = amount("eth", "is not an amount of ETH.")
_FLAG = _words(_either(_YES, _NO), "is neither 0 nor 1.")
_SUCCESS = _words(
    _either(f"{_YES} success succeeded successful ok", f"{_NO} fail failed failure error reverted error(0)"),
    "says neither success nor failure.",
)
_SPARE_COUNT = replace(_COUNT, complaint="")
_UINT256 = Field(numbers.plain_decimal, numbers.decimal, "is not an amount that a token can hold.", is_number=True)
_TOPIC = _hexadecimal(64, "is not a topic (0x and 64 hexadecimal digits).", absent=(*_ZERO, "0x"))
_TEXT = Field(lambda text: text.str.strip_chars(), lambda text: text, "")
_PHISHING = "phishing phish phisher phishhack fakephishing scam scammer fraud fraudulent malicious illicit"
_NORMAL = "normal benign legit legitimate licit nonphishing notphishing nonfraud honest"

FIELDS = {
    "account": ADDRESS,
    "hash": _hexadecimal(64, "is not a transaction hash.", f"|{GENESIS}_[0-9a-f]{{40}}", _ZERO),
    "block": _COUNT,
    "time": Field(times.unix, times.counted, "is not a date with a time of day, nor a Unix time.", is_number=True),
    "sender": _hexadecimal(40, _NO_ADDRESS, f"|{GENESIS}"),
    "receiver": _hexadecimal(40, _NO_ADDRESS, absent=(*_ZERO, "0x", "contract creation")),
    "created": _hexadecimal(40, _NO_ADDRESS, absent=(*_ZERO, "0x")),
    "wei": _WEI,
    "eth": _ETH,
    "eth_in": _ETH,
    "eth_out": _ETH,
    "exact": _FLAG,
    "fee_wei": _WEI,
    "fee_eth": _ETH,
    "gas_used": _COUNT,
    "gas_price": _COUNT,
    "paid_gas_price": _COUNT,
    "blob_gas_used": _COUNT,
    "blob_gas_price": _COUNT,
    "nonce": _SPARE_COUNT,
    "input": Field(_call_data, _any_call_data, "is not hexadecimal call data.", absent=(*_ZERO, "deprecated")),
    "selector": Field(_call_data, _any_call_data, ""),
    "function": _TEXT,
    "method": _TEXT,
    "authorizations": Field(
        _authorizations,
        lambda text: _authorizations(text.str.replace_all("'", '"')),
        "is not a JSON list of authorizations, each with an address.",
        absent=_ZERO,
    ),
    "kind": _words({kind: kind for kind in ("transfer", "call", "create")}, "is not transfer, call or create."),
    "failed": _FLAG,
    "succeeded": _SUCCESS,
    # Error(1) is a transaction that succeeded although a call inside it failed.
    "error": _words(_either("error(0)", "error(1) success 0"), "is not a status that Etherscan writes."),
    "reverted": _words(
        _either("1 error error(0) error(1) fail", "0 success"), "is not a status that Etherscan writes."
    ),
    "transaction_succeeded": _SUCCESS,
    "refunded": _hexadecimal(40, _NO_ADDRESS, absent=(*_ZERO, "0x")),
    "trace_error": _TEXT,
    "trace_type": _TEXT,
    "call_type": _TEXT,
    "path": _TEXT,
    "token": ADDRESS,
    "token_name": _TEXT,
    "symbol": _TEXT,
    "decimals": _SPARE_COUNT,
    "standard": _TEXT,
    "quantity": _UINT256,
    "whole_units": _UINT256,
    # An id that a spreadsheet rounded would name another NFT.
    "token_id": Field(
        numbers.plain_decimal,
        lambda text: pl.when(text.cast(pl.String).str.contains(r"^(\d+|\d{1,15}\.0)$")).then(numbers.decimal(text)),
        "is not a token's id. If a spreadsheet rounded it, use the original export.",
        is_number=True,
    ),
    "log_index": _COUNT,
    **{f"topic{index}": _TOPIC for index in range(4)},
    "removed": _FLAG,
    "chain": _COUNT,
    "address": ADDRESS,
    "label": _words(
        _either(f"{_PHISHING} {_YES}", f"{_NORMAL} {_NO}", ("phishing", "normal")),
        "is neither phishing (or 1) nor normal (or 0).",
    ),
    "note": _TEXT,
    "phishing_kind": _TEXT,
    "tags": _TEXT,
}
# A plain `value` column, by the unit that its format or the user gave it.
AMOUNT_IN = {
    "wei": amount("wei", "is not a whole number of wei. If the amounts are ETH, pass --unit eth."),
    "gwei": amount("gwei", "is not an amount of gwei."),
    "eth": amount("eth", "is not an amount of ETH. If the amounts are wei, pass --unit wei."),
}
