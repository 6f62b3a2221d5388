"""The payment model's verdict on each account, with its reasons and the payments that show them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.chain.facts import TIME
from phish_assets.detectors.finding import MOST_REASONS
from phish_assets.detectors.payment_scam.themes import THEMES_BY_NAME
from phish_assets.features.activity import LEAST_PAYMENTS, activity, can_be_flagged, has_enough_history
from phish_assets.features.behaviour import THEMES, behaviour_features
from phish_assets.features.flows import Indices
from phish_assets.features.money import DUST, money, sources
from phish_assets.features.payments import ROUNDED_VALUE, value
from phish_assets.models.package import Model
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import cached_on_disk

MOST_EVIDENCE = 10

_TRANSACTION_NAMES = {
    "token": "payment of tokens",
    "nft": "NFT transfer",
    "internal": "internal transfer",
    "approval": "approval",
    "pull": "pull of assets",
    "sale": "sale",
}
_PAYMENT = pl.Struct(
    {"hash": pl.String, "block_time": TIME, "victim": pl.String, "asset": pl.String, "amount": pl.String}
)
_EXPLAINED = pl.Schema({"owner": pl.UInt32(), "themes": pl.List(pl.String), "reasons": pl.String()})


@cached_on_disk
def predictions(dataset: Dataset, model: Model) -> pl.DataFrame:
    """Return what follows from each account's own payments. An account without transactions has no score."""
    active = np.flatnonzero(activity(dataset)["transactions"].to_numpy())
    scores = np.full(len(dataset), np.nan)
    if len(active):
        scores[active] = model.estimator.predict(dataset, active)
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
        for rows in (_explained(dataset, model, np.flatnonzero(enough), flagged), _evidence(dataset, flagged))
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
    if not len(judged):
        return _EXPLAINED.to_frame()
    if (contributions := model.estimator.contributions(dataset, judged)) is None:
        pushes = model.estimator.payment_pushes(dataset, judged)
        return _EXPLAINED.to_frame() if pushes is None else _by_payments(dataset, pushes, flagged)
    themes = [*map(leading_themes, theme_weights(contributions), flagged[judged])]
    reasons = [
        "; ".join(dict.fromkeys(THEMES_BY_NAME[theme].sentence(account) for theme in leading))
        for account, leading in zip(behaviour_features(dataset)[judged].iter_rows(named=True), themes, strict=True)
    ]
    return pl.DataFrame({"owner": judged, "themes": themes, "reasons": reasons}, _EXPLAINED)


def _by_payments(dataset: Dataset, pushes: pl.DataFrame, flagged: NDArray[np.bool_]) -> pl.DataFrame:
    """Return as `reasons` the payments that moved each account's score furthest towards its verdict."""
    support = pl.when(pl.lit(flagged).gather(pl.col("owner"))).then("push").otherwise(-pl.col("push"))
    place = pl.int_range(pl.len()).over("owner")
    leading = pushes.sort("owner", -support, "row").filter((place == 0) | ((place < MOST_REASONS) & (support > 0)))
    named = sources(dataset, leading["row"]).hstack(leading.select("owner", "kind", "received", "value", "push"))
    reason = pl.format(
        "the {} {} {} ({}) {} its score",
        pl.when(kind="coin")
        .then(pl.format("payment of {} ETH", value.round_sig_figs(3)))
        .otherwise(pl.col("kind").replace(_TRANSACTION_NAMES)),
        pl.when("received").then(pl.lit("from")).otherwise(pl.lit("to")),
        pl.col("peer").fill_null("a new contract"),
        pl.coalesce("hash", pl.from_epoch("time").dt.to_string("%F %T")),
        pl.when(pl.col("push") > 0).then(pl.lit("raised")).otherwise(pl.lit("lowered")),
    )
    reasons = named.group_by("owner").agg(reasons=reason.str.join("; "))
    return reasons.select("owner", themes=pl.lit([], pl.List(pl.String)), reasons="reasons")


def _evidence(dataset: Dataset, flagged: NDArray[np.bool_]) -> pl.DataFrame:
    """Return each flagged account's largest payments from senders who got nothing back."""
    if not flagged.any():
        return pl.DataFrame(schema={"owner": pl.UInt32(), "evidence": pl.List(_PAYMENT)})
    own = money(dataset).filter("paid", pl.lit(flagged).gather(pl.col("owner")))
    unreturned = own.filter(pl.col("received").all().over("owner", "peer"))
    paid = sources(dataset, unreturned["row"]).hstack(unreturned.select("owner", ROUNDED_VALUE))
    paid = paid.sort(-value, "time", "hash", "peer")
    payment = pl.struct("hash", block_time=pl.from_epoch("time"), victim="peer", asset="asset", amount="amount")
    steps = paid.select("owner", evidence=payment.cast(_PAYMENT))
    # No other table shows payments in tokens, so all of those are kept.
    is_shown = (pl.int_range(pl.len()) < MOST_EVIDENCE) | pl.col("evidence").struct["asset"].is_not_null()
    return steps.group_by("owner").agg(pl.col("evidence").filter(is_shown))


def theme_weights(contributions: pl.DataFrame) -> NDArray[np.float64]:
    """Return what each theme adds to each account's log-odds: a row per account, a column per entry of `THEMES`."""
    membership = np.array([[name in names for names in THEMES.values()] for name in contributions.columns])
    return np.asarray((contributions.to_numpy() @ membership).round(8))


def leading_themes(weights: NDArray[np.float64], flagged: bool) -> list[str]:
    """Return the themes that push one account's score furthest towards its verdict: always at least one."""
    support, themes = weights if flagged else -weights, list(THEMES)
    best, *others = np.argsort(-support, kind="stable")[:MOST_REASONS]
    return [themes[best], *(themes[index] for index in others if support[index] > 0)]
