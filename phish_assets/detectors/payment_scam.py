"""Accounts that are paid as a scam is: by many strangers, in a burst, and soon emptied. A trained model judges."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.chain.facts import conform
from phish_assets.chain.protocols import MIXER_DEPOSITS
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import relative_size
from phish_assets.detectors.detector import Detector, Sign
from phish_assets.detectors.finding import MOST_REASONS, STEP, STEPS
from phish_assets.detectors.signs import LEAST_PAYMENT
from phish_assets.detectors.themes import THEMES_BY_NAME
from phish_assets.detectors.token_takings import token_steps
from phish_assets.detectors.unported import DETAILS, Context, judge, observer
from phish_assets.features.activity import DUST, LEAST_PAYMENTS, activity, can_be_flagged, has_enough_history
from phish_assets.features.behaviour import THEMES, behaviour_features
from phish_assets.features.flows import Floats, Indices
from phish_assets.features.payments import inward, payments, value
from phish_assets.frames import among
from phish_assets.models.package import Model
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk

KIND = "payment_scam"
NEEDS = ()  # the model has read the histories before: see `Context.predictions`
MOST_EVIDENCE = 10
# Laundering.
LEAST_MIXED = 25  # substantial amounts: 1 ETH
LEAST_SENDERS = 3
MIXED_SHARE = 0.25  # of all that it sent; the 2022 crawl's normal accounts reach 0.04

_EXPLAINED = pl.Schema({"owner": pl.UInt32(), "themes": pl.List(pl.String), "reasons": pl.String()})


def detect(facts: Facts, context: Context) -> pl.DataFrame:
    """Return a finding for each account that the model flags, by its coin or else by its tokens, and for each other
    one that launders its takings."""
    if context.predictions is None:
        return STEPS.to_frame()
    is_flagged = context.predictions["verdict"] == "phishing"
    flagged, others = context.predictions.filter(is_flagged), context.predictions.filter(~is_flagged)
    steps = token_steps(facts, context, others), _laundering(facts, context, flagged["address"])
    by_model = flagged.select("address", "evidence", "score", summary="reasons").explode("evidence", empty_as_null=True)
    by_model = by_model.with_columns(
        pl.col("evidence").struct.field("hash", "block_time", "shows", "victim", "counterparty", "amount")
    )
    by_model = conform(by_model.with_columns(role=pl.lit("receiver")), STEPS)
    return pl.concat([by_model, *steps]).with_columns(account="address")


def _laundering(facts: Facts, context: Context, flagged: pl.Series) -> pl.DataFrame:
    """Someone who wants privacy mixes their own money. These mix what many others, or sales, brought in."""
    if not facts["calls"]["selector"].is_in(MIXER_DEPOSITS).any():
        return STEPS.to_frame()
    sender, receiver = pl.col("from_address"), pl.col("to_address")
    size = relative_size(pl.lit(None, pl.String), pl.col("value_wei"), context.chain)
    moved = (size >= LEAST_PAYMENT) & pl.col("failed").ne_missing(True)
    deposits = facts["calls"].filter(among("selector", MIXER_DEPOSITS)).filter(moved, ~among(sender, flagged))
    deposits = deposits.filter(among(sender, facts["coverage"].filter("complete")["address"]))
    mixers = deposits["from_address"]
    rows = facts["transactions"].filter(among(sender, mixers) | among(receiver, mixers)).filter(moved)
    rows = rows.unique(["hash", "block_time", "from_address", "to_address"])
    paid = rows.group_by(from_address=receiver).agg(received=size.sum(), senders=sender.n_unique())
    totals = rows.group_by(sender).agg(sent=size.sum()).join(paid, "from_address", "left").fill_null(0)
    mixed, from_many = size.sum().over(sender), pl.col("senders") >= LEAST_SENDERS
    laundered = deposits.join(totals, "from_address").filter(
        mixed >= LEAST_MIXED, mixed >= MIXED_SHARE * pl.col("sent"), from_many | (mixed > 1.5 * pl.col("received"))
    )
    origin = pl.when(from_many).then(pl.format("{} senders had paid it", "senders"))
    shows = pl.format("put into a mixer what {}", origin.otherwise(pl.lit("it had got from contracts, as by sales")))
    steps = laundered.with_columns(
        address=sender, counterparty=receiver, shows=shows, score=0.6, role=pl.lit("launderer")
    )
    return conform(steps, STEPS)


@cached_on_disk
def predictions(dataset: Dataset, model: Model) -> pl.DataFrame:
    """Return what follows from each account's own payments. An account without transactions has no score."""
    active = np.flatnonzero(activity(dataset)["transactions"].to_numpy())
    scores = np.full(len(dataset), np.nan)
    if len(active):
        scores[active] = model.detector.predict(dataset, active)
    flagged = can_be_flagged(dataset) & (scores > model.threshold)
    enough = flagged | has_enough_history(dataset)
    unexplained = (
        pl.when(pl.lit(enough))
        .then(pl.lit(f"{model.name} gives no reasons"))
        .when(pl.col("transactions") == 0)
        .then(pl.lit("no transaction of this account is held"))
        .otherwise(
            pl.format(f"a verdict needs {LEAST_PAYMENTS} payments of {DUST} ETH or more, and it has {{}}", "payments")
        )
    )
    details = (
        dataset.per_account(rows)
        for rows in (_explained(dataset, model, np.flatnonzero(enough), flagged), _evidence(dataset, scores, flagged))
    )
    return pl.concat([activity(dataset), *details], how="horizontal").select(
        "themes",
        "evidence",
        score=pl.Series(scores, nan_to_null=True),
        verdict=pl.Series(np.select([~enough, flagged], ["too_little_history", "phishing"], "not_flagged")).cast(
            pl.String
        ),
        transactions=pl.col("transactions").cast(pl.Int64),
        model=pl.lit(model.version),
        reasons=pl.coalesce("reasons", unexplained),
    )


