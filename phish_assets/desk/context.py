"""What every route of the desk is given."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import TYPE_CHECKING, Annotated, Any

import polars as pl
from fastapi import BackgroundTasks, Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from pydantic import AfterValidator

from phish_assets.alerts.labels import STATEMENTS, present_charges, state_labels
from phish_assets.alerts.queue import Queue
from phish_assets.alerts.raised import NoNight, raised_now
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.desk.results import Results
from phish_assets.detectors.dismissals import charges
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among
from phish_assets.pages.links import Links
from phish_assets.pages.rendering import UNCUT, render
from phish_assets.pages.report import refresh_report
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.locks import StoreBusy
from phish_assets.store.nights import last_night
from phish_assets.store.records import LABELS
from phish_assets.store.standings import load_standings
from phish_assets.tables import as_csv, as_json

if TYPE_CHECKING:
    from phish_assets.desk.scan_routes import Upload
    from phish_assets.desk.tool_routes import Screening

HELD_BYTES = 300 * 10**6  # of uploads, and likewise of screenings
LONGEST_NOTE = 2000
PATIENCE_SECONDS = 15  # for work that the analyst asked for and expects to take a while
GLANCE_SECONDS = 0.05  # for the store, where what it last said will do
QUIET_SECONDS = 3  # without a label, before the report is written again
MOST_ROWS = 100  # of a table's page


def _on_this_site(url: str) -> str:
    is_local = url.startswith("/") and url[1:2] not in ("/", "\\") and url.isprintable()
    return url if is_local else "/"


LocalUrl = Annotated[str, AfterValidator(_on_this_site)]


@dataclass
class Desk:
    """`home` gives up on a busy store quickly. `tools` has the addresses of Dagster and MLflow.

    While a night runs or the store is busy, the queue and the standings are those last seen, under the labels of now.
    """

    home: Home
    settings: ReviewSettings
    live: LiveSettings
    tools: dict[str, str]
    screenings: "Results[Screening]" = field(default_factory=lambda: Results(HELD_BYTES), init=False)
    scans: "Results[Upload]" = field(default_factory=lambda: Results(HELD_BYTES), init=False)
    _queue: Queue | None = field(default=None, init=False)
    _standings: Standings | None = field(default=None, init=False)

    @property
    def home_with_long_timeout(self) -> Home:
        return replace(self.home, lock_timeout_seconds=PATIENCE_SECONDS)

    def standings(self) -> Standings:
        try:
            self._standings = load_standings(self._home_beside(self._standings))
        except StoreBusy:
            if not self._standings:
                raise
            return self._standings.with_labels(LABELS.whole(self.home))
        return self._standings

    def queue(self, night: date | None = None) -> Queue | None:
        """Return a night's queue, or the newest one if any night has been run."""
        if night:
            return Queue.of(self.home, night)
        last, standings = self._queue, self.standings()
        if last and (run := last_night(self.home)) and run.status == "running":
            return Queue.under(last.raised, standings)  # each of its loads would have the alerts judged again
        try:
            raised = raised_now(self._home_beside(last))
        except NoNight:
            return None
        except StoreBusy:
            if not last:
                raise
            return Queue.under(last.raised, standings)
        if not last or last.raised is not raised:
            last = self._queue = Queue.under(raised, raised.standings)
        return last

    def charges_against(self, home: Home, addresses: list[str]) -> pl.DataFrame | None:
        """Return what a dismissal of the addresses knows of, or None if only a busy store could tell."""
        with suppress(StoreBusy):
            if queue := self.queue():
                findings = queue.raised.findings.filter(among("address", addresses))
                if findings["address"].n_unique() == len(addresses):
                    return charges(findings)
            return present_charges(home, addresses)
        return None

    def _home_beside(self, remembered: object) -> Home:
        return replace(self.home, lock_timeout_seconds=GLANCE_SECONDS) if remembered else self.home

    @property
    def links(self) -> Links:
        return replace(Links.of(self.home, self.settings), desk="")

    @property
    def can_fetch(self) -> bool:
        return self.live.has_explorer and not self.home.is_simulated


