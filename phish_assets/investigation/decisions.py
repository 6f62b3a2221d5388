"""Whether to block an account, review it or allow it, and why."""

from dataclasses import replace
from datetime import date

import polars as pl

from phish_assets.engine.assessment import Assessment
from phish_assets.frames import among
from phish_assets.investigation.ledger import Ledger
from phish_assets.investigation.links import firm_links, linked_findings
from phish_assets.investigation.network import SUBSTANCE, Network
from phish_assets.store.home import Home

DECISIONS = ("block", "review", "allow")  # worst first
LEAST_EXPOSURE = 0.1  # the share of its money from blocked accounts that calls for a review
col = pl.col

_listed, _has_findings = col("listed_by").is_not_null(), col("kinds").list.len() > 0
_named = pl.format("a known service, {}", "name")
# The first rule that holds decides. docs/decisions.md has the same table.
_RULES: list[tuple[pl.Expr, str, pl.Expr | str]] = [
    (col("sanctioned"), "block", "it is on a list of sanctions"),
    (col("analyst_label") == "phishing", "block", "an analyst confirmed it as phishing"),
    (col("analyst_label") == "normal", "allow", "an analyst labelled it normal"),
    (_listed & col("service"), "review", pl.format("it is {}, yet on a phishing list ({})", _named, "listed_by")),
    (_listed, "block", pl.format("it is on a phishing list ({})", "listed_by")),
    (col("analyst_label") == "unsure", "review", "an analyst was unsure of it"),
    (col("service"), "allow", pl.format("it is {}", _named)),
    (_has_findings, "review", pl.format("it is flagged ({})", col("kinds").list.join(", ").str.replace_all("_", " "))),
    (col("exposure").is_not_null(), "review", col("exposure")),
    (col("unchecked").is_not_null(), "review", pl.format("it could not be checked: {}", "unchecked")),
    (~col("complete") & (col("transactions") == 0), "review", "it could not be checked: its history is not held"),
    (~col("complete"), "allow", "nothing was found against it, though only part of its history is held"),
    (col("verdict") == "too_little_history", "allow", "nothing was found against it, though it has little history"),
    (pl.lit(True), "allow", "nothing was found against it"),
]


def decide(assessment: Assessment, home: Home, day: date | None = None) -> Assessment:
    """Return the assessment with its `linked` findings, and each account's `decision` and `decision_reason`."""
    network = _network(assessment, home, day)
    return _decided(_linked(assessment, network), network)


def with_links(assessment: Assessment, home: Home, day: date | None = None) -> Assessment:
    """Return the assessment with the `linked` findings of its accounts."""
    return _linked(assessment, _network(assessment, home, day))


def with_decisions(assessment: Assessment, home: Home, day: date | None = None) -> Assessment:
    """Return an assessment that has its `linked` findings already, with the decisions."""
    return _decided(assessment, _network(assessment, home, day))


def _linked(assessment: Assessment, network: Network) -> Assessment:
    asked, suspects = assessment.scores["address"], network.suspects["address"]
    if not len(suspects) or pl.concat([asked, suspects]).n_unique() <= 1:
        return assessment
    links = firm_links(network, min(asked, suspects, key=len), assessment.findings).filter(among("address", asked))
    return assessment.with_findings(linked_findings(network, links))


def exposures(network: Network, addresses: pl.Series) -> pl.DataFrame:
    """Return, in words, the `exposure` of each `address` that got a large share of its money from blocked accounts.

    What it had paid such an account is set against that, so that a refunded victim is not exposed.
    """
    nobody = pl.DataFrame(schema={"address": pl.String, "exposure": pl.String})
    if network.standings.rows.is_empty():
        return nobody
    blocked = network.standings.blocked
    addresses = addresses.filter(~addresses.is_in(blocked.implode()))
    network.load(min(addresses, blocked, key=len))
    paid = network.pairs.filter(among("payer", blocked), among("payee", addresses))
    if paid.is_empty():
        return nobody
    back = network.pairs.select(payer="payee", payee="payer", returned="size")
    net = (col("size") - col("returned").fill_null(0)).clip(0)
    tainted = (
        paid.join(back, ["payer", "payee"], "left")
        .sort(-net, "payer")
        .group_by(address="payee")
        .agg(col("payer").first(), tainted=net.sum())
        .filter(col("tainted") >= SUBSTANCE)
    )
    share = col("tainted") / col("received")
    exposed = tainted.join(network.profiles(tainted["address"]), "address").filter(share >= LEAST_EXPOSURE)
    words = pl.format(
        "{}% of its money came from blocked accounts, most of it from {}", (100 * share + 1e-9).cast(int), "payer"
    )
    return exposed.select("address", exposure=words)


def _network(assessment: Assessment, home: Home, day: date | None) -> Network:
    ledger = Ledger.of_store(home, day) if assessment.facts is None else Ledger.of_facts(assessment.facts, home.chain)
    return Network(ledger, assessment.standings, assessment.judgement.suspects)


def _decided(assessment: Assessment, network: Network) -> Assessment:
    scores = assessment.scores.drop("decision", "decision_reason", strict=False)
    known = (
        scores.lazy()
        .join(network.standings.rows.lazy(), "address", "left", maintain_order="left")
        .join(exposures(network, scores["address"]).lazy(), "address", "left", maintain_order="left")
        .with_columns(
            unchecked=col("address").replace_strict(dict(assessment.unchecked), default=None, return_dtype=pl.String)
        )
    )
    decided = known.select(
        *(name for name in scores.columns if name != "reasons"),
        decision=pl.coalesce(pl.when(holds).then(pl.lit(decision)) for holds, decision, _ in _RULES),
        decision_reason=pl.coalesce(
            pl.when(holds).then(pl.lit(why) if isinstance(why, str) else why) for holds, _, why in _RULES
        ),
        reasons="reasons",
    )
    return replace(assessment, scores=decided.collect(engine="in-memory"))
