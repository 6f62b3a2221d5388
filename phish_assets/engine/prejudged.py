"""The steps that release 0.2.0 kept from blocks. It did not keep their evidence, so they cannot be judged again."""

import polars as pl
from polars import col

from phish_assets.chain.facts import conform
from phish_assets.detectors.expressions import is_vanity
from phish_assets.detectors.finding import STEP, STEPS
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among

PREJUDGED = "kept_by_0.2.0"  # their sign
_VERDICT = pl.Struct({name: STEP.to_schema()[name] for name in ("shows", "score", "urgent")})

_kind, _score = col("kind"), col("score")
# It gave these scores for a list alone. A permit moves nothing, and its step does not name its contract.
_is_by_list = (
    ((_kind == "approval_theft") & _score.is_in([0.95, 0.85]) & col("amount").is_not_null())
    | ((_kind == "payable_lure") & (_score == 0.97) & ~is_vanity("address"))
    | ((_kind == "hostile_delegation") & (_score == 0.95))
)


def prejudged_steps(evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    """Return the STEPS that still stand. One that a list caused needs a listed party in its transaction."""
    if (kept := evidence.filter(sign=PREJUDGED)).is_empty():
        return STEPS.to_frame()
    is_listed = [among(party, standings.listed) for party in ("address", "counterparty", "asset")]
    has_cause = pl.any_horizontal(is_listed).any().over("kind", "hash", "victim")
    steps = kept.with_columns(col("details").str.json_decode(_VERDICT)).unnest("details")
    steps = steps.remove(among("address", standings.services) | (_is_by_list & ~has_cause))
    return conform(steps.with_columns(version=pl.lit("0.2.0")), STEPS)
