"""Whether to block an account, review it or allow it, and why."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import polars as pl
from polars import col

from phish_assets.detectors.finding import NO_FINDINGS
from phish_assets.detectors.standings import Standings
from phish_assets.engine.assessment import Assessment
from phish_assets.engine.policy import Policy, load_policy
from phish_assets.investigation.exposure import EXPOSURE, calls_for_review, exposures, in_words
from phish_assets.investigation.links import firm_links, linked_findings
from phish_assets.investigation.network import Network
from phish_assets.store.home import Home

DECISIONS = ("block", "review", "allow")  # worst first
Rule = tuple[pl.Expr, str, pl.Expr | str]

# `exposed` is the exposure that calls for a review, and `sanctions` any dealing with a sanctioned address, in words.
_EXPOSED = pl.Schema(
    {"address": pl.String(), "exposure": pl.List(EXPOSURE), "exposed": pl.String(), "sanctions": pl.String()}
)
_listed, _has_findings = col("listed_by").is_not_null(), col("kinds").list.len() > 0
_dismissed, _exposed = col("analyst_label") == "normal", col("exposed").is_not_null()
_named = pl.format("a known service, {}", "name")
# The first rule that holds decides. docs/decisions.md has the same table.
_BY_STANDING: list[Rule] = [
    (col("sanctioned"), "block", "it is on a list of sanctions"),
    (col("analyst_label") == "phishing", "block", "an analyst confirmed it as phishing"),
    (_dismissed & _exposed, "review", col("exposed")),
    (_dismissed, "allow", "an analyst labelled it normal"),
    (_listed & col("service"), "review", pl.format("it is {}, yet on a phishing list ({})", _named, "listed_by")),
    (_listed, "block", pl.format("it is on a phishing list ({})", "listed_by")),
    (col("analyst_label") == "unsure", "review", "an analyst was unsure of it"),
    (col("service"), "allow", pl.format("it is {}", _named)),
    (_has_findings, "review", pl.format("it is flagged ({})", col("kinds").list.join(", ").str.replace_all("_", " "))),
]
_BY_HISTORY: list[Rule] = [
    (_exposed, "review", col("exposed")),
    (col("unchecked").is_not_null(), "review", pl.format("it could not be checked: {}", "unchecked")),
    (~col("complete") & (col("transactions") == 0), "review", "it could not be checked: its history is not held"),
    (~col("complete"), "allow", "nothing was found against it, though only part of its history is held"),
    (col("verdict") == "too_little_history", "allow", "nothing was found against it, though it has little history"),
    (pl.lit(True), "allow", "nothing was found against it"),
]


def decide(assessment: Assessment, home: Home, day: date | None = None) -> Assessment:
    """Return the assessment with its `linked` findings, and each account's `decision`, its reason and `exposure`."""
    network = Network.of(assessment, home, day)
    linked = links_to(assessment.scores["address"], network, assessment.findings)
    return _decided(assessment.with_findings(linked), network)


def with_links(
    assessment: Assessment,
    home: Home,
    day: date | None = None,
    policy: Policy | None = None,
    with_evidence: bool = True,
) -> Assessment:
    """Return the assessment with the `linked` findings of its accounts, under a policy or else the home's."""
    asked, network = assessment.scores["address"], Network.of(assessment, home, day)
    return assessment.with_findings(links_to(asked, network, assessment.findings, policy, with_evidence))


def with_decisions(assessment: Assessment, home: Home, day: date | None = None) -> Assessment:
    """Return an assessment that has its `linked` findings already, with the decisions."""
    return _decided(assessment, Network.of(assessment, home, day))


def worst_first(scores: pl.DataFrame) -> pl.DataFrame:
    """Return decided accounts by their decision, then the flagged ones first, and then by score."""
    severity = col("decision").cast(pl.Enum(DECISIONS))
    return scores.sort(severity, col("verdict") != "phishing", -col("score"), "address", nulls_last=True)


