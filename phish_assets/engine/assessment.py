"""A verdict on each account. The CLI, Python, Dagster, the desk and the served model all end up here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl
from polars import col

from phish_assets.chain.facts import TIME, conform
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.dismissals import reopened_by
from phish_assets.detectors.finding import FINDINGS
from phish_assets.detectors.standings import Standings
from phish_assets.engine.judging import Judgement
from phish_assets.frames import among


@dataclass(frozen=True)
class Assessment:
    """`scores` has the columns of `phish score`. `findings` also names addresses that nobody asked about.

    `facts` are those of the files that were assessed, and None if it was the store.
    """

    scores: pl.DataFrame
    findings: pl.DataFrame
    judgement: Judgement
    standings: Standings
    facts: Facts | None = None
    unchecked: Mapping[str, str] = field(default_factory=dict)  # why an address's history may be out of date

    @classmethod
    def of(
        cls, predictions: pl.DataFrame, judgement: Judgement, standings: Standings, facts: Facts | None = None
    ) -> "Assessment":
        """Return the assessment of the accounts in `predictions`, which has the payment model's view of each."""
        standings = reopened_by(standings, judgement.findings)
        known = standings.about(predictions["address"])["known_label"]
        scores = predictions.select(
            "address",
            "score",
            # The model flags through a finding, as every detector does.
            col("verdict").replace("phishing", "not_flagged"),
            "transactions",
            col("history_until").cast(TIME),
            col("complete").fill_null(False),
            known_label=known,
            model="model",
            kinds=pl.lit([], pl.List(pl.String)),
            reasons="reasons",
        )
        return cls(scores, judgement.findings.clear(), judgement, standings, facts).with_findings(judgement.findings)

    def with_findings(self, more: pl.DataFrame) -> "Assessment":
        """Return this with findings of further kinds. Any makes the verdict `phishing`, and gives the reasons."""
        if more.is_empty():
            return self
        findings = pl.concat([self.findings, conform(more, FINDINGS)]).sort("address", "kind")
        own = findings.lazy().filter(among("address", self.scores["address"]))
        found = (
            own.sort(-col("score"), "kind")
            .group_by("address")
            .agg(col("reasons").str.join("; "), kinds="kind", highest=col("score").max(), verdict=pl.lit("phishing"))
        )
        scores = self.scores.lazy().join(found, on="address", how="left", maintain_order="left")
        scores = scores.with_columns(
            score=pl.coalesce("highest", "score"),
            **{name: pl.coalesce(f"{name}_right", name) for name in ("verdict", "kinds", "reasons")},
        )
        return replace(self, scores=scores.select(self.scores.columns).collect(engine="in-memory"), findings=findings)
