"""What the user can settle when a file is ambiguous."""

from typing import Literal, TypedDict

from phish_assets.chain.chains import MAINNET, Chain


class Options(TypedDict, total=False):
    """Keyword arguments of every reader. All but `chain` are also options of `phish import`."""

    unit: Literal["wei", "gwei", "eth"] | None  # of an amount column whose name does not say
    date_order: Literal["dmy", "mdy"] | None
    decimal: Literal["point", "comma"] | None
    label: Literal["phishing", "normal", "sanctioned"] | None  # of a list that holds only addresses
    skip_bad: bool  # report bad rows and files instead of raising
    chain: Chain  # the one that the files must be from; mainnet by default


def chain_of(options: Options) -> Chain:
    return options.get("chain", MAINNET)
