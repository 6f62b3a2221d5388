"""What every detector is given, and what it returns."""

from collections.abc import Set
from dataclasses import dataclass

import polars as pl

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.facts import TIME

# One step of a finding, such as a pull of a victim's tokens.
EVIDENCE = pl.Struct(
    {
        "hash": pl.String(),
        "block_time": TIME,
        "shows": pl.String(),  # in an analyst's words
        "victim": pl.String(),
        "counterparty": pl.String(),  # who received the asset, or whom a look-alike imitates
        "asset": pl.String(),  # a token's address; null for the chain's coin
        "amount": pl.String(),  # what the victim lost, in base units; null if nothing
    }
)

# A finding says that one address does one kind of phishing. Only those past their threshold are returned.
FINDINGS = pl.Schema(
    {
        "address": pl.String(),
        "kind": pl.String(),
        "score": pl.Float64(),  # from 0 to 1
        "victims": pl.List(pl.String()),
        "transactions": pl.List(pl.String()),  # their hashes
        "reasons": pl.String(),  # sentences, joined by "; "
        "role": pl.String(),  # the address's part, such as caller, contract, receiver or lookalike
        "urgent": pl.Boolean(),  # someone has just lost money, and may be about to lose more
        "evidence": pl.List(EVIDENCE),
    }
)


@dataclass(frozen=True)
class Context:
    """What is known besides the facts. In an empty home that is only the chain."""

    chain: Chain = MAINNET
    services: Set[str] = frozenset()  # exchanges and other businesses that a list names
    listed: Set[str] = frozenset()  # on a phishing list, or confirmed by the analyst
