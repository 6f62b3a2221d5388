"""The payment model's view of accounts, from files or from the store's shards."""

from collections.abc import Sequence
from functools import partial

import polars as pl
from polars import col

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.payment_scam import predictions
from phish_assets.engine.assessment import reindex_by_address
from phish_assets.features.effects import account_effects
from phish_assets.models.package import Model
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.snapshots import Map, Snapshot

MAINNET_ONLY = "the bundled payment model was trained on Ethereum mainnet only"


def dataset_of(facts: Facts, addresses: Sequence[str] | pl.Series, chain: Chain) -> Dataset:
    """Return the addresses, held or not, each with the transactions inside the span that is held of it."""
    accounts = reindex_by_address(facts["coverage"], addresses)
    spans = accounts.lazy().select("since", "until", account="address")
    sent = facts["transactions"].lazy().with_columns(account="from_address")
    received = sent.with_columns(account=pl.coalesce("to_address", "created_address"))
    sides = pl.concat([sent, received.filter(col("account") != col("from_address"))]).join(spans, on="account")
    rows = sides.filter(col("block_time") <= col("until"), (col("block_time") >= col("since")).fill_null(True))
    transactions = rows.collect(engine="in-memory")
    return Dataset.of(conform(accounts, ACCOUNTS), transactions, account_effects(facts, transactions, chain))


def predict(facts: Facts, addresses: Sequence[str] | pl.Series, model: Model, chain: Chain) -> pl.DataFrame:
    """Return each address with `complete`, `history_until` and the model's `predictions`."""
    accounts = reindex_by_address(facts["coverage"], addresses).select("address", "complete", history_until="until")
    return _on_chain(accounts.hstack(predictions(dataset_of(facts, addresses, chain), model)), chain)


def snapshot_predictions(snapshot: Snapshot, model: Model, map: Map = map) -> pl.DataFrame:
    """Return what `predict` does for every held account. Histories that the model has scored before are not read."""
    accounts = snapshot.accounts.select("address", "complete", "history_until")
    return _on_chain(accounts.hstack(snapshot.table(partial(predictions, model=model), map)), snapshot.home.chain)


def with_unheld(held: pl.DataFrame, addresses: Sequence[str], model: Model, chain: Chain) -> pl.DataFrame:
    """Return the predictions of the addresses, in their order. Those that are not `held` have no history."""
    wanted = pl.Series("address", addresses, pl.String).unique(maintain_order=True)
    if len(unheld := wanted.filter(~wanted.is_in(held["address"].implode()))):
        held = pl.concat([held, predict(Facts(), unheld, model, chain)], how="vertical_relaxed")
    return reindex_by_address(held, wanted)


def _on_chain(predicted: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    if chain.id == MAINNET.id:
        return predicted
    reasons = col("reasons").str.replace_all(f" {MAINNET.coin}", f" {chain.coin}", literal=True)
    is_foreign = col("model").str.starts_with("bundled") & (col("verdict") != "too_little_history")
    remark = pl.when(is_foreign).then(pl.lit(MAINNET_ONLY))
    return predicted.with_columns(pl.concat_str(reasons, remark, separator="; ", ignore_nulls=True))