def _explained(dataset: Dataset, model: Model, judged: Indices, flagged: NDArray[np.bool_]) -> pl.DataFrame:
    """Return the leading `themes` of each account that gets a verdict, and as `reasons` a sentence on each."""
    if not len(judged) or (contributions := model.detector.contributions(dataset, judged)) is None:
        return _EXPLAINED.to_frame()
    themes = [*map(leading_themes, theme_weights(contributions), flagged[judged])]
    reasons = [
        "; ".join(dict.fromkeys(THEMES_BY_NAME[theme].sentence(account) for theme in leading))
        for account, leading in zip(behaviour_features(dataset)[judged].iter_rows(named=True), themes, strict=True)
    ]
    return pl.DataFrame({"owner": judged, "themes": themes, "reasons": reasons}, _EXPLAINED)


def _evidence(dataset: Dataset, scores: Floats, flagged: NDArray[np.bool_]) -> pl.DataFrame:
    """Return each flagged account's largest payments from senders who got nothing back."""
    if not flagged.any():
        return pl.DataFrame(schema={"owner": pl.UInt32(), "evidence": pl.List(STEP)})
    unreturned = payments(dataset).filter(inward, ~pl.col("both_ways"), pl.lit(flagged).gather(pl.col("owner")))
    paid = dataset.histories[unreturned["row"]].sort(-value, "time", "hash", "sender")
    wei = (value * 1e9).round().cast(pl.Decimal(38, 0)) * 10**9
    step = pl.struct(
        "hash",
        block_time=pl.from_epoch("time"),
        shows=pl.lit("was paid by a sender who got nothing back"),
        victim="sender",
        counterparty="receiver",
        asset=None,
        amount=wei,
        role=pl.lit("receiver"),
        score=pl.lit(scores).gather(pl.col("owner")),
        urgent=False,
        sign=None,
    )
    steps = paid.select("owner", evidence=step.cast(STEP))
    return steps.group_by("owner").agg(pl.col("evidence").head(MOST_EVIDENCE))


def theme_weights(contributions: pl.DataFrame) -> NDArray[np.float64]:
    """Return what each theme adds to each account's log-odds: a row per account, a column per entry of `THEMES`."""
    membership = np.array([[name in names for names in THEMES.values()] for name in contributions.columns])
    return np.asarray((contributions.to_numpy() @ membership).round(8))


def leading_themes(weights: NDArray[np.float64], flagged: bool) -> list[str]:
    """Return the themes that push one account's score furthest towards its verdict: always at least one."""
    support, themes = weights if flagged else -weights, list(THEMES)
    best, *others = np.argsort(-support, kind="stable")[:MOST_REASONS]
    return [themes[best], *(themes[index] for index in others if support[index] > 0)]


DETECTOR = Detector(
    KIND,
    [Sign("payment_scam_seen", "")],
    judge,
    observe_accounts=observer(detect, "payment_scam_seen"),
    details=DETAILS,
    needs=NEEDS,
)
