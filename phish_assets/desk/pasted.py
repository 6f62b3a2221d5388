"""Addresses as people paste them: from a spreadsheet, a chat, a link or JSON."""

import re
import unicodedata
from dataclasses import dataclass

MOST_ADDRESSES = 10_000
# Whatever starts as an address does, with the dots of a shortened one, or has an address's length without its "0x".
_CANDIDATE = re.compile(r"(?<![0-9a-z])(?:0x[0-9a-z]*(?:(?:…|\.\.+)[0-9a-z]+)?|[0-9a-f]{40}(?![0-9a-z]))")
_ADDRESS = re.compile(r"(?:0x)?([0-9a-f]{40})")
_HASH = re.compile(r"0x[0-9a-f]{64}")


@dataclass(frozen=True)
class BadLine:
    number: int
    text: str
    problem: str


def read_pasted(text: str) -> tuple[list[str], list[BadLine]]:
    """Return the addresses in a text, each once, and the lines that hold none or a broken one."""
    addresses, bad = dict[str, None](), []
    for number, line in enumerate(text.splitlines(), 1):
        plain = "".join(letter for letter in line.lower() if unicodedata.category(letter) != "Cf")
        words = [word for word in _CANDIDATE.findall(plain) if not _HASH.fullmatch(word)]
        whole = [f"0x{found[1]}" for word in words if (found := _ADDRESS.fullmatch(word))]
        addresses |= dict.fromkeys(whole)
        if broken := [word for word in words if not _ADDRESS.fullmatch(word)]:
            rest = "; the rest of the line was read" if whole else ""
            bad.append(BadLine(number, line.strip(), f"{broken[0][:80]} is not 0x and 40 hex digits{rest}"))
        elif plain.strip() and not whole:
            what = "a transaction's hash, and no address" if _HASH.search(plain) else "no address"
            bad.append(BadLine(number, line.strip(), f"it holds {what}"))
    return list(addresses), bad
