"""Reads a call's ABI-encoded arguments in place. The data may be cut short, or hostile."""

from collections.abc import Iterator
from typing import NamedTuple

from phish_assets.chain.words import ADDRESS_PADDING, DIGITS


class Action(NamedTuple):
    """One thing that a call asks for. `token` defaults to the contract called, and `owner` to its caller."""

    action: str
    receiver: str | None
    amount: int | None
    owner: str | None = None
    token: str | None = None
    token_id: int | None = None


class CallData:
    """A transaction's input as hexadecimal digits."""

    def __init__(self, digits: str) -> None:
        self.digits = digits
        # Many offsets can point at one long array, so all arrays together get as many entries as there are words.
        self.entries_left = len(digits) // DIGITS


class Words:
    """The words from some place in call data on. Reading what is absent or malformed raises ValueError."""

    __slots__ = ("at", "data")

    def __init__(self, data: CallData, at: int) -> None:
        self.data, self.at = data, at

    def word(self, index: int) -> str:
        start = self.at + index * DIGITS
        if len(word := self.data.digits[start : start + DIGITS]) < DIGITS:
            raise ValueError("the data ends too early")
        return word

    def number(self, index: int) -> int:
        return int(self.word(index), 16)

    def address(self, index: int) -> str:
        if not (word := self.word(index)).startswith(ADDRESS_PADDING):
            raise ValueError("the word is no address")
        return "0x" + word[len(ADDRESS_PADDING) :]

    def flag(self, index: int) -> int:
        if (number := self.number(index)) > 1:
            raise ValueError("the word is no flag")
        return number

    def skip(self, words: int) -> "Words":
        return Words(self.data, self.at + words * DIGITS)

    def follow(self, index: int) -> "Words":
        """Return the place to which this field of a tuple points."""
        return Words(self.data, self.at + 2 * self.number(index))

    def array(self, index: int, words: int = 1) -> Iterator["Words"]:
        """Yield each entry of the array in this field, whose entries are that many words long."""
        array = self.follow(index)
        for entry in range(array.number(0)):
            if self.data.entries_left <= 0:
                raise ValueError("the arrays are longer than the data")
            self.data.entries_left -= 1
            yield array.skip(1 + entry * words)

    def tuples(self, index: int) -> Iterator["Words"]:
        """Yield each entry of the array in this field, whose entries vary in length."""
        first = self.follow(index).skip(1)
        return (first.follow(entry) for entry, _ in enumerate(self.array(index)))

    def span(self) -> range:
        """Return where the digits of the `bytes` value that begins here lie."""
        return range(self.at + DIGITS, self.at + DIGITS + 2 * self.number(0))

    def content(self) -> str:
        """Return the digits of the `bytes` value that begins here."""
        if (span := self.span()).stop > len(self.data.digits):
            raise ValueError("the data ends too early")
        return self.data.digits[span.start : span.stop]


def words_of(digits: str) -> Words:
    """Return the words of hexadecimal digits that have no 0x and no selector."""
    return Words(CallData(digits), 0)
