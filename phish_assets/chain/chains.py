"""The constants of each EVM chain."""

import math
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple

from phish_assets.errors import PhishError


class Moment(NamedTuple):
    """A block's number and Unix time."""

    block: int
    seconds: int


@dataclass(frozen=True)
class Chain:
    id: int
    name: str
    coin: str
    block_seconds: float
    explorer_site: str | None = None
    steady_since: Moment | None = None  # from this block on, blocks come only at multiples of `block_seconds`
    missed_slots: float = 0  # the greatest share of those times that has had no block

    def blocks_in(self, span: timedelta) -> int:
        """Return about how many blocks the chain makes in that time."""
        return math.ceil(span.total_seconds() / self.block_seconds)


MAINNET = Chain(1, "Ethereum", "ETH", 12, "https://etherscan.io", Moment(15_537_394, 1_663_224_179), 0.02)
KNOWN_CHAINS = (
    MAINNET,
    Chain(10, "Optimism", "ETH", 2, "https://optimistic.etherscan.io", Moment(105_235_063, 1_686_068_903)),
    Chain(56, "BNB Smart Chain", "BNB", 0.45, "https://bscscan.com"),
    Chain(137, "Polygon", "POL", 2, "https://polygonscan.com"),
    Chain(8453, "Base", "ETH", 2, "https://basescan.org", Moment(0, 1_686_789_347)),
    Chain(42161, "Arbitrum One", "ETH", 0.25, "https://arbiscan.io"),
    Chain(11155111, "Sepolia", "ETH", 12, "https://sepolia.etherscan.io"),
    Chain(31337, "a local test chain", "ETH", 12),  # anvil's and Hardhat's
)


def chain_by_id(id: int, coin: str | None = None, block_seconds: float | None = None) -> Chain:
    """Return the chain with this id. One that we do not know needs its `coin` and `block_seconds`."""
    if known := next((chain for chain in KNOWN_CHAINS if chain.id == id), None):
        return replace(known, coin=coin or known.coin, block_seconds=block_seconds or known.block_seconds)
    if coin and block_seconds:
        return Chain(id, f"chain {id}", coin, block_seconds)
    missing = [
        *([] if coin else ["PHISH_CHAIN_COIN to its coin's symbol"]),
        *([] if block_seconds else ["PHISH_BLOCK_SECONDS to the time between its blocks"]),
    ]
    raise PhishError(f"Chain {id} (PHISH_CHAIN_ID) is not a known one. Set {', and '.join(missing)}.")


def chain_name(id: int) -> str:
    return next((chain.name for chain in KNOWN_CHAINS if chain.id == id), f"chain {id}")
