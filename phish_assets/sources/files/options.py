"""What the user can settle when a file is ambiguous."""

from typing import Literal, TypedDict


class Options(TypedDict, total=False):
    """Keyword arguments of every reader. Each is also an option of `phish import`."""

    unit: Literal["wei", "gwei", "eth"] | None  # of an amount column whose name does not say
    date_order: Literal["dmy", "mdy"] | None
    decimal: Literal["point", "comma"] | None
    label: Literal["phishing", "normal", "sanctioned"] | None  # of a list that holds only addresses
    skip_bad: bool  # report bad rows and files instead of raising
