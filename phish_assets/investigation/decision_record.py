"""The record of decisions: what was asked, what was answered, when, and on what grounds. It is only ever added to.

A night decides on every held account, so it records only the answers that differ from the night before it.
"""

import json
from datetime import date
from importlib.metadata import version
from typing import Any

import polars as pl
from polars import col

from phish_assets.chain.facts import TIME, conform
from phish_assets.clock import now, today
from phish_assets.code_version import code_version
from phish_assets.detectors.registry import detectors, version_of
from phish_assets.engine.assessment import Assessment
from phish_assets.engine.policy import load_policy
from phish_assets.investigation.decisions import decide
from phish_assets.investigation.exposure import EXPOSURE
from phish_assets.store.derived_files import fingerprint
from phish_assets.store.home import Home
from phish_assets.store.landing import landed
from phish_assets.store.records import LABELS, Table, transaction

NIGHT = "night"
_TEXT = pl.String()
_VERSIONS = ["release", "data", "lists", "labels", "detectors", "rules"]
REQUESTS = Table(
    "decision_requests",
    pl.Schema(
        {"request": pl.Int64(), "asked_at": TIME, "asked_by": _TEXT, "night": pl.Date(), "accounts": pl.Int64()}
        | dict.fromkeys(_VERSIONS, _TEXT)
    ),
    indexed=["request"],
)
_ANSWER = pl.Schema(
    {
        "address": _TEXT,
        "decision": _TEXT,  # null: the night no longer held this account
        "decision_reason": _TEXT,
        "score": pl.Float64(),
        "verdict": _TEXT,
        "transactions": pl.Int64(),
        "history_until": TIME,
        "complete": pl.Boolean(),
        "known_label": _TEXT,
        "model": _TEXT,
        "kinds": pl.List(_TEXT),
        "exposure": pl.List(EXPOSURE),
        "reasons": _TEXT,
    }
)
# `digest` tells a night's answer from the one before it, and is null in any other.
DECISIONS = Table("decisions", pl.Schema({"request": pl.Int64(), **_ANSWER, "digest": pl.Int64()}), indexed=["address"])
_LAST_NIGHT = """
SELECT address, digest
FROM (SELECT address, digest, max(rowid) FROM decisions WHERE digest IS NOT NULL GROUP BY address)
WHERE digest <> 0
"""
_GONE = 0  # the digest of an account that a night no longer held


def record_decisions(home: Home, assessment: Assessment, asked_by: str, night: date | None = None) -> None:
    """Add the decisions of an assessment to the record. A home that is read-only or absent keeps none."""
    if home.is_read_only or not home.root.exists():
        return
    answers = conform(assessment.scores, _ANSWER)
    about = {"asked_by": asked_by, "night": night, "accounts": answers.height, **_versions(home, assessment, night)}
    with transaction(home) as connection:
        for table in (REQUESTS, DECISIONS):
            table.insert(connection, table.schema.to_frame())
            for change in ("UPDATE", "DELETE"):
                connection.execute(
                    f"CREATE TRIGGER IF NOT EXISTS {table.name}_no_{change} BEFORE {change} ON {table.name} "
                    "BEGIN SELECT RAISE(ABORT, 'the record of decisions is only added to'); END"
                )
        (request,) = connection.execute("SELECT coalesce(max(request), 0) + 1 FROM decision_requests").fetchone()
        if night:
            before = connection.execute(_LAST_NIGHT).fetchall()
            answers = _changes(answers, pl.DataFrame(before, {"address": _TEXT, "digest": pl.Int64}, orient="row"))
        REQUESTS.insert(connection, pl.DataFrame([about | {"request": request, "asked_at": now()}]))
        DECISIONS.insert(connection, answers.with_columns(request=request))


def recorded_decisions(home: Home, address: str | None = None, last: int = -1) -> pl.DataFrame:
    """Return the decisions on record, or the `last` so many, oldest first. A night's stands until one changes it."""
    where = ("address = ? AND decision IS NOT NULL", address) if address else ("decision IS NOT NULL",)
    answers = DECISIONS.read(home, *where, last=last)
    requests = REQUESTS.read(home, "request >= ?", answers["request"].min())
    joined = answers.join(requests, "request", maintain_order="left")
    return joined.select("request", "asked_at", "asked_by", "night", *_ANSWER, *_VERSIONS)


def night_decision(home: Home, address: str, day: date) -> dict[str, Any] | None:
    """Return what the night of a date first said of an account, or None if it said nothing.

    Beside the columns of `scores` it has `asked_at`, the `versions`, and how many `reruns` followed.
    """
    runs = REQUESTS.read(home, "night = ?", day)
    for number, run in enumerate(runs.iter_rows(named=True), 1):
        said = DECISIONS.read(
            home, "address = ? AND digest IS NOT NULL AND request <= ?", address, run["request"], last=1
        )
        if said["decision"].count():
            versions = {name: run[name] for name in _VERSIONS}
            about = {"asked_at": run["asked_at"], "versions": versions, "reruns": runs.height - number}
            return said.select(*_ANSWER).row(0, named=True) | about
    return None


def _changes(answers: pl.DataFrame, before: pl.DataFrame) -> pl.DataFrame:
    texts = answers.select(pl.struct(pl.all()).struct.json_encode()).to_series()
    answers = answers.with_columns(digest=texts.hash().reinterpret(signed=True))
    gone = before.join(answers, "address", "anti").with_columns(digest=pl.lit(_GONE, pl.Int64))
    return pl.concat([answers.join(before, ["address", "digest"], "anti"), gone], how="diagonal").sort("address")


def _versions(home: Home, assessment: Assessment, night: date | None) -> dict[str, str]:
    """Return what the decisions rest on. A batch's id is a digest of its content, and `phish imports` lists it."""
    batches = landed(home, night or today())
    lists = [batch for batch in batches if any(batch.path(part).exists() for part in ("labels", "names"))]
    data = _of_batches([batch.id for batch in batches])
    if assessment.facts is not None:
        sums = sorted((kind, rows.hash_rows().sum()) for kind, rows in assessment.facts.items() if rows.height)
        data = f"files {fingerprint(sums)}; {data}"
    modes = dict(load_policy(home, night).modes)
    kinds = ", ".join(f"{kind} {version_of(detector)}" for kind, detector in detectors().items())
    said = LABELS.whole(home)
    return {
        "release": version("phish_assets"),
        "data": data,
        "lists": _of_batches([batch.id for batch in lists]),
        "labels": f"{said.height} up to {said.select(col('stated_at').max()).item()}" if said.height else "none",
        "detectors": kinds + (f"; {json.dumps(modes)}" if modes else ""),
        "rules": code_version(decide),
    }


def _of_batches(ids: list[str]) -> str:
    return f"{fingerprint(ids)}, {len(ids)} batch(es) up to {ids[-1]}" if ids else "none"
