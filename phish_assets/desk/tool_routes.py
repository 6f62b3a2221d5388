"""Screening a list, checking wallet requests, the watchlist and the health of the whole."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Form, Response

from phish_assets.alerts.raised import alert_nights
from phish_assets.alerts.victims import each_loss_once
from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.clock import now, today
from phish_assets.crawl import top_up
from phish_assets.crawl.watchlist import set_watched, watchlist
from phish_assets.desk.context import MOST_ROWS, Context, LocalUrl, RequestContext, download, page_of, redirect
from phish_assets.desk.pasted import MOST_ADDRESSES, BadLine, read_pasted
from phish_assets.errors import PhishError
from phish_assets.investigation.check.checking import check_with_home
from phish_assets.investigation.check.parsing import split_requests
from phish_assets.investigation.decisions import worst_first
from phish_assets.pages.explanation import decisions_of
from phish_assets.pages.findings import shown_steps
from phish_assets.pages.health import conditions
from phish_assets.pages.status import status
from phish_assets.store.locks import StoreBusy
from phish_assets.store.warehouse import reading

_TOO_MANY = f"That is over {MOST_ADDRESSES:,} addresses. Use `phish {{}} --accounts FILE` for more."

router = APIRouter(include_in_schema=False)


@dataclass(frozen=True)
class Screening:
    text: str
    unread: list[BadLine]
    decided: pl.DataFrame  # the rows of `phish score`, worst first
    at: datetime


@router.get("/screen")
def screen_form(context: Context) -> Response:
    return _screen_page(context)


@router.post("/screen")
def screen(context: Context, addresses: Annotated[str, Form()] = "") -> Response:
    desk, (wanted, unread) = context.desk, read_pasted(addresses)
    if len(wanted) > MOST_ADDRESSES:
        return _screen_page(context, 400, text=addresses, problem=_TOO_MANY.format("score"))
    if not wanted:
        return _screen_page(context, 400, text=addresses, unread=unread, problem="No address was found.")
    try:
        unchecked = top_up(desk.home_with_long_timeout, wanted, desk.live)
        decided = decisions_of(desk.home_with_long_timeout, wanted, "desk", unchecked)
    except PhishError as error:
        return _screen_page(context, 503 if isinstance(error, StoreBusy) else 400, text=addresses, problem=str(error))
    size = len(addresses) + int(decided.estimated_size())
    return redirect(f"/screen/{desk.screenings.add(Screening(addresses, unread, worst_first(decided), now()), size)}")


@router.get("/screen/{id}")
def screen_result(context: Context, id: str) -> Response:
    result = context.desk.screenings[id]
    rows = result.decided.to_dicts()
    return _screen_page(context, text=result.text, unread=result.unread, rows=rows, id=id, at=result.at)


@router.get("/screen/{id}/decisions.{format}")
def screen_table(context: Context, id: str, format: Literal["csv", "json"]) -> Response:
    return download(context.desk.screenings[id].decided, "decisions", format)


def _screen_page(context: RequestContext, status: int = 200, **values: Any) -> Response:
    blank = {"most": MOST_ADDRESSES, "text": "", "rows": [], "unread": [], "problem": None}
    return context.page("screen", status, **blank | values)


@router.get("/check")
def check_form(context: Context) -> Response:
    return context.page("check", most=MOST_ROWS, text="", answers=[])


@router.post("/check")
def check(context: Context, requests: Annotated[str, Form()]) -> Response:
    pasted = split_requests(requests.encode(errors="replace"))
    if not 0 < len(pasted) <= MOST_ROWS:
        raise PhishError(f"Paste from 1 to {MOST_ROWS} requests. Use `phish check` for more.")
    answers = check_with_home(context.desk.home_with_long_timeout, context.desk.live, pasted)
    return context.page("check", most=MOST_ROWS, text=requests, answers=answers.to_dicts())


@router.get("/watchlist")
def watched_accounts(context: Context, page: int = 1) -> Response:
    return _watchlist_page(context, page)


@router.post("/watchlist")
def watch(
    context: Context,
    watched: Annotated[bool, Form()],
    addresses: Annotated[str, Form()] = "",
    back: Annotated[LocalUrl, Form()] = "/watchlist",
) -> Response:
    wanted, unread = read_pasted(addresses)
    if len(wanted) > MOST_ADDRESSES:
        return _watchlist_page(context, status=400, text=addresses, problem=_TOO_MANY.format("watch"))
    if ZERO_ADDRESS in wanted:
        return _watchlist_page(context, status=400, text=addresses, problem="The zero address is not an account.")
    changed = set_watched(context.desk.home, today(), wanted, watched)
    if unread:
        return _watchlist_page(context, text="\n".join(line.text for line in unread), unread=unread, added=changed)
    return redirect(back)


def _watchlist_page(context: RequestContext, page: int = 1, status: int = 200, **values: Any) -> Response:
    desk, queue = context.desk, context.desk.queue()
    accounts = watchlist(desk.home_with_long_timeout, today())
    hits = shown_steps(each_loss_once(queue.watch_hits()), desk.home.chain, desk.links) if queue else []
    shown, page, pages = page_of(accounts, page)
    return context.page(
        "watchlist",
        status,
        **{"text": "", "unread": [], "problem": None} | values,
        accounts=shown.to_dicts(),
        total=accounts.height,
        hits=hits,
        has_webhook=bool(desk.settings.webhook_url) and not desk.home.is_simulated,
        page=page,
        pages=pages,
        url="/watchlist?page={page}".format,
    )


@router.get("/health")
def health(context: Context) -> Response:
    desk, details = context.desk, None
    with suppress(StoreBusy), reading(desk.home):
        details = status(desk.home, max(alert_nights(desk.home), default=None), today(), desk.settings)
    found = conditions(desk.home, details, desk.settings, desk.live)
    return context.page("health", **details or {}, conditions=found, is_busy=not details)
