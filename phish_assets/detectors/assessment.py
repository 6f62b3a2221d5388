"""All detectors' findings, and a verdict on each account. The CLI, Python, Dagster and the served model end up here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from phish_assets.chain.chains import MAINNET
from phish_assets.chain.facts import TIME
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.finding import NO_FINDINGS, Context, combine
from phish_assets.detectors.registry import detect_all
from phish_assets.models.package import Model

MAINNET_ONLY = "the bundled payment model was trained on Ethereum mainnet only"


@dataclass(frozen=True)
class Assessment:
    """`scores` has the columns of `phish score`. `findings` may also name addresses that nobody asked about."""

    scores: pl.DataFrame
    findings: pl.DataFrame
    facts: Facts
    context: Context
    from_store: bool = False
    unchecked: Mapping[str, str] = field(default_factory=dict)  # why an address's history may be out of date

    @classmethod
    def of(cls, predicted: pl.DataFrame, facts: Facts, context: Context, model: Model) -> "Assessment":
        """Return one without findings. `predicted` has the accounts to score, each with the model's `predictions`."""
        if context.chain != MAINNET:
            reasons = pl.col("reasons").str.replace_all(f" {MAINNET.coin}", f" {context.chain.coin}", literal=True)
            is_foreign = pl.col("model").str.starts_with("bundled") & (pl.col("verdict") != "too_little_history")
            remark = pl.when(is_foreign).then(pl.lit(MAINNET_ONLY))
            predicted = predicted.with_columns(pl.concat_str(reasons, remark, separator="; ", ignore_nulls=True))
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
        return cls(scores, NO_FINDINGS, facts, replace(context, model=model, predictions=predicted))

    def detected(self, parts: Iterable[Facts] | None = None) -> "Assessment":
        """Return this with what every detector finds in its facts, or in `parts` that each hold some whole histories.

        No account's own label counts against it.
        """
        context, predicted = self.context, self.context.predictions
        if context.listed:
            context = replace(context, listed=context.listed - set(self.scores["address"]))
        if parts is None or predicted is None:
            return self.with_findings(detect_all(self.facts, context))
        found = (
            detect_all(part, replace(context, predictions=predicted.join(part["coverage"], "address", "semi")))
            for part in parts
        )
        return self.with_findings(combine(found))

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
        return replace(self, scores=scores.select(self.scores.columns).collect(engine="in-memory"), findings=findings)
