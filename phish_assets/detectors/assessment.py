"""All detectors' findings, and a verdict on each account. The CLI, Python, Dagster and the served model end up here."""

from dataclasses import dataclass, replace

import polars as pl

from phish_assets.chain.facts import TIME
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.finding import FINDINGS, Context, combine
from phish_assets.detectors.registry import detect_all


@dataclass(frozen=True)
class Assessment:
    """`scores` has the columns of `phish score`. `findings` may also name addresses that nobody asked about."""

    scores: pl.DataFrame
    findings: pl.DataFrame
    facts: Facts
    context: Context

    def with_findings(self, more: pl.DataFrame) -> "Assessment":
        """Return this with more findings. Any finding makes the verdict `phishing`, and gives the reasons."""
        if more.is_empty():
            return self
        findings = combine([self.findings, more])
        strongest_first = findings.lazy().sort(-pl.col("score"), "kind").group_by("address")
        found = strongest_first.agg(
            pl.col("reasons").str.join("; "), kinds="kind", highest=pl.col("score").max(), verdict=pl.lit("phishing")
        )
        scores = self.scores.lazy().join(found, on="address", how="left", maintain_order="left")
        scores = scores.with_columns(
            score=pl.max_horizontal("score", "highest"),
            **{name: pl.coalesce(f"{name}_right", name) for name in ("verdict", "kinds", "reasons")},
        )
        return replace(self, scores=scores.select(self.scores.columns).collect(), findings=findings)


def assess(predicted: pl.DataFrame, facts: Facts, context: Context) -> Assessment:
    """Run every detector. `predicted` has the accounts to score, each with the payment model's `predictions`."""
    scores = predicted.select(
        "address",
        "score",
        "verdict",
        "transactions",
        pl.col("history_until").cast(TIME),
        pl.col("complete").fill_null(False),
        known_label="label",
        model="model",
        kinds=pl.lit([], pl.List(pl.String)),
        reasons="reasons",
    )
    context = replace(context, predictions=predicted)
    return Assessment(scores, FINDINGS.to_frame(), facts, context).with_findings(detect_all(facts, context))
