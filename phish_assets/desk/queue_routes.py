"""The queue, the search box, and labelling."""

from datetime import datetime
from functools import partial
from typing import Annotated, Literal
from urllib.parse import urlencode, urlsplit

import polars as pl
from fastapi import APIRouter, Form, HTTPException, Query, Response
from pydantic import BaseModel, Field

from phish_assets.alerts.labels import NeedsConfirmation, label_history, settled_otherwise, undo_labels
from phish_assets.alerts.queue import ALERT_ID, CAMPAIGN_ID, VIEWS, WAITING, addresses_of_alerts, pieces_of_work
from phish_assets.alerts.victims import each_loss_once
from phish_assets.desk.context import LONGEST_NOTE, Context, LocalUrl, page_of, redirect
from phish_assets.desk.selection import Selection
from phish_assets.investigation.tracing import is_hash, parse_subject
from phish_assets.pages.findings import shown_steps
from phish_assets.pages.health import night_conditions
from phish_assets.sources.files import parse_address, parse_addresses

PAGE_SIZE = 25
_STATUSES = {name: name.capitalize() for name in VIEWS} | {
    "open": "To review",
    "listed": "Already listed",
    "planted": "Minor",
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def queue(context: Context, chosen: Annotated[Selection, Query()]) -> Response:
    if not (queue := context.desk.queue(chosen.night)):
        advice = (
            "Alerts appear here once a night has been run. Bring data with `phish import` or set an explorer's key, "
            "and then start `phish run`. To look around first, `phish demo` makes a simulated home.\n"
            "Screening addresses and scanning a customer's exports work already."
        )
        return context.page("problem", title="No alerts yet", message=advice, retries=False)
    alerts, nights = chosen.alerts(queue), queue.raised.nights
    shown, page, pages = page_of(pieces_of_work(alerts) if chosen.is_grouped else alerts, chosen.page, PAGE_SIZE)
    counts = chosen.of_any_status(queue).select(**{name: view.sum() for name, view in VIEWS.items()})
    kinds = sorted({*queue.alerts["kinds"].explode().drop_nulls().unique(), *filter(None, [chosen.kind])})
    hits = each_loss_once(queue.watch_hits(recent=True))
    return context.page(
        "queue",
        chosen=chosen.model_copy(update={"page": page}),
        night=queue.night,
        troubles=[one for one in night_conditions(context.desk.home, nights[-1]) if one.tone == "bad"],
        waiting=chosen.of_any_status(queue).filter(WAITING)["address"].to_list() if chosen.campaign else [],
        alerts=shown.to_dicts(),
        pages=pages,
        counts=counts.row(0, named=True),
        statuses=_STATUSES,
        nights=[("", "Newest"), *((night, night) for night in reversed(nights))],
        kinds=[("", "All"), *((kind, kind.replace("_", " ").capitalize()) for kind in kinds)],
        watched=shown_steps(hits, context.desk.home.chain, context.desk.links) if queue.night == nights[-1] else [],
    )


@router.get("/search")
def search(context: Context, q: str = "") -> Response:
    text = q.strip()
    if CAMPAIGN_ID.fullmatch(text):
        return redirect(Selection(status="all", campaign=f"C-{text[2:].lower()}").url())
    if ALERT_ID.fullmatch(text):
        queue = context.desk.queue()
        for address in queue.alerts.filter(id=f"A-{text[2:].lower()}")["address"] if queue else ():
            return redirect(f"/accounts/{address}")  # from memory, also while the store is busy
        return redirect(f"/accounts/{addresses_of_alerts(context.desk.home, [text])[text]}")
    if not text.lower().startswith("0x"):
        if _matching(label_history(context.desk.home), text).height:
            return redirect(_with_query("/labels", q=text))
        forms = "an address (`0x` and 40 digits), an alert's id (`A-3f9c01d7e2`) or a campaign's (`C-…`)"
        raise HTTPException(400, f'"{text[:80]}" is not {forms}, and no note has these words.')
    subject = parse_subject(text)
    return redirect(f"/transactions/{subject}" if is_hash(subject) else f"/accounts/{subject}")


class LabelForm(BaseModel):
    address: str = ""  # none, for a whole campaign
    label: Literal["phishing", "normal", "unsure", "none"]
    note: str = Field("", max_length=LONGEST_NOTE)
    siblings: str = ""  # the campaign's other alerts, as the analyst saw them
    confirmed: bool = False
    back: LocalUrl = "/"
    onward: LocalUrl = "/"
    past_campaign: LocalUrl = "/"


@router.post("/labels")
def label(context: Context, form: Annotated[LabelForm, Form()]) -> Response:
    verdict, siblings = None if form.label == "none" else form.label, parse_addresses(form.siblings.split())
    # The page may be older than a colleague's label, so this is settled here.
    spared = settled_otherwise(context.desk.home, siblings, verdict)
    own = [parse_address(form.address)] if form.address or not siblings else []
    if not (addresses := [*own, *(address for address in siblings if address not in spared)]):
        return redirect(_with_query(form.back, spared=len(spared)))
    try:
        stated = context.label(addresses, verdict, form.note, form.confirmed)
    except NeedsConfirmation as question:
        return context.page("confirm", 409, question=str(question), form=form.model_dump())
    onward = form.back if form.label == "none" else form.past_campaign if form.siblings else form.onward
    return redirect(_with_query(onward, done=stated["stated_at"][0].isoformat(), back=form.back, spared=len(spared)))


@router.post("/labels/undo")
def undo(
    context: Context,
    stated_at: Annotated[datetime, Form()],
    back: Annotated[LocalUrl, Form()] = "/",
    address: Annotated[str, Form()] = "",
) -> Response:
    undone = undo_labels(context.desk.home, stated_at.replace(tzinfo=None), context.signature, address)
    context.renew_report()
    return redirect(_with_query(back, undone=str(undone)))


@router.get("/labels")
def labels(context: Context, page: int = 1, q: str = "") -> Response:
    history = label_history(context.desk.home).with_columns(is_newest=pl.col("address").is_first_distinct())
    shown, page, pages = page_of(_matching(history, q), page)
    url = partial(_with_query, "/labels", q=q)
    return context.page("labels", statements=shown.to_dicts(), page=page, pages=pages, url=url, q=q)


def _matching(history: pl.DataFrame, text: str) -> pl.DataFrame:
    """Return the statements that have each word of a text in their note, author, address or label."""
    said = pl.concat_str("note", "author", "address", "label", separator=" ", ignore_nulls=True).str.to_lowercase()
    return history.filter(True, *(said.str.contains(word, literal=True) for word in text.lower().split()))


def _with_query(url: str, **values: object) -> str:
    """Return the URL with further parameters, but for those that are empty."""
    parts = urlsplit(url)
    added = urlencode({name: value for name, value in values.items() if value})
    return parts._replace(query="&".join(filter(None, [parts.query, added]))).geturl()
