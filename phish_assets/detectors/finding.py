"""What every detector is given, and what it returns."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.facts import TIME, conform

if TYPE_CHECKING:
    from phish_assets.models.package import Model

MOST_REASONS = 3

# One step of a finding, such as a pull of a victim's tokens.
EVIDENCE = pl.Struct(
    {
        "hash": pl.String(),
        "block_time": TIME,
        "shows": pl.String(),  # in an analyst's words
        "victim": pl.String(),
        "counterparty": pl.String(),  # who received the asset, or whom a look-alike imitates
        "asset": pl.String(),  # a token's address; null for the chain's coin
        "amount": pl.String(),  # what the victim lost, in base units; null if nothing
        # What the step alone would make of the finding.
        "role": pl.String(),
        "score": pl.Float64(),
        "urgent": pl.Boolean(),
    }
)

# A finding says that one address does one kind of phishing. Only those past their threshold are returned.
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
        "evidence": pl.List(EVIDENCE),
    }
)
NO_FINDINGS = FINDINGS.to_frame()

# A row for each address and piece of evidence. Here `shows` is a predicate of the address: "took tokens that ...".
STEPS = pl.Schema({"address": pl.String(), **EVIDENCE.to_schema()})


@dataclass(frozen=True)
class Context:
    """What is known besides the facts. In an empty home that is only the chain."""

    chain: Chain = MAINNET
    services: Set[str] = frozenset()  # exchanges and other businesses that a list names
    listed: Set[str] = frozenset()  # on a phishing list, or confirmed by the analyst
    model: "Model | None" = None  # the payment model; whole blocks have none
    predictions: pl.DataFrame | None = None  # that model's, by `address`


def findings_of(kind: str, steps: pl.DataFrame) -> pl.DataFrame:
    """Return a finding for each address of the steps. It depends on the set of its steps, and on nothing else."""
    return summarised(conform(steps, STEPS).with_columns(kind=pl.lit(kind))) if steps.height else NO_FINDINGS


def combine(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return one finding for each address and kind, as if the steps of all these findings had been seen at once."""
    findings = pl.concat([NO_FINDINGS, *(conform(frame, FINDINGS) for frame in frames if frame.height)])
    if not (repeated := findings.select("address", "kind").is_duplicated()).any():
        return findings.sort("address", "kind")
    return pl.concat([findings.filter(~repeated), summarised(steps_of(findings.filter(repeated)))]).sort(
        "address", "kind"
    )


def steps_of(findings: pl.DataFrame) -> pl.DataFrame:
    """Return the findings' steps, each with its `kind`."""
    return findings.select("kind", "address", "evidence").explode("evidence").unnest("evidence")


def summarised(steps: pl.DataFrame) -> pl.DataFrame:
    """Return a finding for each address and `kind` of the steps."""
    if steps.is_empty():
        return NO_FINDINGS
    col, key, fields = pl.col, ["address", "kind"], list(EVIDENCE.to_schema())
    ordered = steps.lazy().sort(*key, "block_time", "hash", *fields[2:])
    said = ordered.group_by(*key, "shows").agg(times=col("hash").n_unique(), hit=col("victim").drop_nulls().n_unique())
    victims = pl.when(col("hit") > 0).then(pl.format(", {}", _counted("hit", "victim"))).otherwise(pl.lit(""))
    reason = pl.format("it {} ({}{})", "shows", _counted("times", "transaction"), victims)
    commonest = said.sort(-col("times").cast(pl.Int64), "shows").group_by(key)
    reasons = commonest.agg(reasons=reason.head(MOST_REASONS).str.join("; "))
    findings = ordered.group_by(key, maintain_order=True).agg(
        col("score").max(),
        col("role").filter(col("score") == col("score").max()).min(),
        col("urgent").fill_null(False).any(),
        victims=col("victim").drop_nulls().unique(maintain_order=True),
        transactions=col("hash").drop_nulls().unique(maintain_order=True),
        evidence=pl.struct(fields).unique(maintain_order=True),
    )
    return conform(findings.join(reasons, on=key, maintain_order="left"), FINDINGS).collect(engine="in-memory")


def _counted(column: str, noun: str) -> pl.Expr:
    return pl.format("{} {}", column, pl.when(pl.col(column) == 1).then(pl.lit(noun)).otherwise(pl.lit(f"{noun}s")))
