"""Runs the detectors and the links so that they can be measured: no label counts towards its own address's flag."""

from datetime import date

import polars as pl
from polars import col

from phish_assets.code_version import code_version
from phish_assets.detectors.payment_scam import KIND as MODELLED
from phish_assets.detectors.registry import LINKED, detectors, version_of
from phish_assets.engine.answers import store_evidence
from phish_assets.engine.assessment import Assessment
from phish_assets.engine.calibration import Verdicts, save_verdicts
from phish_assets.engine.choosing import night_model
from phish_assets.engine.flags import FLAG, flags_in, labelled_addresses, unaided_flags
from phish_assets.engine.judging import judge
from phish_assets.engine.policy import OFF, SHADOW, Policy, load_policy
from phish_assets.frames import among
from phish_assets.investigation.decisions import with_links
from phish_assets.models.package import Model
from phish_assets.store.derived_files import fingerprint
from phish_assets.store.home import Home
from phish_assets.store.snapshots import Map
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import query
from phish_assets.training.scorecard import Scorecard, analysts_verdicts, measuring_labels, scorecard, store_flags
from phish_assets.training.splits import is_held_out

_OF_NIGHT = "SELECT * EXCLUDE (crawl_date) FROM {} WHERE crawl_date = $day"


def measure_flags(home: Home, day: date, map: Map = map) -> tuple[pl.DataFrame, Verdicts]:
    """Store and return a night's flags, and the analysts' verdicts on each sign's."""
    model, standings = night_model(home, day), load_standings(home, day)
    evidence, predictions = store_evidence(home, day, model, map)
    labelled, labels = labelled_addresses(standings), _labels(home, day, model)
    steps = judge(evidence, standings, policy := load_policy(home, day)).steps
    # The verdicts move the scores, so a least score has no say in which flags they count.
    wide = Policy(tuple((name, OFF if mode == OFF else 0.0) for name, mode in policy.modes), shifts=())
    blind_standings = standings.without_labels(labelled)
    blind = judge(evidence, blind_standings, wide)
    unaided = unaided_flags(evidence, standings, steps, blind.steps)
    # Links are too slow to find once for each fold, so only those to the detectors' own flags are measured.
    asked = predictions.filter(among("address", pl.concat([labelled, labels["address"]])))
    if asked.height and policy.mode(LINKED) != OFF:
        assessed = with_links(Assessment.of(asked, blind, blind_standings), home, day, wide, with_evidence=False)
        linked = assessed.findings.filter(kind=LINKED)
        unaided = pl.concat([unaided, linked.select("kind", "address", "score", sign="kind")], how="diagonal")
    untaught = flags_in(wide.apply(unaided)).join(labels.select("address", kind="taught"), ["address", "kind"], "anti")
    save_verdicts(home, day, verdicts := analysts_verdicts(untaught, labels))

    policy = load_policy(home, day)
    marked = [
        flags_in(policy.with_shadows().apply(rows)).with_columns(pl.lit(True).alias(name))
        for name, rows in {"flagged": steps, "unaided": unaided}.items()
    ]
    flags = marked[0].join(marked[1], FLAG, "full", coalesce=True).fill_null(False)
    store_flags(home, day, flags, detector_versions(policy, model), labels)
    return flags, verdicts


def night_scorecard(home: Home, day: date) -> Scorecard:
    flags, versions, changes, links = (
        query(home, _OF_NIGHT.format(table), day=day)
        for table in ("detector_flags", "detector_versions", "detector_changes", "linked_findings")
    )
    policy, raised = load_policy(home, day), links.select("kind", "address", sign="kind", flagged=True, unaided=False)
    if policy.mode(LINKED) == SHADOW:  # no link was raised, so those that were measured stand in
        flags = flags.with_columns(flagged=col("flagged") | (col("kind") == LINKED))
    flags = pl.concat([flags, raised], how="diagonal").group_by(FLAG).agg(col("flagged", "unaided").any())
    declared = [(kind, sign.name) for kind, one in detectors().items() for sign in one.signs if sign.score is not None]
    named = {(kind, None) for kind in versions["kind"]} | {*declared}
    named |= {*flags["kind", "sign"].unique().rows(), *changes["kind", "sign"].unique().rows()}
    rows = pl.DataFrame(
        [(kind, sign, str(policy.mode(kind, sign) or "on")) for kind, sign in named],
        dict.fromkeys(["kind", "sign", "mode"], pl.String),
        orient="row",
    )
    rows = rows.join(versions, "kind", "left").sort("kind", "sign")
    return scorecard(rows, flags, _labels(home, day, night_model(home, day)), changes)


def rule_kinds(home: Home, day: date, model: Model) -> pl.DataFrame:
    """Return what each kind but the model's flags when it sees no label. Recall is against the labels of that kind."""
    standings, labels = load_standings(home, day), measuring_labels(home, day)
    blind = standings.without_labels(labelled_addresses(standings))
    found = judge(store_evidence(home, day, model)[0], blind, load_policy(home, day).with_shadows()).findings
    phishing, normal = col("label") == "phishing", (col("label") == "normal") & col("held")

    def row(kind: str) -> pl.DataFrame:
        flagged = among("address", found.filter(kind=kind)["address"])
        recall = flagged.filter(phishing & col("kinds").list.contains(kind)).mean()
        return labels.select(
            kind=pl.lit(kind),
            phishing_flagged=(flagged & phishing).sum(),
            recall=recall,
            normal_flagged=(flagged & normal).sum(),
            false_alarm_rate=flagged.filter(normal).mean(),
            remark=pl.when(recall.is_null()).then(pl.lit("no labels")),
        )

    return pl.concat(row(kind) for kind in sorted(detectors()) if kind != MODELLED)


def _labels(home: Home, day: date, model: Model) -> pl.DataFrame:
    """Return the measuring labels. `taught` names the payment model's kind if the champion learnt from the label."""
    labels, taught = measuring_labels(home, day), pl.lit(False)
    if not model.version.startswith("bundled") and labels.height:
        since = query(home, "SELECT min(crawl_date) FROM champions WHERE version = $version", version=model.version)
        taught = col("held") & (col("crawl_date") <= since.item()) & ~pl.lit(pl.Series(is_held_out(labels["address"])))
    return labels.with_columns(taught=pl.when(taught).then(pl.lit(MODELLED)))


def detector_versions(policy: Policy, model: Model) -> pl.DataFrame:
    """Return each kind's version: that of its findings, and after a `+` a digest of its model and its settings."""
    code = {kind: version_of(detector) for kind, detector in detectors().items()} | {LINKED: code_version(with_links)}
    versions = []
    for kind, version in code.items():
        names = {kind, *(sign.name for sign in detectors()[kind].signs)} if kind != LINKED else {kind}
        settings: list[object] = [setting for setting in policy.modes if setting[0] in names]
        settings += [model.version, model.threshold] if kind == MODELLED else []
        versions.append(f"{version}+{fingerprint(settings)[:6]}" if settings else version)
    return pl.DataFrame({"kind": list(code), "version": versions})
