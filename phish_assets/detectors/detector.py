"""What a detector is. It observes units of facts, and later judges all that it observed. Both steps are pure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.effects import effects_of
from phish_assets.chain.facts import TIME
from phish_assets.chain.grants import grants
from phish_assets.chain.moves import MOVES, moves_in
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.units import held_accounts
from phish_assets.detectors.standings import Standings

if TYPE_CHECKING:
    from phish_assets.models.package import Model

# What a detector observed. It is data and no prose, and no list or label has a part in it.
EVIDENCE = pl.Schema(
    {
        "sign": pl.String(),
        "address": pl.String(),  # whom it is about
        "role": pl.String(),
        "victim": pl.String(),
        "hash": pl.String(),
        "block_time": TIME,
        "counterparty": pl.String(),  # who received the asset, or whom a look-alike imitates
        "asset": pl.String(),  # a token's address; null for the chain's coin
        "amount": pl.String(),  # what the victim lost, in base units; null if nothing
        "account": pl.String(),  # whose history shows it, if `observe_accounts` found it
    }
)


@dataclass(frozen=True)
class Sign:
    """One thing that a detector looks for. One without a `score` accuses nobody, and only informs the judging."""

    name: str  # unique among all detectors
    description: str
    score: float | None = None
    brief: bool = False  # it is so common that, from blocks, it is kept for a month and not a year
    # It is `brief`, and by itself no alert and no cause of a link. Such evidence is judged only for an address that
    # was asked about or has other evidence, so it must matter only to its own `address` and `counterparty`.
    minor: bool = False


@dataclass(frozen=True)
class Unit:
    """Whole transactions: those of some blocks, or of some accounts' histories. Only the latter have `coverage`."""

    facts: Facts
    chain: Chain = MAINNET
    model: "Model | None" = None  # the payment model, for histories
    predictions: pl.DataFrame | None = None  # that model's, by `address`

    @cached_property
    def accounts(self) -> pl.Series:
        """The accounts whose own history the unit holds."""
        return held_accounts(self.facts)

    @cached_property
    def effects(self) -> pl.DataFrame:
        return effects_of(self.facts, self.chain)

    @cached_property
    def grants(self) -> pl.DataFrame:
        return grants(self.facts)

    @cached_property
    def moves(self) -> pl.DataFrame:
        return moves_in(self.effects, self.facts)


@dataclass(frozen=True)
class Window:
    """Consecutive blocks. The evidence wanted is that from `first` to `last`, and `moves` reach further both ways."""

    moves: pl.LazyFrame  # a move may stand twice
    first: datetime
    last: datetime
    # This detector's evidence from the month before `first`. Beyond its `lookback`, a row may be left out unless its
    # `address` or `victim` takes part in a move from `first` on.
    earlier: pl.DataFrame
    chain: Chain = MAINNET
    calls: pl.LazyFrame = field(default_factory=lambda: MOVES.to_frame().lazy())  # of the same blocks as `moves`


@dataclass(frozen=True)
class Detector:
    """Finds one kind of phishing.

    An observer returns the columns of EVIDENCE and of `details` that it knows. `judge` is given each distinct row
    once, in no order. It returns `finding.STEPS`, in which `sign` is required and `score` defaults to the sign's.

    Of kept blocks it gets all rows about an `address` or none. With a victim's row whose details name an address, it
    also gets those about each such address and about the `counterparty`.
    """

    kind: str
    signs: Sequence[Sign]
    judge: Callable[[pl.DataFrame, Standings], pl.DataFrame]
    # The engine cuts facts into units freely, so each observer's rows may rest on no more than is said here.
    # On blocks and histories: the facts of the row's own transaction, whose `hash` it names.
    observe: Callable[[Unit], pl.DataFrame] | None = None
    # On histories: the coverage of the row's `account`, and the transactions in which that account takes part.
    observe_accounts: Callable[[Unit], pl.DataFrame] | None = None
    # On blocks: the moves of the `lookback` before the row's `block_time`, and earlier evidence.
    observe_window: Callable[[Window], pl.DataFrame] | None = None
    lookback: timedelta = timedelta(0)
    details: Mapping[str, pl.DataType] = field(default_factory=dict)  # further columns: text, numbers, flags or times
    needs: Sequence[str] = ()  # kinds of fact; a unit that has none of them is not observed
    counterparty_is: str = "receiver"  # how a page names a step's counterparty
    # How campaigns name the tie between the accounts that one transaction accuses. None if its steps are willing
    # payments, which show neither teamwork nor a sure victim.
    link: str | None = "same_transaction"

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema({**EVIDENCE, **self.details})
