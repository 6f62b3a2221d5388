"""The desk's JSON."""

from datetime import date, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from phish_assets.desk.context import LONGEST_NOTE, Context
from phish_assets.desk.selection import Selection
from phish_assets.pages.explanation import decisions_of
from phish_assets.sources.files import parse_address

Label = Literal["phishing", "normal", "unsure"]


class Problem(BaseModel):
    detail: str


router = APIRouter(
    prefix="/api",
    responses={
        400: {"model": Problem, "description": "A bad address, or a night that was not run."},
        503: {"model": Problem, "description": "The store is being written to. Try again."},
    },
)


class AlertQuery(Selection):
    limit: int = Field(1000, ge=1, le=10_000, description="Alerts on a page.")


class Alert(BaseModel):
    rank: int | None = Field(description="Among the open alerts.")
    id: str
    address: str
    status: Literal["new", "changed", "unchanged", "cleared"]
    standing: str
    kinds: list[str]
    urgent: bool
    campaign: str | None
    score: float | None
    eth_received: float | None = Field(description="Null if its history is not held.")
    senders: int | None
    victims: int | None
    losses: str | None
    last_active: datetime | None
    known_label: str | None
    lists: str | None
    name: str | None
    note: str | None
    author: str | None
    labelled_on: date | None
    crawl_date: date
    first_flagged: date
    change: str | None
    reopened: str | None = Field(description="What ended its dismissal.")
    reasons: str


class Account(BaseModel):
    """The row of `phish score`."""

    model_config = ConfigDict(extra="allow")

    address: str
    score: float | None
    verdict: Literal["phishing", "not_flagged", "too_little_history"]
    transactions: int
    history_until: datetime | None
    complete: bool
    known_label: str | None
    model: str
    kinds: list[str]
    decision: Literal["block", "review", "allow"]
    decision_reason: str
    reasons: str


class Statement(BaseModel):
    label: Label
    note: str | None = Field(None, max_length=LONGEST_NOTE)
    kind: str | None = Field(None, description="The kind of phishing, such as `approval_theft`.")
    confirmed: bool = Field(False, description="Needed to label a known service as phishing.")


class Stated(BaseModel):
    address: str
    label: Label | None
    previous: Label | None
    note: str | None
    author: str | None
    lists: str | None


@router.get("/alerts")
def alerts(context: Context, chosen: Annotated[AlertQuery, Query()], response: Response) -> list[Alert]:
    """A page of a night's alerts, in the order of review. `X-Total-Count` says how many match."""
    rows, total = [], 0
    if queue := context.desk.queue(chosen.night):
        matching = chosen.alerts(queue).with_columns(crawl_date=queue.night).select(*Alert.model_fields)
        total, start = matching.height, min((chosen.page - 1) * chosen.limit, matching.height)
        rows = matching.slice(start, chosen.limit).to_dicts()
        if start + chosen.limit < total:
            response.headers["Link"] = f'<{chosen.url("/api/alerts", page=chosen.page + 1)}>; rel="next"'
    response.headers["X-Total-Count"] = str(total)
    return [Alert(**row) for row in rows]


@router.get("/accounts/{address}")
def account(context: Context, address: str) -> Account:
    """Any address's verdict and decision, from what the store holds. Nothing is fetched."""
    wanted, desk = parse_address(address), context.desk
    return Account(**decisions_of(desk.home_with_long_timeout, [wanted], "api").row(0, named=True))


@router.put("/labels/{address}", responses={409: {"model": Problem, "description": "It is a known service."}})
def put_label(context: Context, address: str, statement: Statement) -> Stated:
    """Confirm an account as phishing, dismiss it as normal, or mark it unsure."""
    stated = context.label(
        [parse_address(address)], statement.label, statement.note, statement.confirmed, statement.kind
    )
    return Stated(**stated.row(0, named=True))


@router.delete("/labels/{address}")
def delete_label(context: Context, address: str) -> Stated:
    """Take an account's label back, so that the lists apply again. Its history stays."""
    return Stated(**context.label([parse_address(address)], None, None, confirmed=False).row(0, named=True))
