"""Everything that is known of one account: as a suspect, and as a victim."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phish_assets.alerts.flagging import takings
from phish_assets.alerts.labels import label_history
from phish_assets.alerts.raised import alert_nights
from phish_assets.alerts.victims import calls_to_suspects, each_loss_once, judged_approvals, shown_approvals
from phish_assets.chain.facts import conform
from phish_assets.chain.grants import open_approvals
from phish_assets.clock import today
from phish_assets.detectors.finding import steps_of
from phish_assets.detectors.payment_scam import THEMES_BY_NAME, Comparison, leading_themes, predictions, theme_weights
from phish_assets.detectors.standings import Standings
from phish_assets.engine.answers import assess_store
from phish_assets.engine.assessment import Assessment
from phish_assets.engine.choosing import chosen_model
from phish_assets.features.activity import activity, has_enough_history
from phish_assets.features.behaviour import THEMES, behaviour_features
from phish_assets.investigation.decision_record import night_decision, record_decisions
from phish_assets.investigation.decisions import decide
from phish_assets.models.package import Model
from phish_assets.pages import charts
from phish_assets.pages.evidence import evidence, flagged_counterparties, name_remarks, named_payments
from phish_assets.pages.findings import (
    STEPS,
    counterparty_roles,
    evidence_totals,
    findings_on,
    gravest_first,
    is_by_themes,
    shown_findings,
    shown_steps,
    stored_tokens,
)
from phish_assets.pages.flows import counterparty_graph, evidence_graph
from phish_assets.pages.links import Links
from phish_assets.pages.rendering import UNCUT, prune_pages, render, write_page
from phish_assets.store.dataset import Dataset
from phish_assets.store.facts import read_facts
from phish_assets.store.histories import dataset_of
from phish_assets.store.home import Home
from phish_assets.store.records import LABELS
from phish_assets.store.warehouse import query, reading

GROWTH_STEPS = 24
_STANDING = [
    "name",
    "lists",
    "sanctioned",
    "listing",
    "standing",
    "analyst_label",
    "author",
    "note",
    "labelled_on",
    "listed_by",
    "normal_by",
    "reopened",
]
_CAMPAIGN = """
SELECT campaign, count(*) FROM campaigns WHERE crawl_date = $night GROUP BY campaign HAVING bool_or(address = $address)
"""
_CAMPAIGN_LINKS = """
SELECT CASE WHEN address = $address THEN peer ELSE address END AS other, link, via, worth, transactions
FROM campaign_links_on($night)
WHERE $address IN (address, peer, via)
QUALIFY row_number() OVER (PARTITION BY other, link, via ORDER BY address <> $address, worth DESC) = 1
ORDER BY worth DESC NULLS LAST, other, link
"""

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Reason:
    theme: str
    text: str
    comparisons: list[Comparison]


@dataclass(frozen=True)
class Explanation:
    """`account` is its row of `phish score`, with its takings and what the lists and analysts say.

    `night` is None for the account as it is now, and `record` is what that night said of it, if anything.
    `reasons` to `growth` explain the payment model, `findings` are
    those of the other detectors, with their `steps` and the `totals` of those. `suffered` has the steps in which it was
    the victim, of which there are `suffered_count`.
    """

    account: dict[str, Any]
    night: date | None
    record: dict[str, Any] | None
    threshold: float
    payment_score: float | None
    payment_verdict: str
    reasons: list[Reason]
    evidence: Rows
    weights: dict[str, float]
    growth: pl.DataFrame
    payments: pl.DataFrame
    named: list[str]
    flagged_counterparties: Rows
    findings: Rows
    grounds: list[str]
    steps: pl.DataFrame
    totals: dict[str, Any] | None
    standings: Standings
    suffered: Rows
    suffered_count: int
    approvals: Rows
    campaign: dict[str, Any] | None
    labels: Rows
    links: Links
    coin: str
    is_simulated: bool

    @classmethod
    def of_store(
        cls,
        home: Home,
        address: str,
        model: Model,
        night: date | None,
        links: Links,
        unchecked: Mapping[str, str] = {},
        most: int | None = None,
    ) -> "Explanation":
        """Explain any address from the store. `unchecked` is what `top_up` returned."""
        assessment = assess_store(home, night or today(), [address], model)
        with reading(home):
            return cls.of(home, replace(assessment, unchecked=unchecked), model, night, links, most)

    @classmethod
    def of(
        cls, home: Home, assessment: Assessment, model: Model, night: date | None, links: Links, most: int | None = None
    ) -> "Explanation":
        """Explain the one account of an assessment, with what the store knew that night, and `most` steps a list."""
        assessment, address, chain = decide(assessment, home, night), assessment.scores["address"].item(), home.chain
        record = _night_record(home, address, night) if night and assessment.facts is None else None
        if night and record:
            assessment = _as_recorded(home, assessment, night, record)
        facts = read_facts(home, night or today(), [address]) if assessment.facts is None else assessment.facts
        dataset, found = dataset_of(facts, [address], chain), assessment.findings
        account = assessment.scores.hstack(takings(dataset)).row(0, named=True)
        standings = assessment.standings.with_findings(found)
        standing = standings.about([address])[_STANDING].row(0, named=True)
        labels, campaign = _from_store(home, address, night)
        paid, predicted = named_payments(dataset, standings), predictions(dataset, model).row(0, named=True)
        reasons, weights = _payment_reasons(dataset, model, predicted["verdict"], chain.coin)
        themes = pl.DataFrame({"address": address, "themes": [[one.theme for one in reasons]]})
        attacks = steps_of(found.filter(pl.col("victims").list.contains(address)).remove(address=address))
        attacks = attacks.filter(victim=address).unique(["address", "kind", "hash", "asset"], maintain_order=True)
        calls = calls_to_suspects(facts, address, standings).join(attacks, on="hash", how="anti")
        suffered = gravest_first(pl.concat([conform(attacks, STEPS), calls]), chain)
        suffered = each_loss_once(suffered)
        approvals = judged_approvals(open_approvals(facts, [address], chain), facts["tokens"], standings, chain)
        own = found.filter(address=address).remove(is_by_themes).sort("urgent", "score", descending=True)
        grounds = found.filter(address=address).sort(-pl.col("score"), "kind")["reasons"].to_list()
        steps = gravest_first(steps_of(own).drop_nulls("shows"), chain)
        tokens = pl.concat([facts["tokens"], stored_tokens(home, own)]).unique("token", keep="first")
        return cls(
            account=account | standing,
            night=night,
            record=record,
            threshold=model.threshold,
            payment_score=predicted["score"],
            payment_verdict=predicted["verdict"],
            reasons=reasons,
            evidence=evidence(paid, themes.cast({"themes": pl.List(pl.String)}), links).get(address, []),
            weights=weights,
            growth=score_growth(dataset, model) if has_enough_history(dataset)[0] else pl.DataFrame(),
            payments=paid,
            named=name_remarks(paid, chain.coin).get(address, []),
            flagged_counterparties=flagged_counterparties(paid, links).get(address, []),
            findings=shown_findings(own, chain, links, tokens, most),
            grounds=[account["reasons"]] if record and account["kinds"] else grounds,
            steps=steps,
            totals=evidence_totals(steps, tokens, chain) if steps.height else None,
            standings=standings,
            suffered=shown_steps(suffered.slice(0, most), chain, links, tokens),
            suffered_count=suffered.height,
            approvals=shown_approvals(approvals, links),
            campaign=campaign,
            labels=labels,
            links=links,
            coin=chain.coin,
            is_simulated=home.is_simulated,
        )

    @property
    def is_blank(self) -> bool:
        """Whether nothing at all is known of the address."""
        said = [self.account[name] for name in ("transactions", "name", "lists", "sanctioned", "kinds")]
        return not any([*said, self.suffered, self.approvals, self.labels, self.campaign])

    def text(self) -> str:
        return render("explanation.txt", **vars(self))

    def page_values(self) -> dict[str, Any]:
        """Return what the templates of an account's page are given."""
        has_payments = not self.payments.is_empty()
        return vars(self) | {
            "is_blank": self.is_blank,
            "timeline": has_payments and charts.timeline(self.payments, self.coin),
            "graph": has_payments and counterparty_graph(self.payments, self.coin),
            "evidence_timeline": self.steps["block_time"].count() and charts.evidence_timeline(self.steps),
            "evidence_graph": evidence_graph(self.steps, self.standings, counterparty_roles()),
            "growth_chart": self.growth.height and charts.growth(self.growth, self.threshold),
        }

    def write(self, home: Home, keep: int, target: Path | None = None) -> Path:
        """Write the page to `target`, or else among the home's newest, where an earlier night has a page of its own."""
        night = f"-{self.night}" if self.night else ""
        folder = Path(tempfile.mkdtemp(prefix="phish-")) if home.is_read_only and not target else home.reports
        page = target or folder / f"account-{self.account['address']}{night}.html"
        write_page(page, render("explanation.html", **self.page_values(), **UNCUT))
        prune_pages(sorted(folder.glob("account-*.html"), key=lambda path: path.stat().st_mtime), keep, page)
        return page


