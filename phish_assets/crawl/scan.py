"""Reads a run of blocks, and keeps of them only what discovery needs."""

from collections.abc import Set
from dataclasses import dataclass, field

import polars as pl

from phish_assets.sources.live.failures import SourceError
from phish_assets.sources.live.rpc import Block, RpcClient

PAYMENTS = pl.Schema({"sender": pl.String(), "receiver": pl.String()})


@dataclass
class Scan:
    phishing: Set[str]
    followed: Set[str]
    max_transactions: int

    blocks: int = 0
    failure: SourceError | None = None
    active: set[str] = field(default_factory=set)  # followed accounts that sent or received
    oversized: set[str] = field(default_factory=set)  # senders whose nonce shows that they would be cut short
    _payments: list[pl.DataFrame] = field(default_factory=list)

    @property
    def payments(self) -> pl.DataFrame:
        """Who sent ETH to whom: in a plain transfer, or in any way if one of them is a phishing account."""
        return pl.concat([PAYMENTS.to_frame(), *self._payments]).unique()

    def read(self, chain: RpcClient, numbers: range) -> None:
        """Take in the blocks in order, up to the first that cannot be had, so that no gap is ever passed."""
        batches = [numbers[start : start + chain.batch_size] for start in range(0, len(numbers), chain.batch_size)]
        with chain.endpoint.map_concurrently(chain.blocks, batches) as answers:
            try:
                for blocks in answers:
                    for block in blocks:
                        self._add(block)
            except SourceError as error:
                self.failure = error

    def _add(self, block: Block) -> None:
        payments = []
        for sender, receiver, nonce, has_value, has_input in block.transactions:
            self.active.update(address for address in (sender, receiver) if address and address in self.followed)
            if nonce >= self.max_transactions:
                self.oversized.add(sender)
            with_phishing = sender in self.phishing or receiver in self.phishing
            # Transactions without value cost a stranger nearly nothing, so they prove no dealings.
            if has_value and receiver not in (None, sender) and (with_phishing or not has_input):
                payments.append((sender, receiver))
        self._payments.append(pl.DataFrame(payments, PAYMENTS, orient="row"))
        self.blocks += 1
