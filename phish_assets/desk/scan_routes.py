"""Scanning a customer's exports."""

from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Response, UploadFile

from phish_assets.clock import today
from phish_assets.desk.context import Context, Desk, case_file, download, redirect
from phish_assets.desk.pasted import read_pasted
from phish_assets.desk.uploads import Files, read_apart, with_added, without_folder
from phish_assets.errors import PhishError
from phish_assets.investigation.scan import scan_paths
from phish_assets.investigation.tracing import parse_subject
from phish_assets.pages.case import case_page
from phish_assets.pages.links import Links
from phish_assets.pages.scan import scan_values
from phish_assets.sources.files import read_paths
from phish_assets.store.home import Home

router = APIRouter(include_in_schema=False)


@dataclass(frozen=True)
class Upload:
    """Files with what was `found` in them, or else the `problem` with them. `whose` is as the analyst typed it."""

    files: Files
    whose: str = ""
    found: dict[str, Any] | None = None
    problem: str | None = None
    is_kept: bool = False

    @property
    def accounts(self) -> list[str] | None:
        accounts, bad = read_pasted(self.whose)
        if bad:
            raise PhishError(f"Whose exports are these? In {bad[0].text[:80]}, {bad[0].problem}.")
        return accounts or None


@router.get("/scan")
def scan_form(context: Context) -> Response:
    return context.page("scan", limit_mb=context.desk.settings.desk_upload_mb, upload=Upload({}), id="")


@router.post("/scan")
def scan(
    context: Context,
    files: list[UploadFile] | None = None,
    whose: Annotated[str, Form()] = "",
    earlier: Annotated[str, Form()] = "",
    without: Annotated[str, Form()] = "",
) -> Response:
    """Scan the files together with those of an `earlier` scan, `without` one of them."""
    desk, limit = context.desk, context.desk.settings.desk_upload_mb
    before = (
        {name: content for name, content in desk.scans[earlier].files.items() if name != without} if earlier else {}
    )
    given = with_added(before, ((file.filename, file.file.read()) for file in files or [] if file.filename))
    if not given:
        return redirect("/scan")
    if sum(map(len, given.values())) > limit * 10**6:
        raise PhishError(f"Together these files are over {limit:,} MB (PHISH_DESK_UPLOAD_MB). Use `phish scan`.")
    return _scanned(desk, Upload(given, whose), None)


@router.post("/scan/{id}/keep")
def keep(context: Context, id: str) -> Response:
    if (home := context.desk.home).is_simulated:
        raise PhishError(f"{home.root} holds simulated data, so real findings cannot be kept there.")
    home.check_writable()
    return _scanned(context.desk, context.desk.scans[id], today())


@router.get("/scan/{id}")
def scan_result(context: Context, id: str) -> Response:
    upload, limit = context.desk.scans[id], context.desk.settings.desk_upload_mb
    return context.page("scan", limit_mb=limit, upload=upload, id=id)


@router.get("/scan/{id}/cases/{typed}")
def scan_case(context: Context, id: str, typed: str) -> Response:
    upload, subject = context.desk.scans[id], parse_subject(typed)
    write = partial(_case, context.desk.home_with_long_timeout, subject, upload.accounts)
    return case_file(read_apart(write, upload.files), subject)


@router.get("/scan/{id}/{table}.{format}")
def scan_table(
    context: Context, id: str, table: Literal["losses", "findings", "approvals"], format: Literal["csv", "json"]
) -> Response:
    upload = context.desk.scans[id]
    if not upload.found:
        raise PhishError(upload.problem)
    return download(upload.found["tables"][table], table, format)


def _scanned(desk: Desk, upload: Upload, keep_on: date | None) -> Response:
    try:
        read = partial(_scan, desk.home_with_long_timeout, desk.links, upload.accounts, keep_on)
        upload = replace(upload, found=read_apart(read, upload.files), problem=None, is_kept=bool(keep_on))
    except PhishError as error:  # the files stay, so that the one which is missing can be added
        upload = replace(upload, problem=str(error))
    return redirect(f"/scan/{desk.scans.add(upload, sum(map(len, upload.files.values())))}")


def _case(home: Home, subject: str, accounts: list[str] | None, folder: Path) -> str:
    return case_page(home, subject, read_paths([folder], accounts=accounts, chain=home.chain, skip_bad=True))


def _scan(home: Home, links: Links, accounts: list[str] | None, keep_on: date | None, folder: Path) -> dict[str, Any]:
    found = scan_paths([folder], home, accounts=accounts, keep_on=keep_on, skip_bad=True)
    return scan_values(replace(found, messages=[without_folder(text, folder) for text in found.messages]), links)