def decisions_of(
    home: Home, addresses: Sequence[str], asked_by: str, unchecked: Mapping[str, str] = {}
) -> pl.DataFrame:
    """Return the rows of `phish score` for addresses of the store, as they are now, and put them on record."""
    assessment = decide(replace(assess_store(home, today(), addresses, chosen_model(home)), unchecked=unchecked), home)
    record_decisions(home, assessment, asked_by)
    return assessment.scores


def _night_record(home: Home, address: str, night: date) -> dict[str, Any] | None:
    """Return what a night first said of an account. Nights before there was a record have only their `scores`."""
    if recorded := night_decision(home, address, night):
        return recorded
    scored = query(home, "FROM scores WHERE crawl_date = $night AND address = $address", night=night, address=address)
    return scored.row(0, named=True) | {"asked_at": None} if scored.height else None


def _as_recorded(home: Home, assessment: Assessment, night: date, record: dict[str, Any]) -> Assessment:
    """Return the assessment with the answer, the findings and the labels of a night in place of today's."""
    scores = assessment.scores
    said = {name: record[name] for name in scores.columns if record.get(name) is not None or name == "known_label"}
    until = record["asked_at"] or datetime.combine(night, time.max)
    return replace(
        assessment,
        scores=pl.DataFrame([scores.row(0, named=True) | said], scores.schema),
        findings=findings_on(home, night),
        standings=assessment.standings.with_labels(LABELS.whole(home).filter(pl.col("stated_at") <= until)),
    )


