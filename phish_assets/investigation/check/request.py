"""A wallet request once it is read: the calls that it makes, and the changes that it would bring about."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

UNKNOWN_SIGNER = "0x5e1dc0a7b3f49d26e8a1c57f0b9364d2a7e81c3f"  # stands in for a sender that the request leaves out
MOST_WEI = 10**38 - 1  # what a fact can hold, and more than any chain has

Decision = Literal["block", "review", "allow"]


class Unreadable(ValueError):
    """A request that cannot be understood. The message names the part that is wrong."""


class Call(NamedTuple):
    sender: str
    to: str | None  # None creates a contract
    value: int = 0
    data: str = "0x"
    runs_as_sender: bool = False  # a delegate call
    implied: bool = False  # another call's data holds it
    unwrapped: bool = False  # the calls that its data holds stand beside it
    only_revokes: bool = False


class Change(NamedTuple):
    """One thing that would happen to the signer's assets or account."""

    type: Literal["send", "receive", "grant", "revoke", "control"]
    counterparty: str | None  # who gets the asset or the power; None if that may be anyone
    asset: str | None = None  # None for the coin; under `control`, the account that is handed over
    amount: int | None = None  # in base units; None for all that there is
    token_id: int | None = None
    nft: bool = False
    expires: int | None = None  # Unix time
    by_signature: bool = False  # nothing shows on the chain until it is used
    hidden: bool = False  # another contract does it, so that a wallet shows nothing of it
    power: str | None = None  # under `control`, what the counterparty becomes


class Order(NamedTuple):
    """`asks` are the least that must be paid for what it `gives`, each with its recipient as the counterparty."""

    owner: str
    gives: list[Change]
    asks: list[Change]


class Concern(NamedTuple):
    rule: str
    decision: Decision
    reason: str


class Outcome(NamedTuple):
    """What a node's simulation did to the signer: each asset's net change, and who ended up with what left."""

    changes: list[Change]
    takers: dict[str | None, list[str]]  # by asset, the one who got most first


@dataclass
class Request:
    signer: str = UNKNOWN_SIGNER
    chain_id: int | None = None
    calls: list[Call] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)
    of_others: list[tuple[str, Change]] = field(default_factory=list)  # what it does to another owner's assets
    mentions: list[str] = field(default_factory=list)  # the addresses in a typed message
    description: str | None = None  # of a request that has neither calls nor changes
    concerns: list[Concern] = field(default_factory=list)  # what its form alone says against it
    unchecked: list[str] = field(default_factory=list)
    outcome: Outcome | None = None
    reverts: bool = False
    has_code: dict[str, bool] = field(default_factory=dict)  # as a node told of its counterparties

    @property
    def all_changes(self) -> list[Change]:
        """What it states, and what the simulation adds."""
        return self.changes + self.outcome.changes if self.outcome else self.changes
