"""Steps, which are evidence once it is judged, and the findings that they add up to."""

import polars as pl
from polars import col

from phish_assets.chain.facts import TIME, conform
from phish_assets.wording import counted_column

MOST_REASONS = 3

# One step of a finding, such as a pull of a victim's tokens.
STEP = pl.Struct(
    {
        "hash": pl.String(),
        "block_time": TIME,
        "shows": pl.String(),  # in an analyst's words, as a predicate of the address: "took tokens that ..."
        "victim": pl.String(),
        "counterparty": pl.String(),  # who received the asset, or whom a look-alike imitates
        "asset": pl.String(),  # a token's address; null for the chain's coin
        "amount": pl.String(),  # what the victim lost, in base units; null if nothing
        # What the step alone would make of the finding.
        "role": pl.String(),
        "score": pl.Float64(),  # null if it accuses nobody
        "urgent": pl.Boolean(),
        "sign": pl.String(),
    }
)
STEPS = pl.Schema(
    {
        "kind": pl.String(),
        "address": pl.String(),
        **STEP.to_schema(),
        "summary": pl.String(),  # the finding's reasons, where counting its steps would not give them
        "minor": pl.Boolean(),
        "version": pl.String(),  # of the detector
    }
)

# A finding says that one address does one kind of phishing.
FINDINGS = pl.Schema(
    {
        "address": pl.String(),
        "kind": pl.String(),
        "score": pl.Float64(),  # from 0 to 1
        "victims": pl.List(pl.String()),
        "transactions": pl.List(pl.String()),  # their hashes
        "reasons": pl.String(),  # sentences, joined by "; "
        "role": pl.String(),  # the address's part, such as caller, contract, receiver or lookalike
        "urgent": pl.Boolean(),  # someone has just lost money, and may be about to lose more
        "evidence": pl.List(STEP),
        "signs": pl.List(pl.String()),
        "minor": pl.Boolean(),  # all its signs are: it raises no alert to review, and causes no link
        "version": pl.String(),
    }
)
NO_FINDINGS = FINDINGS.to_frame()


def findings_of(steps: pl.DataFrame) -> pl.DataFrame:
    """Return a finding for each `address` and `kind` of the steps. It depends on the set of its steps alone."""
    steps = conform(steps, STEPS).drop_nulls("score")
    if steps.is_empty():
        return NO_FINDINGS
    key, fields = ["address", "kind"], list(STEP.to_schema())
    ordered = steps.lazy().sort(*key, "block_time", "hash", *fields[2:])
    said = ordered.group_by(*key, said=pl.coalesce("summary", "shows"), is_summary=col("summary").is_not_null()).agg(
        times=col("hash").n_unique(), hit=col("victim").drop_nulls().n_unique()
    )
    victims = pl.when(col("hit") > 0).then(", " + counted_column("hit", "victim")).otherwise(pl.lit(""))
    counted = pl.format("it {} ({}{})", "said", counted_column("times", "transaction"), victims)
    reason = pl.when("is_summary").then("said").otherwise(counted)
    commonest = said.sort(~col("is_summary"), -col("times").cast(pl.Int64), "said").group_by(key)
    reasons = commonest.agg(reasons=reason.head(MOST_REASONS).str.join("; "))
    findings = ordered.group_by(key, maintain_order=True).agg(
        col("score", "version").max(),
        col("role").filter(col("score") == col("score").max()).min(),
        col("urgent").fill_null(False).any(),
        col("minor").fill_null(False).all(),
        victims=col("victim").drop_nulls().unique(maintain_order=True),
        transactions=col("hash").drop_nulls().unique(maintain_order=True),
        evidence=pl.struct(fields).filter(col("shows").is_not_null()).unique(maintain_order=True),
        signs=col("sign").drop_nulls().unique().sort(),
    )
    return conform(findings.join(reasons, on=key, maintain_order="left"), FINDINGS).collect(engine="in-memory")


def steps_of(findings: pl.DataFrame) -> pl.DataFrame:
    """Return the findings' steps, each with its `kind` and `address`."""
    return findings.select("kind", "address", "evidence").explode("evidence").unnest("evidence")
