"""The page of any address, and the trace and case file of an address or a transaction."""

from contextlib import suppress
from datetime import date
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, HTTPException, Query, Response

from phish_assets.alerts.labels import label_history
from phish_assets.alerts.queue import PIECE, WAITING, Queue
from phish_assets.clock import today
from phish_assets.crawl import top_up
from phish_assets.crawl.watchlist import watched_addresses
from phish_assets.desk.context import Context, Desk, case_file, redirect
from phish_assets.desk.selection import Selection
from phish_assets.detectors.finding import steps_of
from phish_assets.engine.answers import assess_store
from phish_assets.engine.choosing import chosen_model, night_model
from phish_assets.investigation.ledger import Ledger
from phish_assets.investigation.tracing import HOPS, is_hash, parse_subject, trace, trace_losses
from phish_assets.pages.case import case_page
from phish_assets.pages.explanation import Explanation
from phish_assets.pages.findings import MOST_STEPS
from phish_assets.pages.flows import trace_diagram, traced_amount
from phish_assets.sources.files import parse_address
from phish_assets.store.locks import StoreBusy
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import reading

router = APIRouter(include_in_schema=False)


@router.get("/accounts/{typed}")
def account(context: Context, typed: str, chosen: Annotated[Selection, Query()]) -> Response:
    address, desk = parse_address(typed), context.desk
    queue = desk.queue(chosen.night)
    standings = queue.standings if queue else desk.standings()
    details: dict[str, Any] = {}
    with suppress(StoreBusy):
        home, most = desk.home, None if context.wants_all else MOST_STEPS
        model = night_model(home, night) if (night := chosen.night) else chosen_model(home)
        details = Explanation.of_store(home, address, model, night, desk.links, most=most).page_values()
    return context.page(
        "account",
        **details | {"labels": label_history(desk.home, [address]).to_dicts()},
        **_place_in_review(queue, chosen, address),
        address=address,
        chosen=chosen,
        standing=standings.about([address]).row(0, named=True),
        is_busy=not details,
        is_watched=address in watched_addresses(desk.home),
        trace_url=Selection(night=chosen.night).url(f"/accounts/{address}/trace"),
    )


def warm_up(desk: Desk) -> None:
    """Explain the first alert unseen, so that the analyst's first page need not wait for the model to load."""
    queue, model = desk.queue(), chosen_model(desk.home)
    for address in queue.alerts["address"].head(1) if queue else ():
        Explanation.of_store(desk.home, address, model, None, desk.links, most=1)


def _place_in_review(queue: Queue | None, chosen: Selection, address: str) -> dict[str, Any]:
    """Return the account's alert, its neighbours among the chosen ones, and where a label leads."""
    here = chosen.account_url(address)
    alone: dict[str, Any] = {
        "alert": None,
        "place": None,
        "siblings": [],
        "here": here,
        "onward": here,
        "past_campaign": here,
    }
    if queue is None or (own := queue.alerts.filter(address=address)).is_empty():
        return alone
    alert, alerts = own.row(0, named=True), chosen.alerts(queue).select("address", piece=PIECE, waits=WAITING)
    if (index := alerts["address"].index_of(address)) is None:
        return alone | {"alert": alert}

    def first(rows: pl.DataFrame) -> str | None:
        return chosen.account_url(rows["address"][0]) if rows.height else None

    piece, later = alerts["piece"][index], alerts.slice(index + 1)
    neighbours = {"previous": first(alerts.head(index).reverse()), "next": first(later)}
    return alone | {
        "alert": alert,
        "place": {"number": index + 1, "total": alerts.height, **neighbours},
        "siblings": alerts.filter("waits", piece=piece).remove(address=address)["address"].to_list(),
        "onward": first(later) or chosen.url(),
        "past_campaign": first(later.remove(piece=piece)) or chosen.url(),
    }


@router.get("/accounts/{typed}/trace")
@router.get("/transactions/{typed}")
def money_trail(context: Context, typed: str, night: date | None = None, backward: bool = False) -> Response:
    subject, home = parse_subject(typed), context.desk.home
    with reading(home):
        ledger, standings = Ledger.of_store(home, night), load_standings(home, night)
        found = trace(ledger, standings, subject, backward=backward)
    if found.hops.is_empty() and not (backward or is_hash(subject)):
        # A spender moves its victims' tokens, and none of its own.
        findings = assess_store(home, night or today(), [subject], chosen_model(home)).findings
        if (losses := steps_of(findings.filter(address=subject)).drop_nulls(["victim", "hash", "amount"])).height:
            with reading(home):
                found = trace_losses(ledger, standings, losses)
    starts = found.hops.filter(hop=1)["from_address"].unique().to_list()
    return context.page(
        "trace",
        subject=subject,
        is_transaction=is_hash(subject),
        of_losses=bool(found.hashes) and not is_hash(subject),
        backward=backward,
        night=night,
        hops=HOPS,
        flow=trace_diagram(found, home.chain) if starts == [found.address] and not backward else None,
        ends=[end | {"amount": traced_amount(end), "words": found.words(end["end"])} for end in found.ends.to_dicts()],
        unaccounted=[
            traced_amount(row | {"amount": row["unaccounted"]}) for row in found.totals.to_dicts() if row["unaccounted"]
        ],
    )


@router.get("/cases/{typed}")
def case(context: Context, typed: str) -> Response:
    subject = parse_subject(typed)
    return case_file(case_page(context.desk.home_with_long_timeout, subject), subject)


@router.post("/accounts/{typed}/fetch")
def fetch(context: Context, typed: str) -> Response:
    address = parse_address(typed)
    if behind := top_up(context.desk.home_with_long_timeout, [address], context.desk.live):
        raise HTTPException(502, f"The history of {address} could not be brought up to date. {behind[address]}")
    return redirect(f"/accounts/{address}")
