"""Reads a request's values as wallets do. Drainers write an address as a decimal number so that checks miss it."""

import re
from typing import Any

from phish_assets.chain.tokens import show_symbol
from phish_assets.chain.words import MAX_UINT256
from phish_assets.investigation.check.request import Unreadable

MOST_DATA_BYTES = 1_000_000
ADDRESS = re.compile(r"0[xX][0-9a-fA-F]{40}")
_NUMBER = re.compile(r"0[xX][0-9a-fA-F]{0,80}|[0-9]{1,80}")


class Fields:
    """A JSON object, whose getters name the field that is missing or wrong."""

    def __init__(self, values: Any, name: str) -> None:
        if not isinstance(values, dict):
            raise Unreadable(f"{name} is not a JSON object")
        self.values: dict[str, Any] = values

    def has(self, *names: str) -> bool:
        return all(self.values.get(name) is not None for name in names)

    def first(self, *names: str) -> str | None:
        """Return the first of these names that has a value."""
        return next((name for name in names if self.has(name)), None)

    def get(self, name: str) -> Any:
        if not self.has(name):
            raise Unreadable(f"`{name}` is missing")
        return self.values[name]

    def number(self, name: str) -> int:
        return number(self.get(name), f"`{name}`")

    def optional_number(self, *names: str) -> int | None:
        return self.number(name) if (name := self.first(*names)) else None

    def address(self, name: str) -> str:
        return address(self.get(name), f"`{name}`")

    def optional_address(self, *names: str) -> str | None:
        return self.address(name) if (name := self.first(*names)) else None

    def data(self, name: str) -> str:
        return data(self.values.get(name), f"`{name}`")

    def flag(self, name: str) -> bool:
        """Wallets sign any text as true, even "false"."""
        return self.get(name) not in (False, "")

    def part(self, name: str) -> "Fields":
        return Fields(self.get(name), f"`{name}`")

    def items(self, name: str) -> list[Any]:
        """Return a list's entries. A single value counts as a list of one."""
        return found if isinstance(found := self.get(name), list) else [found]

    def parts(self, name: str) -> list["Fields"]:
        return [Fields(entry, f"an entry of `{name}`") for entry in self.items(name)]


def number(value: Any, name: str) -> int:
    found = -1
    if isinstance(value, str) and _NUMBER.fullmatch(text := value.strip().lower()):
        found = int(text[2:] or "0", 16) if text.startswith("0x") else int(text)
    elif type(value) is int or (isinstance(value, float) and value.is_integer()):
        found = int(value)
    if not 0 <= found <= MAX_UINT256:
        raise Unreadable(f"{name} is not a whole number from 0 to 2^256 - 1: {quoted(value)}")
    return found


def address(value: Any, name: str) -> str:
    if isinstance(value, str) and ADDRESS.fullmatch(value.strip()):
        return value.strip().lower()
    is_decimal = type(value) is int or (isinstance(value, str) and value.isdecimal())
    if is_decimal and (found := number(value, name)) < 2**160:
        return f"0x{found:040x}"
    raise Unreadable(f"{name} is not an address: {quoted(value)}")


def data(value: Any, name: str) -> str:
    """Return bytes as lower-case hexadecimal with its 0x."""
    if value is None:
        return "0x"
    try:
        raw = bytes.fromhex(value[2:] if value[:2] in ("0x", "0X") else value)
    except (KeyError, TypeError, ValueError):
        raise Unreadable(f"{name} is not hexadecimal bytes: {quoted(value)}") from None
    if len(raw) > MOST_DATA_BYTES:
        raise Unreadable(f"{name} has over {MOST_DATA_BYTES:,} bytes")
    return "0x" + raw.hex()


def quoted(value: Any) -> str:
    """Return a site's own text, cut short and harmless to show."""
    return f'"{show_symbol(str(value))}"'
