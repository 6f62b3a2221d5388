"""The constants of each EVM chain."""

import math
from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class Chain:
    id: int
    name: str
    coin: str
    block_seconds: float
    explorer_site: str | None = None

    def blocks_in(self, span: timedelta) -> int:
        """Return about how many blocks the chain makes in that time."""
        return math.ceil(span.total_seconds() / self.block_seconds)


MAINNET = Chain(1, "Ethereum", "ETH", 12, "https://etherscan.io")
_KNOWN = (
    MAINNET,
    Chain(10, "Optimism", "ETH", 2, "https://optimistic.etherscan.io"),
    Chain(56, "BNB Smart Chain", "BNB", 0.45, "https://bscscan.com"),
    Chain(137, "Polygon", "POL", 2, "https://polygonscan.com"),
    Chain(8453, "Base", "ETH", 2, "https://basescan.org"),
    Chain(42161, "Arbitrum One", "ETH", 0.25, "https://arbiscan.io"),
)


def chain_by_id(id: int) -> Chain:
    """Return the chain with this id. One that we do not know gets mainnet's coin and block time."""
    unknown = Chain(id, f"chain {id}", MAINNET.coin, MAINNET.block_seconds)
    return next((chain for chain in _KNOWN if chain.id == id), unknown)
