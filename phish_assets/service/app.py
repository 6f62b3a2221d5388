"""The service's routes. It answers from memory, changes nothing in the home, and keeps nothing of a request."""

import json
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from itertools import groupby
from typing import Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest
from starlette.concurrency import run_in_threadpool
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from phish_assets.errors import PhishError
from phish_assets.investigation.check.checking import NO_LISTS, check_requests, warm_up
from phish_assets.investigation.check.knowledge import Memory, Verdict
from phish_assets.investigation.check.node import Node
from phish_assets.investigation.check.parsing import split_requests
from phish_assets.investigation.check.request import Unreadable
from phish_assets.service import models
from phish_assets.service.gate import HEALTH, Gate
from phish_assets.service.health import data_age, head_age, health
from phish_assets.service.histories import read_rows, rows_to_hide
from phish_assets.service.settings import ServiceSettings
from phish_assets.sources.files import parse_address
from phish_assets.store.home import Home

_QUICK_BYTES = 16_000
_NOTHING = Verdict("allow", "no list and no finding names it")
_WALLET_REQUEST = models.WalletRequest.model_json_schema()
_ONE_OR_MANY = {
    "anyOf": [_WALLET_REQUEST, {"type": "array", "items": _WALLET_REQUEST, "maxItems": models.MOST_REQUESTS}]
}


def create_app(home: Home, settings: ServiceSettings, node: Node | None = None) -> FastAPI:
    memory, registry = Memory(home), CollectorRegistry()
    decided = Counter("phish_checks", "Wallet requests checked", ["decision"], registry=registry)
    _add_gauges(memory, registry)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with memory.kept_current():
            yield

    warm_up(memory.renew())
    app = FastAPI(
        title="phish_assets",
        version=version("phish_assets"),
        description=(
            f"A body may have {settings.serve_body_mb:,} MB, with {models.MOST_REQUESTS} wallet requests or "
            f"{models.MOST_ROWS:,} rows of a history. Past {settings.serve_requests_per_second:g} requests a second "
            "the answer is 429."
        ),
        lifespan=lifespan,
        docs_url=None,  # both viewers load their scripts from another site
        redoc_url=None,
        dependencies=[Depends(HTTPBearer(auto_error=False))] if settings.api_key else [],  # for OpenAPI; Gate checks
    )

    @app.post(
        "/v1/check",
        response_model=models.Answer | list[models.Answer],
        openapi_extra={"requestBody": {"required": True, "content": {"application/json": {"schema": _ONE_OR_MANY}}}},
    )
    async def check(request: Request) -> Response:
        """Judge a wallet request before it is signed. A list of requests gets a list of answers, in their order."""
        body = await request.body()
        # On a busy machine, handing a quick check to a thread and back takes longer than the check.
        is_quick = node is None and len(body) <= _QUICK_BYTES and body.count(b'"to"') <= 1 and b"history" not in body
        answers = _check(body, memory, node) if is_quick else await run_in_threadpool(_check, body, memory, node)
        for answer in answers if isinstance(answers, list) else [answers]:
            decided.labels(answer["decision"]).inc()
        return JSONResponse(answers)

    @app.get("/v1/accounts/{address}")
    def account(address: str) -> models.Account:
        """Say what lists, analysts and findings hold against an address. Nothing is fetched."""
        address, knowledge = parse_address(address), memory.knowledge
        verdict, findings = knowledge.verdicts.get(address, _NOTHING), knowledge.findings_on(address)
        unchecked = ["its history, unless the home holds it", *([] if knowledge.has_lists else [NO_LISTS])]
        return models.Account(
            address=address,
            decision=verdict.decision,
            reasons=verdict.reason,
            name=knowledge.standings.about([address])["name"].item(),
            findings=[models.Finding(**row) for row in findings[list(models.Finding.model_fields)].to_dicts()],
            unchecked="; ".join(unchecked),
        )

    @app.post("/v1/history")
    def history(given: models.History) -> models.Hidden:
        """Name the rows of an account's history that a wallet should hide: spam tokens and poisoners' baits."""
        hidden = rows_to_hide(given.rows, given.account and parse_address(given.account), memory.knowledge)
        return models.Hidden(hide=[models.HiddenRow(**row) for row in hidden.to_dicts()])

    @app.get(HEALTH, responses={503: {"model": models.Health}})
    def healthz(response: Response) -> models.Health:
        """Answer 503 if the data is stale."""
        found = health(memory, settings)
        response.status_code = 503 if found.problems else 200
        return found

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """Give counts, timings and the data's age in Prometheus's format."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    for failure in (PhishError, RequestValidationError):
        app.add_exception_handler(failure, _explain_failure)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=settings.serve_body_mb * 10**6)
    app.add_middleware(Gate, settings=settings, registry=registry)
    return app


def _check(body: bytes, memory: Memory, node: Node | None) -> Any:
    requests, knowledge = split_requests(body), memory.knowledge
    is_list = len(requests) != 1 or body.decode(json.detect_encoding(body), "replace").lstrip().startswith("[")
    if not is_list and isinstance(requests[0], Unreadable):
        raise PhishError(f"The body could not be read: {requests[0]}.")
    if not requests:
        raise PhishError('The body holds no request. Each is {"method", "params"}.')
    if len(requests) > models.MOST_REQUESTS:
        raise HTTPException(
            413, f"At most {models.MOST_REQUESTS} requests fit in one body. Use `phish check` for more."
        )
    answers = []
    for rows, alike in groupby(requests, lambda given: given.get("history") if isinstance(given, dict) else None):
        some, history = list(alike), None
        try:
            history = None if rows is None else read_rows(rows, None, knowledge.chain)
        except PhishError as error:
            some = [Unreadable(f"its `history` is not valid. {error}")] * len(some)
        answers += check_requests(some, knowledge, node, history)
    return answers if is_list else answers[0]


def _add_gauges(memory: Memory, registry: CollectorRegistry) -> None:
    def known(age: float | None) -> float:
        return math.nan if age is None else age

    gauges = {
        ("phish_data_age_seconds", "Since any data arrived"): lambda: known(data_age(memory.home)),
        ("phish_head_age_seconds", "Since the follower last wrote"): lambda: known(head_age(memory.home)),
        ("phish_findings", "Findings held in memory"): lambda: memory.knowledge.findings.height,
        ("phish_blocked_addresses", "Listed, sanctioned or confirmed"): lambda: len(memory.knowledge.standings.blocked),
    }
    for (name, meaning), read in gauges.items():
        Gauge(name, meaning, registry=registry).set_function(read)
    ProcessCollector(registry=registry)


def _explain_failure(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):  # its own answer would repeat the whole body
        return JSONResponse(
            {"detail": " ".join(f"`{one['loc'][-1]}`: {one['msg']}." for one in error.errors()[:5])}, 422
        )
    return JSONResponse({"detail": str(error)}, 400)
