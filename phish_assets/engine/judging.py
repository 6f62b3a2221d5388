"""Turns evidence into findings, under today's lists, labels and settings. It is cheap, and nothing of it is kept."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl
from polars import col

from phish_assets.chain.facts import conform
from phish_assets.detectors.detector import Detector
from phish_assets.detectors.finding import STEPS, findings_of
from phish_assets.detectors.registry import built_in, detectors, plugins, version_of
from phish_assets.detectors.standings import Standings
from phish_assets.engine.observing import FAILED, evidence_for
from phish_assets.engine.policy import Policy
from phish_assets.engine.prejudged import prejudged_steps
from phish_assets.frames import among


@dataclass(frozen=True)
class Judgement:
    steps: pl.DataFrame  # all that the detectors made of the evidence, before the team's settings
    counted: pl.DataFrame  # the steps that count under those settings, and those that accuse nobody
    findings: pl.DataFrame
    suspects: pl.Series  # the accused from whom guilt may travel a step
    failures: Mapping[str, str]  # by kind, why a plugin gave no answer


# A server asks about one address after another, while evidence and standings stay the same.
_REMEMBERED: dict[tuple[object, ...], Judgement] = {}
_MOST_REMEMBERED = 4


def judge(evidence: pl.DataFrame, standings: Standings, policy: Policy) -> Judgement:
    """Return what follows from OBSERVED rows. An address whose evidence is all `dormant` is no suspect."""
    key = _digest(evidence), _digest(standings.rows), standings.chain, policy, tuple(detectors())
    if (judgement := _REMEMBERED.get(key)) is None:
        earlier = next((one for other, one in list(_REMEMBERED.items()) if other[0] == key[0]), None)
        judgement = _judged(evidence, standings, policy, earlier)
        for oldest in list(_REMEMBERED)[: 1 - _MOST_REMEMBERED]:
            _REMEMBERED.pop(oldest, None)
        _REMEMBERED[key] = judgement
    return judgement


def _digest(rows: pl.DataFrame) -> tuple[int, int]:
    return rows.height, int(rows.hash_rows().sum())


def judged_steps(evidence: pl.DataFrame, standings: Standings) -> tuple[pl.DataFrame, dict[str, str]]:
    """Return all that the detectors make of the evidence, and by kind why a plugin gave no answer."""
    failures = plugins()[1] | dict(evidence.filter(sign=FAILED).select("kind", "details").sort("details").iter_rows())
    parts = [prejudged_steps(evidence, standings)]
    observed = set(evidence["kind"].unique())
    for detector in (one for one in detectors().values() if one.kind in observed):
        try:
            parts.append(_steps(detector, evidence, standings))
        except Exception as error:
            if detector.kind in built_in():
                raise
            failures[detector.kind] = f"{type(error).__name__}: {error}"
    return pl.concat(parts), failures


def _judged(evidence: pl.DataFrame, standings: Standings, policy: Policy, earlier: Judgement | None) -> Judgement:
    steps, failures = judged_steps(evidence, standings)
    counted = pl.concat([policy.apply(steps.drop_nulls("score")), steps.filter(col("score").is_null())])
    findings = _findings_since(earlier, counted) if earlier else findings_of(counted)
    return Judgement(steps, counted, findings, suspects_in(findings, evidence), failures)


def _findings_since(earlier: Judgement, counted: pl.DataFrame) -> pl.DataFrame:
    """Return the findings of some steps. A label changes the steps of few addresses, and the others' findings stay."""
    sums = pl.concat(
        steps.select("address", digest=steps.hash_rows()).group_by("address").sum()
        for steps in (earlier.counted, counted)
    )
    differs = col("address").is_in(sums.filter(sums.is_unique())["address"].implode(), nulls_equal=True)
    return pl.concat([earlier.findings.remove(differs), findings_of(counted.filter(differs))]).sort("address", "kind")


def suspects_in(findings: pl.DataFrame, evidence: pl.DataFrame) -> pl.Series:
    """Return the accused from whom guilt may travel a step."""
    accused = findings["address"].filter(~findings["minor"].fill_null(False)).unique()
    if "dormant" not in evidence.columns or not evidence["dormant"].any():
        return accused
    dormant = evidence.group_by("address").agg(col("dormant").fill_null(False).all()).filter("dormant")
    return accused.filter(~accused.is_in(dormant["address"].implode()))


def _steps(detector: Detector, evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    if (own := evidence_for(detector, evidence)).is_empty():
        return STEPS.to_frame()
    if (steps := conform(detector.judge(own, standings), STEPS)).is_empty():
        return steps
    scores = {sign.name: sign.score for sign in detector.signs}
    usual_score = col("sign").replace_strict(scores, return_dtype=pl.Float64)
    return steps.with_columns(
        kind=pl.lit(detector.kind),
        score=pl.coalesce("score", usual_score),
        minor=among("sign", [sign.name for sign in detector.signs if sign.minor]),
        version=pl.lit(version_of(detector)),
    )
