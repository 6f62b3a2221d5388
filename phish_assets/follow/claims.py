"""What there is to say of the chain's head: findings, and attacks on watched accounts."""

import polars as pl
from polars import col

from phish_assets.chain.facts import TIME, conform
from phish_assets.crawl.watchlist import watched_addresses
from phish_assets.detectors.dismissals import reopened_by
from phish_assets.detectors.standings import Standings
from phish_assets.engine.judging import Judgement, judge
from phish_assets.engine.observing import OBSERVED
from phish_assets.engine.policy import load_policy
from phish_assets.engine.recall import evidence_around
from phish_assets.engine.screening import SCREENED
from phish_assets.follow.background import Background, mentioned
from phish_assets.frames import among
from phish_assets.store.home import Home
from phish_assets.store.standings import load_standings

FINDING, ATTACK, WITHDRAWN = "finding", "attack", "withdrawn"
APPROVAL = "approval"  # the kind of an attack in which a watched account approves a suspect
MOST_CITED = 100  # the newest of a finding's transactions and victims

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


class Claimant:
    """Keeps the claims up to date. It judges only what new evidence touches, unless the lists or the store change."""

    def __init__(self, home: Home) -> None:
        self._home, self._background = home, Background(home)
        self._head, self._claims = SCREENED.to_frame(), CLAIMS.to_frame()
        self._basis: object = None

    def claims_on(self, head: pl.DataFrame, approvals: pl.DataFrame, told: pl.DataFrame) -> pl.DataFrame:
        """Return the CLAIMS that hold: those on the head's evidence, and those among the `told` ones."""
        standings, policy, watched = load_standings(self._home), load_policy(self._home), watched_addresses(self._home)
        basis = standings, policy, watched, self._background.renew()
        ties = standings.ties.filter(among("address", approvals["spender"]))
        touched, claims = {*approvals["spender"], *ties["peer"]}, self._claims
        if basis == self._basis:
            touched |= mentioned(_changed(self._head, head))
        else:
            touched, claims = touched | mentioned(head) | {*told["address"]}, claims.clear()
        victims = watched | {*told.filter(type=ATTACK)["victims"].list.first()}
        is_wanted = (col("type") == FINDING) | among(col("victims").list.first(), watched)
        is_news = col("block_number").is_not_null() & is_wanted | among("key", told["key"])

        def judged() -> pl.DataFrame:
            held = pl.concat([head.select(*OBSERVED), self._background.evidence], how="diagonal")
            evidence, whole = evidence_around(held, pl.Series(list(touched), dtype=pl.String))
            found = _claims(judge(evidence, standings, policy), standings, head, approvals, victims)
            is_renewed = among("address", whole)
            return pl.concat([claims.remove(is_renewed), found.filter(is_renewed)]).filter(is_news)

        self._background.recall(touched, self._background.accused_by(told))
        renewed = judged()
        # Nobody is accused on a sample.
        if self._background.recall(set(), self._background.accused_by(renewed)):
            renewed = judged()
        self._head, self._claims, self._basis = head, renewed.rechunk(), basis
        return self._claims


def _changed(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that came or went, with the others of their transactions."""
    both = pl.concat([before.select(*SCREENED), after.select(*SCREENED)])
    old, new = (digests := both.hash_rows())[: before.height], digests[before.height :]
    differs = pl.concat([~old.is_in(new.implode()), ~new.is_in(old.implode())])
    return both.filter(pl.lit(differs) | among("hash", both.filter(differs)["hash"]))


def _claims(
    judgement: Judgement, standings: Standings, head: pl.DataFrame, approvals: pl.DataFrame, victims: set[str]
) -> pl.DataFrame:
    standings = reopened_by(standings, judgement.findings)
    found = [
        _findings(judgement, head),
        _attacks(judgement, head, victims),
        _approvals(judgement, standings, approvals),
    ]
    return pl.concat(conform(rows, CLAIMS) for rows in found).remove(among("address", standings.cleared))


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
