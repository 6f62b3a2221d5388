"""What every route of the desk is given."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any

import polars as pl
from fastapi import Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import AfterValidator

from phish_assets.alerts.labels import STATEMENTS, land_labels
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.desk.cache import Cache
from phish_assets.detectors.standings import Standings
from phish_assets.pages.links import Links
from phish_assets.pages.rendering import render
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home

LONGEST_NOTE = 2000
PATIENCE_SECONDS = 15  # for work that the analyst asked for and expects to take a while
MOST_ROWS = 100  # of a table's page


def _on_this_site(url: str) -> str:
    is_local = url.startswith("/") and url[1:2] not in ("/", "\\") and url.isprintable()
    return url if is_local else "/"


LocalUrl = Annotated[str, AfterValidator(_on_this_site)]


@dataclass(frozen=True)
class Desk:
    """`home` gives up on a busy store quickly. `tools` has the addresses of Dagster and MLflow."""

    home: Home
    settings: ReviewSettings
    live: LiveSettings
    tools: dict[str, str]
    cache: Cache

    @property
    def patient_home(self) -> Home:
        return replace(self.home, lock_timeout_seconds=PATIENCE_SECONDS)

    def current_standings(self) -> Standings:
        """Return the standings with every list that the store has by now, as a decision needs them."""
        self.cache.sync(self.patient_home)
        return self.cache.standings()

    @property
    def links(self) -> Links:
        return replace(Links.of(self.home, self.settings), desk="")

    @property
    def can_fetch(self) -> bool:
        return self.live.has_explorer and not self.home.is_simulated


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.desk: Desk = request.app.state.desk

    @property
    def author(self) -> str | None:
        """Who signs labels: the user whom the configured proxy names, or else whoever runs the desk."""
        if header := self.desk.settings.desk_user_header:
            return self.request.headers.get(header, "").encode("latin-1").decode(errors="replace").strip() or None
        return self.desk.settings.author

    def label(self, addresses: list[str], label: str | None, note: str | None, confirmed: bool) -> pl.DataFrame:
        rows = [(address, label, (note or "").strip() or None) for address in addresses]
        with self.desk.cache.labelling():
            return self.state(pl.DataFrame(rows, STATEMENTS, orient="row"), confirmed)

    def state(self, statements: pl.DataFrame, confirmed: bool) -> pl.DataFrame:
        """Land statements, within `Cache.labelling`, and return what `land_labels` does."""
        if (header := self.desk.settings.desk_user_header) and not self.author:
            raise HTTPException(403, f"Labels are signed by the proxy's {header} header, and this request has none.")
        standings = self.desk.cache.standings().about(statements["address"])
        return land_labels(self.desk.home, statements, standings, self.author, confirmed)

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
            "problem": " ".join(set(desk.cache.problems.values())),
            "done": self._labelled_at(asked.get("done", "")) if status == 200 else [],
            "back": _on_this_site(asked.get("back", "/")),
            "undone": asked["undone"] != "0" if "undone" in asked else None,
        }
        return HTMLResponse(render(f"desk/{template}.html", **common | values), status)

    def _labelled_at(self, text: str) -> list[dict[str, Any]]:
        try:
            moment = datetime.fromisoformat(text).replace(tzinfo=None)
        except ValueError:
            return []
        return self.desk.cache.history().filter(stated_at=moment).to_dicts()


Visiting = Annotated[Visit, Depends(Visit)]


def redirect(url: str) -> RedirectResponse:
    return RedirectResponse(url, 303)


def page_of(rows: pl.DataFrame, page: int, size: int = MOST_ROWS) -> tuple[pl.DataFrame, int, int]:
    """Return a page's rows, its number, and how many pages there are. Past the end, that is the last page."""
    pages = max(1, -(-rows.height // size))
    page = min(max(page, 1), pages)
    return rows.slice((page - 1) * size, size), page, pages
