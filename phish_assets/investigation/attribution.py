"""Follows one account's money through the transfers of the accounts that it reached.

Mixed funds are attributed pro rata: if a third of what an account holds is traced, so is a third of what it sends.
"""

from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import polars as pl

Transfer = dict[str, Any]  # a row of transfers.sql, whose `asset` also names the token's id


@dataclass
class Flow:
    amount: float = 0.0
    hashes: dict[str | None, None] = field(default_factory=dict)  # an ordered set


@dataclass
class Attribution:
    """Amounts are in base units. For each asset, `started` equals all that is `resting` or was `swapped` away."""

    source: str
    followed: Set[str]  # the accounts whose sends carry traced money on
    most_hops: int
    flows: dict[tuple[int, str, str, str | None], Flow] = field(default_factory=lambda: defaultdict(Flow))
    started: dict[str | None, float] = field(default_factory=lambda: defaultdict(float))
    swapped: dict[tuple[str, str | None], float] = field(default_factory=lambda: defaultdict(float))
    # By account and asset: traced money by the hop on which it arrived.
    resting: dict[tuple[str, str | None], dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    _balances: dict[tuple[str, str | None], float] = field(default_factory=lambda: defaultdict(float))

    def follow(self, transfers: pl.DataFrame) -> "Attribution":
        """Take in transfers in time order, those of one transaction together."""
        for hash, rows in groupby(transfers.iter_rows(named=True), lambda row: row["hash"]):
            for together in [list(rows)] if hash else ([row] for row in rows):
                self._transaction(together)
        return self

    def _transaction(self, transfers: list[Transfer]) -> None:
        for transfer in transfers:
            payer, payee, asset = transfer["payer"], transfer["payee"], transfer["asset"]
            traced = self._send(transfer)
            self._balances[payee, asset] += transfer["amount"]
            # What comes back in another asset is the same money.
            returns = [row for row in transfers if row["payee"] == payer and row["asset"] != asset]
            is_swap = bool(returns) and not any(row["payee"] == payer and row["asset"] == asset for row in transfers)
            for hop, amount in traced.items():
                self._record(hop + 1, transfer, amount)
                if not is_swap:
                    self._rest(payee, asset, hop + 1, amount)
                    continue
                self.swapped[payer, asset] += amount
                # The source's own later sends are traced in full, and must not count twice.
                given = sum(row["amount"] for row in transfers if (row["payer"], row["asset"]) == (payer, asset))
                for row in returns if payer != self.source else ():
                    bought = row["amount"] * amount / given
                    self._record(hop + 1, row, bought)
                    self.started[row["asset"]] += bought
                    self._rest(payer, row["asset"], hop, bought)

    def _send(self, transfer: Transfer) -> dict[int, float]:
        """Take a transfer out of its payer's balance, and return its traced part by hop."""
        payer, asset, amount = transfer["payer"], transfer["asset"], transfer["amount"]
        balance = self._balances[payer, asset]
        self._balances[payer, asset] = max(0.0, balance - amount)
        if payer == self.source:
            # Any contract can forge a Transfer event, so an obscure token counts only if the account had some.
            if transfer["size"] is None and not balance:
                return {}
            self.started[asset] += amount
            return {0: amount}
        if payer not in self.followed or (payer, asset) not in self.resting:
            return {}
        # A send larger than the balance that we saw shows unseen income, which is clean.
        held, share = self.resting[payer, asset], amount / max(balance, amount)
        traced = {hop: part * share for hop, part in held.items() if hop < self.most_hops and part}
        for hop, part in traced.items():
            held[hop] -= part
        return traced

    def _rest(self, account: str, asset: str | None, hop: int, amount: float) -> None:
        held = self.resting[account, asset]
        held[hop] = held.get(hop, 0.0) + amount

    def _record(self, hop: int, transfer: Transfer, amount: float) -> None:
        flow = self.flows[hop, transfer["payer"], transfer["payee"], transfer["asset"]]
        flow.amount += amount
        flow.hashes[transfer["hash"]] = None
