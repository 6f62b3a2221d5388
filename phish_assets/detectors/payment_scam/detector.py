"""The signs of a payment scam, and what is made of them."""

import polars as pl
from polars import col

from phish_assets.detectors.detector import Detector, Sign, Unit
from phish_assets.detectors.payment_scam.laundering import LAUNDERING, MIN_SENDERS, mixer_deposits
from phish_assets.detectors.payment_scam.token_takings import token_steps
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among

KIND = "payment_scam"
# Its steps carry the model's own score.
SCAM_LIKE = Sign("scam_like_payments", "The payment model scores the account above its threshold.")

_DETAILS = {"score": pl.Float64(), "summary": pl.String(), "senders": pl.Int64()}


def observe_accounts(unit: Unit) -> pl.DataFrame:
    """Return the evidence on each account that the model flags, and on each other one that launders its takings."""
    if unit.predictions is None:
        return pl.DataFrame()
    is_flagged = col("verdict") == "phishing"
    flagged = unit.predictions.filter(is_flagged)
    by_model = (
        flagged.select("address", "evidence", "score", summary="reasons")
        .explode("evidence", empty_as_null=True)
        .unnest("evidence")
        .with_columns(counterparty="address", role=pl.lit("receiver"))
    )
    by_model = pl.concat([by_model, token_steps(unit, unit.predictions.remove(is_flagged))], how="diagonal_relaxed")
    laundered = mixer_deposits(unit).remove(among("address", flagged["address"]))
    found = pl.concat([by_model.with_columns(sign=pl.lit(SCAM_LIKE.name)), laundered], how="diagonal_relaxed")
    return found.with_columns(account="address")


def judge(evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    """Return a step for each row of evidence, unless its address is a known service."""
    origin = (
        pl.when(col("senders") >= MIN_SENDERS)
        .then(pl.format("{} senders had paid it", "senders"))
        .otherwise(pl.lit("it had got from contracts, as by sales"))
    )
    shows = (
        pl.when(sign=LAUNDERING.name)
        .then(pl.format("put into a mixer what {}", origin))
        .when(col("asset").is_not_null())
        .then(pl.lit("was paid tokens in the pattern of a payment scam"))
        .when(col("victim").is_not_null())
        .then(pl.lit("was paid by a sender who got nothing back"))
    )
    return evidence.remove(among("address", standings.services)).with_columns(shows=shows)


DETECTOR = Detector(KIND, [SCAM_LIKE, LAUNDERING], judge, observe_accounts=observe_accounts, details=_DETAILS)
