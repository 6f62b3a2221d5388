"""What our own models learn from, and how much each example counts."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.features.activity import activity, first_days, has_enough_history
from phish_assets.features.flows import Floats, Indices
from phish_assets.features.money import is_payment, money, other_effects
from phish_assets.features.payments import time, value
from phish_assets.models.populations import populations
from phish_assets.store.dataset import DAY, EFFECT_KINDS, Dataset
from phish_assets.store.derived_files import memoize

YOUNG_DAYS, LATER_DAYS = 7, 180
FIRST_PAGE = 50  # transactions; many exports stop there
SHORT_PHISHING_WEIGHT, SHORT_NORMAL_WEIGHT = 0.1, 0.7  # a short history says little, and must rarely be flagged
CUT_PHISHING_WEIGHT, CUT_NORMAL_WEIGHT = 0.3, 0.6  # an honest account's first page often looks like a burst
LATER_WEIGHT, SMALLER_WEIGHT = 0.5, 0.15
MIN_SHARE_WITH_EFFECTS = 0.05  # of the accounts of a collector that collects them
MOST_COPIED = 200  # payments, so that a few huge histories do not double the work

_place = pl.int_range(pl.len()).over("owner")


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
    account_weights, phishing = _account_weights(dataset, rows), dataset.is_phishing[rows]
    copies = _with_copies(dataset)
    whole, poorer, young, cut, later, smaller = places = [rows + copy * len(dataset) for copy in range(6)]
    counts, enough = activity(copies)["payments"].to_numpy(), has_enough_history(copies)
    short_weight = np.where(phishing, SHORT_PHISHING_WEIGHT, SHORT_NORMAL_WEIGHT)
    balance = _collector_balance(_kinds_collected(dataset)[rows], phishing, account_weights)

    def by_length(copy: Indices) -> Floats:
        return np.where(enough[copy], 1.0, short_weight) * (counts[copy] > 1)

    def by_kinds(copy: Indices) -> Floats:
        return np.asarray(np.where(_kinds_shown(copies)[copy], balance, 1.0).min(axis=1))

    as_collected = by_kinds(whole) * np.where(counts[poorer] > 1, 0.5, 1.0)
    shares = [
        as_collected * by_length(whole),
        (1 - as_collected) * by_kinds(poorer) * by_length(poorer),
        young_weight * by_kinds(young) * (enough[young] & (counts[young] < counts[whole])),
        np.where(phishing, CUT_PHISHING_WEIGHT, CUT_NORMAL_WEIGHT) * by_kinds(cut) * enough[cut],
        LATER_WEIGHT * (enough[later] & ~phishing),
        SMALLER_WEIGHT * (enough[smaller] & ~phishing),
    ]
    weights = np.concatenate([account_weights * share for share in shares])
    return Examples(copies, np.concatenate(places)[weights > 0], weights[weights > 0])


def _collector_balance(collected: NDArray[np.bool_], phishing: NDArray[np.bool_], weights: Floats) -> Floats:
    """Return what an example counts for if it shows a kind of effect: a row per account, a column per kind.

    A kind that was collected for more of one class would tell the label by its mere presence, so that class's
    examples of it count less. If it was collected for one class alone, nothing is learnt of it.
    """
    coverage = np.array([np.average(collected, axis=0, weights=weights * members) for members in (~phishing, phishing)])
    balance = np.divide(coverage.min(axis=0), coverage, out=np.ones_like(coverage), where=coverage > 0)
    return np.asarray(balance[phishing.astype(int)])


@memoize
def _kinds_collected(dataset: Dataset) -> NDArray[np.bool_]:
    """Return, for each account and kind of effect, whether its collector's accounts show that it collects them.

    A collector of plain transactions gets a few effects by chance, where its accounts dealt with another's.
    """
    held = dataset.accounts.select("collector").hstack(_has_kinds(dataset, dataset.effects))
    collects_effects = pl.any_horizontal(EFFECT_KINDS).mean() >= MIN_SHARE_WITH_EFFECTS
    return held.select((pl.col(EFFECT_KINDS).any() & collects_effects).over("collector")).to_numpy()


@memoize
def _kinds_shown(dataset: Dataset) -> NDArray[np.bool_]:
    """Return, for each account and kind of effect, whether a model would read one."""
    return _has_kinds(dataset, _read_effects(dataset)).to_numpy()


def _has_kinds(dataset: Dataset, effects: pl.DataFrame) -> pl.DataFrame:
    has = effects.group_by("owner").agg((pl.col("kind") == kind).any().alias(kind) for kind in EFFECT_KINDS)
    return dataset.per_account(has).fill_null(False)


def _read_effects(dataset: Dataset) -> pl.DataFrame:
    """Return the `owner` and `kind` of the effects that a model reads. Most tokens that arrive are no payments."""
    tokens = money(dataset).drop_nulls("asset").select("owner", kind=pl.lit("token"))
    return pl.concat([tokens, other_effects(dataset).select("owner", "kind")])


def first_page(dataset: Dataset) -> Dataset:
    """Return each history up to its `FIRST_PAGE`th transaction. A shorter one keeps no row."""
    page_ends = dataset.histories.filter(_place == FIRST_PAGE - 1).select("owner", "time")
    return dataset.during(until=dataset.per_account(page_ends)["time"])


@memoize
def _with_copies(dataset: Dataset) -> Dataset:
    """Return the accounts six times over: whole, poorer, young, cut, later and smaller. A needless copy is empty."""
    coin = Dataset(dataset.accounts, dataset.histories.filter(is_payment()))
    first_paid = dataset.per_account(coin.histories.group_by("owner").agg(time.min()))["time"]
    later = coin.during(since=first_paid + LATER_DAYS * DAY + 1).histories.filter(_place < MOST_COPIED)
    smaller = coin.histories.filter(_place < MOST_COPIED).with_columns(value / 10)
    poorer, young = _without_some_kinds(dataset), first_days(dataset, YOUNG_DAYS)
    coin_copies = (Dataset(dataset.accounts, histories) for histories in (later, smaller))
    copies = Dataset.concat([dataset, poorer, young, first_page(dataset), *coin_copies])
    return replace(copies, histories=copies.histories.filter(value > 0))  # only some collectors have the others


def _without_some_kinds(dataset: Dataset) -> Dataset:
    """Return the accounts that lose a kind of effect when each is dropped at random, as by a collector."""
    addresses = dataset.accounts["address"]
    kind_number = pl.col("kind").replace_strict(EFFECT_KINDS, range(len(EFFECT_KINDS)), return_dtype=pl.UInt64)
    is_dropped = pl.lit(addresses.hash()).gather(pl.col("owner")) // pl.lit(2, pl.UInt64).pow(kind_number) % 3 > 0
    losers = _read_effects(dataset).filter(is_dropped)["owner"].unique()
    poorer = Dataset(dataset.accounts, dataset.histories, dataset.effects.remove(is_dropped))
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
