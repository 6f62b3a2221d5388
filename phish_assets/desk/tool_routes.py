"""Screening a list, scanning exports, the watchlist and the health of the whole."""

import re
import shutil
import tempfile
import threading
from pathlib import Path, PureWindowsPath
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Form, Response, UploadFile

from phish_assets.alerts.raised import alert_nights
from phish_assets.alerts.victims import each_loss_once, judged_approvals, shown_approvals
from phish_assets.chain.facts import conform
from phish_assets.chain.grants import GRANTS
from phish_assets.clock import today
from phish_assets.crawl import top_up
from phish_assets.crawl.watchlist import set_watched, watchlist
from phish_assets.desk.context import Context, LocalUrl, page_of, redirect
from phish_assets.errors import PhishError
from phish_assets.investigation.decisions import DECISIONS
from phish_assets.investigation.scan import scan_paths
from phish_assets.pages.explanation import decisions_of
from phish_assets.pages.findings import shown_findings, shown_steps
from phish_assets.pages.status import status
from phish_assets.sources.files.addresses import parse_addresses
from phish_assets.store.warehouse import reading

MOST_ADDRESSES = 10_000
MOST_FINDINGS = 100
_MEANT_AS_ADDRESS = re.compile(r"0[xX][^\s,;\"']*")
_ADDRESS = re.compile(r"0[xX][0-9a-fA-F]{40}")
_one_at_a_time = threading.Lock()  # a scan's memory grows with its files

router = APIRouter(include_in_schema=False)


@router.get("/screen")
def screen_form(context: Context) -> Response:
    return context.page("screen", most=MOST_ADDRESSES, text="", rows=[], unread=[])


@router.post("/screen")
def screen(context: Context, addresses: Annotated[str, Form()]) -> Response:
    desk, (wanted, unread) = context.desk, _pasted(addresses)
    rows = []
    if wanted:
        unchecked = top_up(desk.home_with_long_timeout, wanted, desk.live)
        decided = decisions_of(desk.home_with_long_timeout, wanted, unchecked)
        worst_first = decided.sort(pl.col("decision").cast(pl.Enum(DECISIONS)), -pl.col("score"), nulls_last=True)
        rows = worst_first.to_dicts()
    return context.page("screen", most=MOST_ADDRESSES, text=addresses, rows=rows, unread=unread)


def _pasted(text: str) -> tuple[list[str], list[str]]:
    """Return the addresses in pasted text, each once, and the lines that hold none or a broken one."""
    addresses, unread = dict[str, None](), []
    for number, line in enumerate(text.splitlines(), 1):
        meant = _MEANT_AS_ADDRESS.findall(line)
        whole = [word.lower() for word in meant if _ADDRESS.fullmatch(word)]
        addresses |= dict.fromkeys(whole)
        if line.strip() and (not whole or len(whole) < len(meant)):
            unread.append(f"Line {number}: {line.strip()[:120]}")
    if len(addresses) > MOST_ADDRESSES:
        raise PhishError(f"That is over {MOST_ADDRESSES:,} addresses. Use `phish score --accounts FILE` for more.")
    return list(addresses), unread


@router.get("/scan")
def scan_form(context: Context) -> Response:
    return context.page("scan", limit_mb=context.desk.settings.desk_upload_mb, names=[])


@router.post("/scan")
def scan(context: Context, files: list[UploadFile]) -> Response:
    desk, home, standings = context.desk, context.desk.home, context.desk.standings()
    # A file's name says whose history it holds, so it is kept, but never a folder that comes with it.
    names = [re.sub(r"[^\w .()-]", "_", PureWindowsPath(file.filename or "").name)[-100:].lstrip(".") for file in files]
    with _one_at_a_time, tempfile.TemporaryDirectory() as folder:
        for number, (file, name) in enumerate(zip(files, names, strict=True)):
            target = Path(folder, name if name and name not in names[:number] else f"{number}-{name}")
            with target.open("wb") as copy:
                shutil.copyfileobj(file.file, copy)
        try:
            found = scan_paths([Path(folder)], home, skip_bad=True)
        except PhishError as error:
            raise type(error)(str(error).replace(f"{folder}/", "").replace(folder, "The upload")) from error
    granted = conform(found.open_approvals, GRANTS)
    approvals = judged_approvals(granted, found.tokens, standings.with_findings(found.findings), home.chain)
    return context.page(
        "scan",
        limit_mb=desk.settings.desk_upload_mb,
        names=names,
        messages=[message.replace(f"{folder}/", "") for message in found.messages],
        losses=found.losses.to_dicts(),
        finding_count=found.findings.height,
        findings=shown_findings(found.findings.head(MOST_FINDINGS), home.chain, desk.links, found.tokens),
        approvals=shown_approvals(approvals, desk.links),
    )


@router.get("/watchlist")
def watched_accounts(context: Context, page: int = 1) -> Response:
    desk, queue = context.desk, context.desk.queue()
    accounts = watchlist(desk.home, today())
    hits = shown_steps(each_loss_once(queue.watch_hits()), desk.home.chain, desk.links) if queue else []
    shown, page, pages = page_of(accounts, page)
    paging = {"page": page, "pages": pages, "url": "/watchlist?page={page}".format}
    return context.page("watchlist", accounts=shown.to_dicts(), total=accounts.height, hits=hits, **paging)


@router.post("/watchlist")
def watch(
    context: Context,
    addresses: Annotated[str, Form()],
    watched: Annotated[bool, Form()],
    back: Annotated[LocalUrl, Form()] = "/watchlist",
) -> Response:
    set_watched(
        context.desk.home_with_long_timeout, today(), parse_addresses(addresses.replace(",", " ").split()), watched
    )
    return redirect(back)


@router.get("/health")
def health(context: Context) -> Response:
    desk = context.desk
    with reading(desk.home):
        nights = alert_nights(desk.home)
        values = status(desk.home, nights[-1] if nights else None, today(), desk.settings)
    return context.page("health", **values)
