"""Observes the store. Each shard keeps its evidence, so only the histories which new facts touch are read again."""

import logging
from dataclasses import dataclass
from datetime import date
from functools import partial

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.units import outside_histories, participants
from phish_assets.code_version import code_version
from phish_assets.detectors.detector import Unit
from phish_assets.detectors.registry import detectors, version_of
from phish_assets.engine.observing import OBSERVED, observe
from phish_assets.engine.predicting import shard_predictions, snapshot_predictions
from phish_assets.engine.screening import screened
from phish_assets.models.package import Model
from phish_assets.store.cache import cached, cached_for_facts, latest
from phish_assets.store.derived_files import cached_on_disk
from phish_assets.store.facts import read_facts
from phish_assets.store.home import Home
from phish_assets.store.increments import dumped_facts, dumps_among, loaded_files
from phish_assets.store.shards import Shard
from phish_assets.store.snapshots import Map, all_histories
from phish_assets.wording import counted

_NAME = "evidence"
_WORTH_TELLING = 1_000  # histories, which take a few seconds
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Observations:
    """What the detectors and the model made of the store."""

    evidence: pl.DataFrame
    predictions: pl.DataFrame


@dataclass(frozen=True)
class _OfDumps:
    evidence: pl.DataFrame


def observe_store(home: Home, day: date, model: Model, map: Map = map) -> Observations:
    """Return the observations of all that the store knew by a date."""
    version = code_version(observe_store), _versions(), model.version, model.threshold, home.chain.id
    return cached_for_facts(home, day, _NAME, version, Observations, partial(_observed, home, day, model, map))


def latest_observations(home: Home) -> Observations | None:
    """Return the observations that were made last, if any. It takes no lock, loads no model and writes nothing."""
    return latest(home, _NAME, Observations)


def _versions() -> list[str]:
    return [version_of(detector) for detector in detectors().values()]


def _observed(home: Home, day: date, model: Model, map: Map) -> Observations:
    held = all_histories(home, day)
    if held.written >= _WORTH_TELLING:
        _log.info(f"Reading {counted(held.written, 'account')} with new facts. Later answers reuse the evidence.")
    predictions = snapshot_predictions(held, model, map)
    found = held.rows(partial(_shard_evidence, model=model, chain=home.chain, versions=_versions()))
    return Observations(pl.concat([_of_dumps(home, day, held.accounts["address"]), *found]).unique(), predictions)


@cached_on_disk
def _shard_evidence(shard: Shard, model: Model, chain: Chain, versions: list[str]) -> pl.DataFrame:
    """Return each row of evidence once for every `owner` whose history shows it. It holds while any of them stays."""
    accounts = shard.accounts["address"]
    rows = observe(Unit(shard.facts, chain, model, shard_predictions(shard, model, chain))).with_row_index("row")
    of_transactions = rows.filter(col("account").is_null())
    by_hash = of_transactions.join(participants(shard.facts, accounts, of_transactions["hash"].drop_nulls()), "hash")
    # What names no hash belongs to the accounts that it names.
    unhashed = of_transactions.filter(col("hash").is_null()).unpivot(["address", "victim"], index="row")
    named = pl.concat([rows.select("row", value="account"), unhashed.drop("variable")])
    by_name = named.join(accounts.to_frame("value").with_row_index("owner"), "value")
    owners = pl.concat(each.select("row", "owner") for each in (by_hash, by_name))
    return rows.join(owners, "row", "left").drop("row")


def _of_dumps(home: Home, day: date, held: pl.Series) -> pl.DataFrame:
    """Return the evidence in imported blocks, where no held account takes part."""
    if (dumps := dumps_among(home, loaded_files(home, day))).is_empty():
        return OBSERVED.to_frame()
    tokens = read_facts(home, day, kinds=["tokens"])["tokens"].sort("token")

    def screen() -> _OfDumps:
        dumped = Facts(dumped_facts(home, dumps), tokens=tokens)
        return _OfDumps(screened(outside_histories(dumped, held, home.unit_rows), home.chain))

    key = code_version(screened), _versions(), home.chain.id, dumps, tokens, held.to_frame()
    return cached(home, day, "dumps", key, _OfDumps, screen).evidence
