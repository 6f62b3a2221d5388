"""What there is to say of the chain's head: findings, and attacks on watched accounts."""

from dataclasses import dataclass
from time import monotonic

import polars as pl
from polars import col

from phish_assets.chain.facts import TIME, conform
from phish_assets.clock import today
from phish_assets.detectors.dismissals import reopened_by
from phish_assets.detectors.standings import Standings
from phish_assets.engine.evidence_store import kept_evidence
from phish_assets.engine.judging import Judgement, judge
from phish_assets.engine.observing import OBSERVED
from phish_assets.engine.policy import load_policy
from phish_assets.engine.stored import latest_observations
from phish_assets.frames import among
from phish_assets.store.home import Home
from phish_assets.store.standings import load_standings

FINDING, ATTACK, WITHDRAWN = "finding", "attack", "withdrawn"
APPROVAL = "approval"  # the kind of an attack in which a watched account approves a suspect
MOST_CITED = 100  # the newest of a finding's transactions and victims
_REREAD_SECONDS = 60

# `key` names the same claim at any time. `block_number` is null if the claim rests on no block of the head.
CLAIMS = pl.Schema(
    {
        **dict.fromkeys(["key", "type", "address", "kind"], pl.String()),
        "block_number": pl.Int64(),
        "block_time": TIME,
        **dict.fromkeys(["transactions", "victims"], pl.List(pl.String())),
        "score": pl.Float64(),
        **dict.fromkeys(["urgent", "minor"], pl.Boolean()),
        "reasons": pl.String(),
    }
)
_PLACE = col("block_number", "block_time")


@dataclass
class Judge:
    """Judges the head together with all that the home holds. It never waits for histories to be observed."""

    home: Home
    _stored: tuple[float, pl.DataFrame] | None = None

    def claims(
        self, head: pl.DataFrame, approvals: pl.DataFrame, watched: set[str], told: pl.DataFrame
    ) -> pl.DataFrame:
        """Return the CLAIMS that hold: those on the head's evidence, and those among the `told` ones."""
        asked = pl.concat([head["address"], told["address"]]).drop_nulls().unique()
        known = [head.select(*OBSERVED), self._of_histories(), kept_evidence(self.home, today(), asked)]
        standings = load_standings(self.home)
        judgement = judge(pl.concat(known, how="diagonal"), standings, load_policy(self.home))
        standings = reopened_by(standings, judgement.findings)
        victims = watched | {*told.filter(type=ATTACK)["victims"].explode().drop_nulls()}
        found = [
            _findings(judgement, head),
            _attacks(judgement, head, victims),
            _approvals(judgement, standings, approvals),
        ]
        claims = pl.concat(conform(rows, CLAIMS) for rows in found).remove(among("address", standings.cleared))
        is_new = col("block_number").is_not_null() & (
            (col("type") == FINDING) | among(col("victims").list.first(), watched)
        )
        return claims.filter(is_new | among("key", told["key"]))

    def _of_histories(self) -> pl.DataFrame:
        if not self._stored or monotonic() - self._stored[0] > _REREAD_SECONDS:
            observed = latest_observations(self.home)
            self._stored = monotonic(), observed.evidence if observed else OBSERVED.to_frame()
        return self._stored[1]


def _findings(judgement: Judgement, head: pl.DataFrame) -> pl.DataFrame:
    """A finding's block is the newest that holds one of its steps, or other evidence about its address."""
    steps = judgement.counted.drop_nulls("score").select("address", "kind", "hash")
    of_steps = steps.join(head.select("hash", _PLACE).unique("hash"), on="hash").drop("hash")
    places = pl.concat([of_steps, head.select("address", "kind", _PLACE)]).group_by("address", "kind").max()
    return (
        judgement.findings.drop("evidence")
        .join(places, on=["address", "kind"], how="left")
        .with_columns(key=pl.concat_str("kind", "address", separator=" "), type=pl.lit(FINDING))
    )


def _attacks(judgement: Judgement, head: pl.DataFrame, victims: set[str]) -> pl.DataFrame:
    steps = judgement.counted.filter(among("victim", victims)).drop_nulls(["score", "hash"]).drop("block_time")
    placed = steps.join(head.select("hash", _PLACE).unique("hash"), on="hash", how="left")
    return _as_attacks(placed.with_columns(reasons="it " + col("shows")))


def _approvals(judgement: Judgement, standings: Standings, approvals: pl.DataFrame) -> pl.DataFrame:
    if approvals.is_empty():
        return CLAIMS.to_frame()
    suspects = standings.with_findings(judgement.findings.filter(among("address", judgement.suspects))).suspicions(
        approvals["spender"]
    )
    risky = suspects.drop_nulls("suspicion").join(approvals, left_on="address", right_on="spender")
    reasons = pl.format("it is {}, and was allowed to take the token {}", "suspicion", col("token").fill_null("?"))
    return _as_attacks(risky.with_columns(kind=pl.lit(APPROVAL), victim="owner", urgent=True, reasons=reasons))


def _as_attacks(steps: pl.DataFrame) -> pl.DataFrame:
    """Return a claim for each victim, accused and transaction."""
    attacks = steps.with_columns(
        key=pl.concat_str("kind", "address", "victim", "hash", separator=" "),
        type=pl.lit(ATTACK),
        transactions=pl.concat_list("hash"),
        victims=pl.concat_list("victim"),
        urgent=col("urgent").fill_null(False),
        minor=False,
    )
    return conform(attacks, CLAIMS).sort(~col("urgent"), -col("score"), "reasons").unique("key", keep="first")