def score_growth(dataset: Dataset, model: Model) -> pl.DataFrame:
    """Return the score that this model gives the history as it stood at earlier times, wherever it gives a verdict.

    The steps widen geometrically, so that all of them together cost a few times the whole history.
    """
    times = dataset.histories["time"]
    counts = np.geomspace(1, len(times), GROWTH_STEPS).round().astype(int)
    moments = times.gather(counts - 1).unique().sort()

    def in_stages(rows: pl.DataFrame) -> pl.DataFrame:
        return pl.concat(
            rows.filter(pl.col("time") <= moment).with_columns(owner=pl.lit(stage, pl.UInt32))
            for stage, moment in enumerate(moments)
        )

    accounts = pl.concat([dataset.accounts] * len(moments))
    stages = Dataset(accounts, in_stages(dataset.histories), in_stages(dataset.effects))
    judged = np.flatnonzero(has_enough_history(stages))
    scores = pl.Series(model.estimator.predict(stages, judged), dtype=pl.Float64)
    verdict = pl.when(scores > model.threshold).then(pl.lit("phishing")).otherwise(pl.lit("not_flagged"))
    counted = activity(stages)[judged].select(pl.from_epoch("last").alias("time"), pl.col("transactions").cast(int))
    return counted.with_columns(score=scores, verdict=verdict)


def _payment_reasons(dataset: Dataset, model: Model, verdict: str, coin: str) -> tuple[list[Reason], dict[str, float]]:
    """Return the leading reasons for the payment model's verdict, and how far each theme moved its score."""
    shares = model.estimator.contributions(dataset, np.arange(1)) if verdict != "too_little_history" else None
    if shares is None:
        return [], {}
    (pushes,), features = theme_weights(shares), behaviour_features(dataset).row(0, named=True)
    themes = {name: THEMES_BY_NAME[name] for name in leading_themes(pushes, verdict == "phishing")}
    reasons = [
        Reason(name, one.sentence(features, coin), one.against_usual(features, model.usual))
        for name, one in themes.items()
    ]
    return reasons, dict(zip(THEMES, pushes.tolist(), strict=True))


def _from_store(home: Home, address: str, night: date | None) -> tuple[Rows, dict[str, Any] | None]:
    """Return an address's labels, and from the newest night by then its campaign."""
    labels, campaign = label_history(home, [address]).to_dicts(), None
    if not home.warehouse.exists():
        return labels, None
    with reading(home):
        nights = [day for day in alert_nights(home) if day <= (night or date.max)]
        if not nights:
            return labels, None
        for id, size in query(home, _CAMPAIGN, night=nights[-1], address=address).iter_rows():
            ties = query(home, _CAMPAIGN_LINKS, night=nights[-1], address=address).to_dicts()
            campaign = {"id": id, "size": size, "links": ties} if ties else None
        return labels, campaign
