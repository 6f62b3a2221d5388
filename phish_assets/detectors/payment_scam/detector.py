"""The signs of a payment scam, and what is made of them."""

import polars as pl
from polars import col

from phish_assets.detectors.detector import Detector, Sign, Unit
from phish_assets.detectors.payment_scam.laundering import LAUNDERING, MIN_SENDERS, mixer_deposits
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
    flagged = unit.predictions.filter(verdict="phishing")
    is_paid_in_tokens = col("asset").is_not_null().mean().over("address") > 0.5
    role = pl.when(is_paid_in_tokens).then(pl.lit("collector")).otherwise(pl.lit("receiver"))
    by_model = (
        flagged.select("address", "evidence", "score", summary="reasons")
        .explode("evidence", empty_as_null=True)
        .unnest("evidence")
        .with_columns(counterparty="address", role=role)
    )
    laundered = mixer_deposits(unit).remove(among("address", flagged["address"]))
    found = pl.concat([by_model.with_columns(sign=pl.lit(SCAM_LIKE.name)), laundered], how="diagonal_relaxed")
    return found.with_columns(account="address")


def judge(evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    """Return a step for each row of evidence. The model may flag a known service, which the queue then keeps apart."""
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
    # An exchange pays for its customers, and a fellow of the scam loses nothing to it.
    no_victims = pl.concat([standings.services, standings.blocked, evidence["address"]])
    has_victim = ~among("victim", no_victims).fill_null(False)
    steps = evidence.remove(among("address", standings.services), sign=LAUNDERING.name).with_columns(shows=shows)
    # Payments in tokens are counted as a reason of their own, beside the model's.
    steps = steps.with_columns(summary=pl.when(col("asset").is_null() | ~has_victim).then("summary"))
    return steps.with_columns(pl.when(has_victim).then(col("victim", "amount", "shows")))


DETECTOR = Detector(
    KIND, [SCAM_LIKE, LAUNDERING], judge, observe_accounts=observe_accounts, details=_DETAILS, link=None
)
