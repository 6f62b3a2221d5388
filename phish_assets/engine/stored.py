"""Observes the store. The evidence is kept, so that only the histories which new facts touch are read again."""

import logging
from dataclasses import dataclass
from datetime import date
from functools import partial

import polars as pl
from polars import col

from phish_assets.chain.token_facts import Facts
from phish_assets.code_version import code_version
from phish_assets.detectors.detector import Unit
from phish_assets.detectors.registry import detectors, version_of
from phish_assets.engine import units
from phish_assets.engine.observing import OBSERVED, observe
from phish_assets.engine.predicting import snapshot_predictions
from phish_assets.engine.screening import screened
from phish_assets.frames import among
from phish_assets.models.package import Model
from phish_assets.store import increments
from phish_assets.store.derived_files import fingerprint
from phish_assets.store.facts import read_facts
from phish_assets.store.home import Home
from phish_assets.store.snapshots import Map, take_snapshot
from phish_assets.wording import counted

_NAME = "evidence"
_WORTH_TELLING = 1_000  # histories, which take a few seconds
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Observations:
    """What the detectors and the model made of the store."""

    of_histories: pl.DataFrame
    of_dumps: pl.DataFrame  # imported blocks, where no held account takes part
    predictions: pl.DataFrame
    held: pl.DataFrame
    tokens: pl.DataFrame

    @property
    def evidence(self) -> pl.DataFrame:
        return pl.concat([self.of_histories, self.of_dumps])


def observe_store(home: Home, day: date, model: Model, map: Map = map) -> Observations:
    """Return the observations of all that the store knew by a date."""
    versions = [code_version(observe_store), *(version_of(detector) for detector in detectors().values())]
    version = fingerprint(versions, model.version, model.threshold, home.chain.id)
    return increments.kept(home, day, _NAME, version, Observations, partial(_updated, home, day, model, map))


def latest_observations(home: Home) -> Observations | None:
    """Return the observations that were made last, if any. It takes no lock, loads no model and writes nothing."""
    return increments.latest(home, _NAME, Observations)


def _updated(
    home: Home, day: date, model: Model, map: Map, files: pl.DataFrame, new: pl.DataFrame, before: Observations | None
) -> Observations:
    held, tokens = increments.held_on(home, day), read_facts(home, day, kinds=["tokens"])["tokens"]
    touched, kept = held, OBSERVED.to_frame()
    if before:
        renamed = tokens.join(before.tokens, on=tokens.columns, how="anti", nulls_equal=True)["token"]
        touched = held.filter(held.is_in(increments.touched_by(home, day, new, renamed).implode()))
        # What rests on one transaction is replaced with that transaction or, if it has no hash, with its parties.
        unhashed = col("hash").is_null() & (among("address", touched) | among("victim", touched))
        kept = before.of_histories.remove(among("account", touched) | (col("account").is_null() & unhashed))
    if len(touched) >= _WORTH_TELLING:
        _log.info(f"Reading {counted(len(touched), 'account')} with new facts. Later answers reuse the evidence.")
    predictions, found = snapshot_predictions(take_snapshot(home, day), model, map), []
    for accounts in units.buckets(touched, int(predictions.filter(among("address", touched))["transactions"].sum())):
        facts = read_facts(home, day, accounts.to_list())
        found.append(observe(Unit(facts, home.chain, model, predictions.filter(among("address", accounts)))))
        if kept.height:
            kept = kept.remove(col("account").is_null(), among("hash", units.hashes_in(facts)))
    if (
        before
        and renamed.is_empty()
        and before.held.to_series().equals(held)
        and increments.dumps_among(home, new).is_empty()
    ):
        of_dumps = before.of_dumps
    else:
        dumped = Facts(increments.dumped_facts(home, files), tokens=tokens)
        of_dumps = screened(units.outside_histories(dumped, held), home.chain)
    return Observations(pl.concat([kept, *found]).unique(), of_dumps, predictions, held.to_frame(), tokens)
