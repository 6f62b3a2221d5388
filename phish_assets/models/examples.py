"""What our own models learn from, and how much each example counts."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.features.activity import activity, has_enough_history
from phish_assets.features.flows import Floats, Indices
from phish_assets.features.money import is_payment, money
from phish_assets.features.payments import time, value
from phish_assets.models.populations import populations
from phish_assets.store.dataset import DAY, EFFECT_KINDS, Dataset
from phish_assets.store.derived_files import memoize

YOUNG_DAYS, LATER_DAYS = 7, 180
FIRST_PAGE = 50  # transactions; many exports stop there
SHORT_PHISHING_WEIGHT, SHORT_NORMAL_WEIGHT = 0.1, 0.7  # a short history says little, and must rarely be flagged
CUT_WEIGHT, LATER_WEIGHT, SMALLER_WEIGHT = 0.3, 0.5, 0.15
MOST_COPIED = 200  # payments, so that a few huge histories do not double the work


@dataclass(frozen=True)
class Examples:
    dataset: Dataset
    rows: Indices
    weights: Floats

    @classmethod
    def unweighted(cls, dataset: Dataset, rows: Indices) -> "Examples":
        return cls(dataset, rows, np.ones(len(rows)))

    @property
    def phishing(self) -> NDArray[np.bool_]:
        return self.dataset.is_phishing[self.rows]


def training_examples(dataset: Dataset, rows: Indices, young_weight: float) -> Examples:
    """Return each account as it is, and lighter copies that stand in for accounts that the data lacks.

    Each comes again as a poorer collector would have seen it, as it was in its first week, and cut to its first
    transactions. Labelled normal accounts tend to be older and richer than ordinary ones, so they also come without
    their first months, and with smaller amounts.
    """
    weights, normal = _account_weights(dataset, rows), ~dataset.is_phishing[rows]
    copies = _with_copies(dataset)
    whole, poorer, young, cut, later, smaller = places = [rows + copy * len(dataset) for copy in range(6)]
    counts, enough = activity(copies)["payments"].to_numpy(), has_enough_history(copies)
    short_weight = np.where(normal, SHORT_NORMAL_WEIGHT, SHORT_PHISHING_WEIGHT)

    def by_length(copy: Indices) -> Floats:
        return np.where(enough[copy], 1.0, short_weight) * (counts[copy] > 1)

    shares = [
        by_length(whole) * np.where(counts[poorer] > 1, 0.5, 1.0),
        by_length(poorer) * 0.5,
        young_weight * (enough[young] & (counts[young] < counts[whole])),
        CUT_WEIGHT * enough[cut],
        LATER_WEIGHT * (enough[later] & normal),
        SMALLER_WEIGHT * (enough[smaller] & normal),
    ]
    weights = np.concatenate([weights * share for share in shares])
    return Examples(copies, np.concatenate(places)[weights > 0], weights[weights > 0])


@memoize
def _with_copies(dataset: Dataset) -> Dataset:
    """Return the accounts six times over: whole, poorer, young, cut, later and smaller. A needless copy is empty."""
    place = pl.int_range(pl.len()).over("owner")
    page_ends = dataset.histories.filter(place == FIRST_PAGE - 1).select("owner", "time")
    whole = Dataset(dataset.accounts, dataset.histories.filter(value > 0), dataset.effects)
    coin = Dataset(dataset.accounts, dataset.histories.filter(is_payment()))
    first_paid = dataset.per_account(coin.histories.group_by("owner").agg(time.min()))["time"]
    young = whole.during(until=activity(dataset)["first"] + YOUNG_DAYS * DAY)
    cut = whole.during(until=dataset.per_account(page_ends)["time"])
    later = coin.during(since=first_paid + LATER_DAYS * DAY + 1).histories.filter(place < MOST_COPIED)
    smaller = coin.histories.filter(place < MOST_COPIED).with_columns(value / 10)
    return Dataset.concat(
        [
            whole,
            _without_some_kinds(whole),
            young,
            replace(cut, accounts=dataset.accounts.with_columns(complete=False)),
            Dataset(dataset.accounts, later),
            Dataset(dataset.accounts, smaller),
        ]
    )


def _without_some_kinds(dataset: Dataset) -> Dataset:
    """Return the accounts that lose a kind of effect when each is dropped at random, as by a collector."""
    addresses = dataset.accounts["address"]
    kind_number = pl.col("kind").replace_strict(EFFECT_KINDS, range(len(EFFECT_KINDS)), return_dtype=pl.UInt64)
    is_dropped = pl.lit(addresses.hash()).gather(pl.col("owner")) // pl.lit(2, pl.UInt64).pow(kind_number) % 3 > 0
    if dataset.effects.is_empty():
        return dataset.with_rows(pl.DataFrame.clear)
    is_read = pl.col("owner").is_in(money(dataset).drop_nulls("asset")["owner"].unique().implode()) | (
        pl.col("kind") != "token"
    )
    losers = dataset.effects.filter(is_dropped, is_read)["owner"].unique()
    poorer = replace(dataset, effects=dataset.effects.remove(is_dropped))
    return poorer.with_rows(lambda rows: rows.filter(pl.col("owner").is_in(losers.implode())))


def _account_weights(dataset: Dataset, rows: Indices) -> Floats:
    """Return more weight for small normal populations, as each must meet the false-alarm budget on its own, and
    for the newest phishing accounts, as scams change."""
    weights = np.ones(len(rows))
    groups = [members[rows] for members in populations(dataset).values() if members[rows].any()]
    largest = max(members.sum() for members in groups)
    for members in groups:
        weights[members] *= np.clip(largest / members.sum() / 2, 1, 4)
    phishing, first = dataset.is_phishing[rows], activity(dataset)["first"].to_numpy()[rows]
    weights[phishing & (first > first[phishing].max() - 365 * DAY)] *= 2
    return weights