def standing_decisions(standings: Standings, findings: pl.DataFrame) -> pl.DataFrame:
    """Return the `decision` and `decision_reason` of each `address` that lists, labels and findings alone decide."""
    kinds = findings.sort(-col("score"), "kind").group_by("address").agg(kinds="kind")
    known = standings.rows.join(kinds, "address", "full", coalesce=True).with_columns(exposed=pl.lit(None, pl.String))
    return known.select("address", **_first_that_holds(_BY_STANDING)).drop_nulls("decision")


def links_to(
    asked: pl.Series, network: Network, direct: pl.DataFrame, policy: Policy | None = None, with_evidence: bool = True
) -> pl.DataFrame:
    """Return the `linked` findings of some accounts, given all `direct` ones."""
    suspects = network.suspects["address"]
    if not len(suspects) or pl.concat([asked, suspects]).n_unique() <= 1:
        return NO_FINDINGS
    links = firm_links(network, min(asked, suspects, key=len), direct, asked, with_evidence)
    return linked_findings(network, links, policy or load_policy(network.home, network.day))


def _decided(assessment: Assessment, network: Network) -> Assessment:
    scores = assessment.scores.drop("decision", "decision_reason", "exposure", strict=False)
    unchecked = col("address").replace_strict(dict(assessment.unchecked), default=None, return_dtype=pl.String)
    known = (
        scores.lazy()
        .join(network.standings.rows.lazy(), "address", "left", maintain_order="left")
        .join(_exposed_accounts(network, scores["address"]).lazy(), "address", "left", maintain_order="left")
        .with_columns(unchecked=unchecked)
        .with_columns(**_first_that_holds([*_BY_STANDING, *_BY_HISTORY]))
    )
    allowed = col("decision") == "allow"
    remarks = [
        pl.when(col("sanctions") != col("decision_reason")).then("sanctions"),
        pl.when(allowed).then("its history is held up to " + col("history_until").dt.date().cast(pl.String)),
        pl.when(allowed & (not network.standings.rows["sanctioned"].any())).then(pl.lit("no sanctions list is held")),
    ]
    decided = known.select(
        *(name for name in scores.columns if name != "reasons"),
        "decision",
        decision_reason=pl.concat_str("decision_reason", *remarks, separator="; ", ignore_nulls=True),
        exposure=col("exposure").fill_null([]),
        reasons="reasons",
    )
    return replace(assessment, scores=decided.collect(engine="in-memory"))


def _first_that_holds(rules: Sequence[Rule]) -> dict[str, pl.Expr]:
    return {
        "decision": pl.coalesce(pl.when(holds).then(pl.lit(decision)) for holds, decision, _ in rules),
        "decision_reason": pl.coalesce(
            pl.when(holds).then(pl.lit(why) if isinstance(why, str) else why) for holds, _, why in rules
        ),
    }


def _exposed_accounts(network: Network, addresses: pl.Series) -> pl.DataFrame:
    if (found := exposures(network, addresses)).is_empty():
        return _EXPOSED.to_frame()
    dismissals = network.standings.rows.filter(_dismissed).select("address", "labelled_on")
    of_sanctions = col("category") == "sanctions"
    # A dismissal covers the dealings before it, but is no licence to deal with a sanctioned address.
    covered = (col("last") <= col("labelled_on")).fill_null(False) & ~(of_sanctions & (col("hops") == 1))
    found = found.join(dismissals, "address", "left", maintain_order="left")
    found = found.with_columns(grave=calls_for_review() & ~covered)
    told = found.filter(col("grave") | of_sanctions).sort("grave", descending=True, maintain_order=True)
    told = told.unique("address", keep="first")
    words = pl.Series([in_words(row) for row in told.iter_rows(named=True)], dtype=pl.String)
    told = told.select("address", exposed=pl.when("grave").then(words), sanctions=pl.when(of_sanctions).then(words))
    return found.group_by("address").agg(exposure=pl.struct(*EXPOSURE.to_schema())).join(told, "address", "left")
