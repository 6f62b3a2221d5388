"""Smart accounts: which part of a transaction's call data each of them runs, and where a wrapped call is sent."""

from collections.abc import Callable, Iterable, Iterator

from phish_assets.chain.arguments import Words
from phish_assets.chain.words import ADDRESS_PADDING, DIGITS

# A Safe's execTransaction, and the two ways in which a module makes it act. The third argument is the inner call.
SAFE_CALLS = ("6a761202", "468721a7", "5229073f")
# Calls that make the wallet which receives them act for itself, so the tokens that it moves are its own.
WALLET_CALLS = (
    *SAFE_CALLS,
    "b61d27f6",  # execute(address,uint256,bytes)
    "18dfb3c7",  # executeBatch(address[],bytes[])
    "47e1da2a",  # executeBatch(address[],uint256[],bytes[])
    "34fcd5be",  # executeBatch((address,uint256,bytes)[])
    "3f707e6b",  # execute((address,uint256,bytes)[])
    "e9ae5c53",  # ERC-7579 and ERC-7821: execute(bytes32,bytes)
)
ENTRY_POINTS = [  # ERC-4337's, in versions 0.6, 0.7 and 0.8
    "0x5ff137d4b0fdcd49dca30c7cf57e578a026d2789",
    "0x0000000071727de22e5e9d8baf0edac6f37da032",
    "0x4337084d9e255ff0702461cf8895ce9e3b5ff108",
]
_LONGEST_HEAD = 10  # words before a wrapped call's length: execTransaction has the most
_HEAD_LENGTHS = {head: f"{head * 32:064x}" for head in range(2, _LONGEST_HEAD + 1)}  # as an offset gives them
_ARGUMENTS_START, _ZERO = 10, "0" * DIGITS


def _user_operations(words: Words) -> Iterator[tuple[str, range]]:
    for operation in words.tuples(0):
        yield operation.address(0), operation.follow(3).span()


def _redeemed_delegations(words: Words) -> Iterator[tuple[str, range]]:
    for context, execution in zip(words.tuples(0), words.tuples(2), strict=False):
        if chain := list(context.skip(1).tuples(0)):  # it ends with the account whose authority is used
            yield chain[-1].address(1), execution.span()


# Calls that run other accounts, by selector. Each yields an account, and where the call data that it runs lies.
BUNDLES: dict[str, Callable[[Words], Iterable[tuple[str, range]]]] = {
    "1fad948c": _user_operations,  # ERC-4337's handleOps until version 0.6
    "765e827f": _user_operations,  # and since
    "cef6d209": _redeemed_delegations,  # ERC-7710
}


def wrapped_target(digits: str, start: int) -> str | None:
    """Return the contract that the nested call at `start` is sent to, where the words before it tell that."""

    def before(words: int, length: int = DIGITS) -> str:
        end = start - (words - 1) * DIGITS
        return digits[end - length : end] if end - length >= _ARGUMENTS_START else ""

    def contract(words: int) -> str | None:
        address = before(words, 40)
        return "0x" + address if address[:20].strip("0") else None  # a small number pads like an address

    if before(1) == _ZERO:
        return contract(2)  # ERC-7579 packs the target and the value
    if not before(1).startswith("0" * 52):
        return None
    # ABI: a tuple of `head` words begins with the target, and one of the others points at the call's length.
    fields = set()
    for head, offset in _HEAD_LENGTHS.items():
        fields.add(before(head))
        if offset in fields and before(head + 1).startswith(ADDRESS_PADDING) and contract(head + 1):
            return contract(head + 1)
    # Safe's multiSend packs the operation, target, value and length.
    return contract(3) if before(2) == _ZERO and before(3, 42).startswith("00") else None
