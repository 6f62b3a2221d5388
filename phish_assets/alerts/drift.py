"""Whether a night looks like the ones before it, and like what the champion was trained on."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from phish_assets.alerts.settings import ReviewSettings
from phish_assets.features.activity import has_enough_history
from phish_assets.features.behaviour import THEMES, behaviour_features
from phish_assets.features.profile import Profile, drift
from phish_assets.store.home import Home
from phish_assets.store.snapshots import Snapshot
from phish_assets.store.warehouse import named_query, query

LEAST_ACCOUNTS = 50  # with fewer, a distribution says little
LEAST_SPIKE = 10  # new finds
RECENT_NIGHTS = 7
_FEATURE_DRIFT = pl.Schema(
    {"feature": pl.String()}
    | dict.fromkeys(["distance", "median", "usual_median"], pl.Float64())
    | {"accounts": pl.Int64()}
)


@dataclass(frozen=True)
class Check:
    """The outcome of one check. `value` is None if there was too little to check, which passes."""

    name: str
    value: float | None
    limit: float | None
    text: str

    @property
    def passed(self) -> bool:
        return self.value is None or self.limit is None or self.value <= self.limit


def alert_trend(home: Home, night: date, nights: int) -> pl.DataFrame:
    """The counts of that many nights, up to this one."""
    return query(home, named_query("alert_trend"), day=night, nights=nights)


def recent_scores(home: Home, night: date) -> tuple[pl.Series, pl.DataFrame]:
    """A night's scores, and the dated scores of the nights before it."""
    scores = query(home, named_query("recent_scores"), day=night, nights=RECENT_NIGHTS)
    return scores.filter(crawl_date=night)["score"], scores.filter(pl.col("crawl_date") < night)


def feature_distances(snapshot: Snapshot, usual: Profile) -> pl.DataFrame:
    """Each model input among the judged accounts that are not known as phishing, against normal accounts."""
    names = [name for names in THEMES.values() for name in names if name in usual.percentiles]
    judged = snapshot.table(lambda shard: pl.DataFrame({"judged": has_enough_history(shard)}))["judged"]
    counted = judged & snapshot.accounts["label"].ne_missing("phishing")
    features = snapshot.table(behaviour_features).filter(counted).select(names)
    tonight = Profile.of(features)
    rows = [
        (name, distance, tonight.median(name), usual.median(name), features[name].count())
        for name, distance in drift(usual, tonight).items()
    ]
    return pl.DataFrame(rows, _FEATURE_DRIFT, orient="row")


def drifted_features(home: Home, night: date) -> pl.DataFrame:
    """The inputs that enough accounts have, furthest from usual first."""
    sql = "FROM feature_drift WHERE crawl_date = $day AND accounts >= $least ORDER BY distance DESC, feature"
    return query(home, sql, day=night, least=LEAST_ACCOUNTS).drop("crawl_date")


def alert_spike(home: Home, night: date, settings: ReviewSettings) -> Check:
    *earlier, tonight = alert_trend(home, night, RECENT_NIGHTS + 1)["new_finds"]
    if not earlier:
        return Check("alert_spike", None, None, "There is no earlier night to compare the number of alerts with.")
    usual = float(np.median(earlier))
    limit = max(settings.spike_factor * usual, LEAST_SPIKE)
    verdict = "Alerts spiked" if tonight > limit else "No spike in alerts"
    text = f"{verdict}: {tonight:,} new, against a median of {usual:,g} on earlier nights (limit {limit:,g})."
    return Check("alert_spike", tonight, limit, text)


def score_drift(home: Home, night: date, settings: ReviewSettings) -> Check:
    tonight, earlier = recent_scores(home, night)
    # The same accounts return night after night, so more nights are no larger a sample.
    per_night = earlier.height / max(earlier["crawl_date"].n_unique(), 1)
    if min(len(tonight), per_night) < LEAST_ACCOUNTS:
        needs = f"Score drift needs {LEAST_ACCOUNTS} judged accounts, on this night and on earlier ones."
        return Check("score_drift", None, None, needs)
    distance = drift(Profile.of(earlier.select("score")), Profile.of(tonight.to_frame()))["score"]
    by_chance = 1.63 * math.sqrt(1 / len(tonight) + 1 / per_night)  # exceeded once in a hundred
    limit = max(settings.score_drift_limit, by_chance)
    verdict = "Scores drifted" if distance > limit else "Scores are steady"
    text = f"{verdict}: their distance from earlier nights is {distance:.2f} (limit {limit:.2f})."
    if alert_trend(home, night, RECENT_NIGHTS + 1)["model"].n_unique() > 1:
        text += " The champion changed in that time."
    return Check("score_drift", distance, limit, text)


def input_drift(home: Home, night: date, settings: ReviewSettings) -> Check:
    """The median over all inputs, as a few always differ between one set of accounts and another."""
    features = drifted_features(home, night)
    if features.is_empty():
        return Check("input_drift", None, None, f"Input drift needs {LEAST_ACCOUNTS} judged accounts.")
    distance, limit = float(np.median(features["distance"])), settings.feature_drift_limit
    verdict = "Accounts are unlike" if distance > limit else "Accounts resemble"
    text = (
        f"{verdict} the normal ones that the champion was trained on: the median distance of its inputs is "
        f"{distance:.2f} (limit {limit:.2f})."
    )
    return Check("input_drift", distance, limit, text)
