"""The page of any address, and its trace."""

from contextlib import suppress
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, HTTPException, Query, Response

from phish_assets.alerts.labels import label_history
from phish_assets.alerts.queue import PIECE, WAITING, Queue
from phish_assets.crawl import top_up
from phish_assets.crawl.watchlist import watched_addresses
from phish_assets.desk.context import Context, Desk, redirect
from phish_assets.desk.selection import Selection
from phish_assets.engine.choosing import chosen_model, night_model
from phish_assets.investigation.ledger import Ledger
from phish_assets.investigation.tracing import ENDS, HOPS, trace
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
def money_trail(context: Context, typed: str, chosen: Annotated[Selection, Query()]) -> Response:
    address, home = parse_address(typed), context.desk.home
    standings = load_standings(home, chosen.night)
    with reading(home):
        found = trace(Ledger.of_store(home, chosen.night), standings, address)
    lost = found.ends.filter(accounted=False).group_by("asset", maintain_order=True).agg(pl.col("amount").sum())
    return context.page(
        "trace",
        address=address,
        hops=HOPS,
        flow=trace_diagram(found, home.chain) if found.hops.height else None,
        ends=[end | {"amount": traced_amount(end), "words": ENDS[end["end"]][1]} for end in found.ends.to_dicts()],
        unaccounted=[*map(traced_amount, lost.to_dicts())],
    )


@router.post("/accounts/{typed}/fetch")
def fetch(context: Context, typed: str) -> Response:
    address = parse_address(typed)
    if behind := top_up(context.desk.home_with_long_timeout, [address], context.desk.live):
        raise HTTPException(502, f"The history of {address} could not be brought up to date. {behind[address]}")
    return redirect(f"/accounts/{address}")
