"""Puts the desk together, and turns every failure into a page that says what to do."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from fastapi import BackgroundTasks, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from phish_assets.alerts.labels import NeedsConfirmation
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.desk import account_routes, api, queue_routes, scan_routes, tool_routes
from phish_assets.desk.context import Desk, RequestContext
from phish_assets.desk.guard import Guard
from phish_assets.desk.uploads import delete_leftovers
from phish_assets.errors import PhishError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.locks import StoreBusy

BUSY_AFTER_SECONDS = 0.45
_TITLES = {404: "There is no such page", 500: "Something went wrong", 503: "The store is busy"}
_BUSY = "It is being written to, probably by the nightly run. The queue and labels still work, and nothing is lost."


def create_app(home: Home, settings: ReviewSettings, live: LiveSettings, tools: dict[str, str]) -> FastAPI:
    """Return the desk of a home. `tools` has the addresses of Dagster and MLflow, by name."""
    home = replace(home, lock_timeout_seconds=BUSY_AFTER_SECONDS)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        delete_leftovers()
        with ThreadPoolExecutor(1) as background:
            background.submit(account_routes.warm_up, app.state.desk)
            yield

    app = FastAPI(
        title="phish_assets review desk",
        version=version("phish_assets"),
        lifespan=lifespan,
        docs_url=None,  # both viewers load their scripts from another site
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.desk = Desk(home, settings, live, tools)
    for routes in (queue_routes, account_routes, scan_routes, tool_routes, api):
        app.include_router(routes.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for failure in (PhishError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(failure, _explain_failure)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=settings.desk_upload_mb * 10**6)
    app.add_middleware(Guard, settings=settings)
    return app


def _explain_failure(request: Request, error: Exception) -> Response:
    match error:
        case StoreBusy():
            status, message = 503, f"{_BUSY}\n{error}"
        case NeedsConfirmation():
            status, message = 409, f'{error} Send "confirmed": true to label it all the same.'
        case PhishError():
            status, message = 400, str(error)
        case HTTPException():
            status, message = error.status_code, error.detail
        case RequestValidationError():
            status, message = 422, "\n".join(f"`{one['loc'][-1]}`: {one['msg']}." for one in error.errors())
        case _:
            status, message = 500, f"The desk met a {type(error).__name__}. Its log has the details."
    if request.url.path.startswith("/api/"):
        response: Response = JSONResponse({"detail": message}, status)
    else:
        title, retries = _TITLES.get(status, "That did not work"), status == 503 and request.method == "GET"
        response = RequestContext(request, BackgroundTasks()).page(
            "problem", status, title=title, message=message, retries=retries
        )
    if status == 503:
        response.headers["Retry-After"] = "5"
    return response
