"""Checking a pasted wallet request."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from phish_assets.desk.context import MOST_ROWS, Context
from phish_assets.errors import PhishError
from phish_assets.investigation.check.checking import check_with_home
from phish_assets.investigation.check.parsing import split_requests

router = APIRouter(include_in_schema=False)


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