class RequestContext:
    def __init__(self, request: Request, tasks: BackgroundTasks) -> None:
        self.request, self.tasks = request, tasks
        self.desk: Desk = request.app.state.desk

    @property
    def author(self) -> str | None:
        """Who signs labels: the user whom the configured proxy names, or else whoever runs the desk."""
        if header := self.desk.settings.desk_user_header:
            return self.request.headers.get(header, "").encode("latin-1").decode(errors="replace").strip() or None
        return self.desk.settings.author

    @property
    def wants_all(self) -> bool:
        """Whether the analyst followed a link to the rest of a list that was cut."""
        return "all" in self.request.query_params

    @property
    def signature(self) -> str | None:
        """The `author`, whom a proxy must name if one is configured."""
        if (header := self.desk.settings.desk_user_header) and not self.author:
            raise HTTPException(403, f"Labels are signed by the proxy's {header} header, and this request has none.")
        return self.author

    def label(
        self, addresses: list[str], label: str | None, note: str | None, confirmed: bool, kind: str | None = None
    ) -> pl.DataFrame:
        """Label accounts, and return what `state_labels` does."""
        desk, rows = self.desk, [(address, label, (note or "").strip() or None, kind) for address in addresses]
        statements = pl.DataFrame(rows, STATEMENTS, orient="row")
        stated = state_labels(desk.home, statements, self.signature, confirmed, desk.standings(), desk.charges_against)
        self.renew_report()
        return stated

    def renew_report(self) -> None:
        """Have the newest report written again, after the response and once the labels pause."""
        if any(self.desk.home.reports.glob("nightly-*.html")):
            self.tasks.add_task(_renew_report, self.desk, LABELS.whole(self.desk.home).height)

    def page(self, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
        desk, asked = self.desk, self.request.query_params
        common = {
            "path": self.request.url.path,
            "is_simulated": desk.home.is_simulated,
            "coin": desk.home.chain.coin,
            "links": desk.links,
            "tools": desk.tools,
            "author": self.author,
            "can_fetch": desk.can_fetch,
            "longest_note": LONGEST_NOTE,
            "done": self._labelled_at(asked.get("done", "")) if status == 200 else [],
            "back": _on_this_site(asked.get("back", "/")),
            "undone": asked["undone"] != "0" if "undone" in asked else None,
            "spared": int(spared) if (spared := asked.get("spared", "")[:9]).isdecimal() else 0,
            "all_url": f"?{self.request.url.include_query_params(all=1).query}",
            **(UNCUT if self.wants_all else {}),
        }
        return HTMLResponse(render(f"desk/{template}.html", **common | values), status)

    def _labelled_at(self, text: str) -> list[dict[str, Any]]:
        try:
            moment = datetime.fromisoformat(text).replace(tzinfo=None)
        except ValueError:
            return []
        return LABELS.whole(self.desk.home).filter(stated_at=moment).to_dicts()


async def _renew_report(desk: Desk, labels: int) -> None:
    await asyncio.sleep(QUIET_SECONDS)
    if LABELS.whole(desk.home).height == labels:
        with suppress(StoreBusy):  # the night that holds the store writes a report of its own
            await asyncio.to_thread(refresh_report, desk.home, desk.settings)


Context = Annotated[RequestContext, Depends(RequestContext)]


def redirect(url: str) -> RedirectResponse:
    return RedirectResponse(url, 303)


def download(rows: pl.DataFrame, name: str, format: str) -> Response:
    text, media_type = (as_csv(rows), "text/csv") if format == "csv" else (as_json(rows), "application/json")
    return Response(text, 200, {"Content-Disposition": f'attachment; filename="{name}.{format}"'}, media_type)


def case_file(page: str, subject: str) -> Response:
    """Return a case file to look at. It has its name when it is saved."""
    return HTMLResponse(page, headers={"Content-Disposition": f'inline; filename="case-{subject}.html"'})


def page_of(rows: pl.DataFrame, page: int, size: int = MOST_ROWS) -> tuple[pl.DataFrame, int, int]:
    """Return a page's rows, its number, and how many pages there are. Past the end, that is the last page."""
    pages = max(1, -(-rows.height // size))
    page = min(max(page, 1), pages)
    return rows.slice((page - 1) * size, size), page, pages
