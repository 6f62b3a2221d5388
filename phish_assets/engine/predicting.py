"""The payment model's view of accounts, from files or from the store's shards."""

from collections.abc import Sequence
from functools import partial

import polars as pl
from polars import col

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.payment_scam import predictions
from phish_assets.frames import reindex_by_address
from phish_assets.models.package import Model
from phish_assets.store.histories import dataset_of
from phish_assets.store.shards import Shard
from phish_assets.store.snapshots import Map, Snapshot

MAINNET_ONLY = "the bundled payment model was trained on Ethereum mainnet only"


def predict(facts: Facts, addresses: Sequence[str] | pl.Series, model: Model, chain: Chain) -> pl.DataFrame:
    """Return each address with `complete`, `history_until` and the model's `predictions`."""
    return _on_chain(_spans(facts, addresses).hstack(predictions(dataset_of(facts, addresses, chain), model)), chain)


def snapshot_predictions(snapshot: Snapshot, model: Model, map: Map = map) -> pl.DataFrame:
    """Return what `predict` does for every account whose transactions are held. Each shard is scored once."""
    accounts = snapshot.accounts.select("address", "complete", "history_until")
    predicted = accounts.hstack(snapshot.table(partial(predictions, model=model), map))
    return _on_chain(predicted.drop_nulls("complete"), snapshot.home.chain)


def shard_predictions(shard: Shard, model: Model, chain: Chain) -> pl.DataFrame:
    """Return what `predict` does for the accounts of one shard."""
    predicted = _spans(shard.facts, shard.accounts["address"]).hstack(predictions(shard, model))
    return _on_chain(predicted.drop_nulls("complete"), chain)


def with_unheld(held: pl.DataFrame, addresses: Sequence[str], model: Model, chain: Chain) -> pl.DataFrame:
    """Return the predictions of the addresses, in their order. Those that are not `held` have no history."""
    wanted = pl.Series("address", addresses, pl.String).unique(maintain_order=True)
    if len(unheld := wanted.filter(~wanted.is_in(held["address"].implode()))):
        held = pl.concat([held, predict(Facts(), unheld, model, chain)], how="vertical_relaxed")
    return reindex_by_address(held, wanted)


def _spans(facts: Facts, addresses: Sequence[str] | pl.Series) -> pl.DataFrame:
    return reindex_by_address(facts["coverage"], addresses).select("address", "complete", history_until="until")


def _on_chain(predicted: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    if chain.id == MAINNET.id:
        return predicted
    reasons = col("reasons").str.replace_all(f" {MAINNET.coin}", f" {chain.coin}", literal=True)
    is_foreign = col("model").str.starts_with("bundled") & (col("verdict") != "too_little_history")
    remark = pl.when(is_foreign).then(pl.lit(MAINNET_ONLY))
    return predicted.with_columns(pl.concat_str(reasons, remark, separator="; ", ignore_nulls=True))
