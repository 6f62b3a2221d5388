"""The bodies that the service takes and gives, as OpenAPI describes them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from phish_assets.investigation.check.request import Decision

MOST_REQUESTS = 100
MOST_ROWS = 10_000
ROWS = "Rows in any layout that `phish import` reads, such as an explorer's `txlist` and `tokentx` together"


class WalletRequest(BaseModel):
    method: str = Field(examples=["eth_sendTransaction"])
    params: list[Any]
    origin: str | None = Field(None, description="The site that asks, to compare with the one that a sign-in names")
    history: list[dict[str, Any]] | None = Field(None, description=f"The signer's own. {ROWS}", max_length=MOST_ROWS)


class Change(BaseModel):
    type: Literal["send", "receive", "grant", "revoke", "control"]
    asset: str | None = Field(description="A token, or null for the coin; under `control`, the account")
    amount: str | None = Field(description="In base units; null for all that there is")
    token_id: str | None
    counterparty: str | None


class Answer(BaseModel):
    decision: Decision
    reasons: str
    effects: str
    unchecked: str = Field(description="What could not be looked at; empty if nothing")
    rules: list[str]
    changes: list[Change]


class Finding(BaseModel):
    kind: str
    score: float
    reasons: str
    signs: list[str]


class Account(BaseModel):
    address: str
    decision: Decision
    reasons: str
    name: str | None
    findings: list[Finding]
    unchecked: str


class History(BaseModel):
    account: str | None = Field(None, description="Whose rows they are; needed if the rows do not show it")
    rows: list[dict[str, Any]] = Field(description=ROWS, max_length=MOST_ROWS)


class HiddenRow(BaseModel):
    account: str
    hash: str | None
    block_time: datetime | None
    from_address: str | None
    to_address: str | None
    asset: str | None
    token_id: str | None
    amount: str | None
    sign: str
    reason: str


class Hidden(BaseModel):
    hide: list[HiddenRow]


class Health(BaseModel):
    status: Literal["ok", "empty", "stale"]
    problems: list[str]
    data_age_seconds: float | None
    head_age_seconds: float | None
    chain_id: int
    simulated: bool
