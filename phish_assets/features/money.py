"""All the money that an account handled, in the coin or in tokens, and which of its moves were payments."""

import polars as pl
from polars import col

from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import memoize

# ETH. Anyone can send a smaller amount to any account, or back and forth, so it must neither accuse nor clear one.
DUST = 0.01
MIN_SENDERS = 2  # of a token whose worth is unknown

_HOLDING = ["owner", "asset"]
_PEER = pl.when("received").then("sender").otherwise("receiver")


def is_payment() -> pl.Expr:
    """Return whether a row of a history moved more than dust between the owner and someone else."""
    moved = ~col("failed") & (col("sent") != col("received"))
    return moved & _is_over_dust(col("value"))


@memoize
def money(dataset: Dataset) -> pl.DataFrame:
    """Return each move that changed what an account held, and whether it was `paid`: a payment that models read.

    `row` points into `dataset.histories`, and past their end into `dataset.effects`. `asset` is null for the coin.
    `value` is the worth in the coin or, where that is not `priced`, a size among the account's moves of that token.
    `units` is the amount times a power of ten, which keeps its digits. `peer` is a hash of the other party's address.
    """
    effects = _numbered_effects(dataset)
    coin = dataset.histories.lazy().with_row_index("row").filter(~col("failed"), col("sent") != col("received"))
    coin = coin.filter(col("value") > 0).select(
        "row",
        "owner",
        "time",
        "received",
        "value",
        peer=_PEER.hash(),
        units="value",
        asset=pl.lit(None, pl.String),
        priced=True,
        paid=_is_over_dust(col("value")) & ~col("row").is_in(_sales(dataset).implode()),
    )
    moves = coin.collect(engine="in-memory")
    if effects.is_empty():
        return moves
    internal = effects.filter(kind="internal").with_columns(priced=True, paid=False)
    return pl.concat([moves, *(rows.select(moves.columns) for rows in (internal, _tokens(effects)))])


@memoize
def other_effects(dataset: Dataset) -> pl.DataFrame:
    """Return the effects beside token transfers that models read, with `row` and `peer` as in `money`.

    They are those that a stranger cannot plant for free. Anyone can send an NFT, so one counts only if the account
    itself sent some of that collection on.
    """
    is_nft = col("kind") == "nft"
    passed_on = (is_nft & ~col("received") & col("signed")).any().over(_HOLDING)
    is_dust = (col("kind") == "internal") & ~_is_over_dust(col("value"))
    return _numbered_effects(dataset).remove(kind="token").remove(is_dust | (is_nft & ~passed_on))


def sources(dataset: Dataset, rows: pl.Series) -> pl.DataFrame:
    """Return the `hash`, `time`, `peer`, `asset` and `amount` in base units of some rows."""
    wei = (col("value") * 1e9).round().cast(pl.Decimal(38, 0), strict=False) * 10**9
    coin = dataset.histories.select("hash", "time", "value", peer=_PEER)
    chosen = pl.concat([coin, dataset.effects["hash", "time", "peer", "asset", "amount"]], how="diagonal")[rows]
    return chosen.select("hash", "time", "peer", "asset", amount=pl.coalesce("amount", wei.cast(pl.String)))


def _numbered_effects(dataset: Dataset) -> pl.DataFrame:
    effects = dataset.effects.with_row_index("row", dataset.histories.height)
    return effects.with_columns(col("peer").hash(), is_minted=col("peer") == ZERO_ADDRESS)


def _is_over_dust(value: pl.Expr) -> pl.Expr:
    return value.round_sig_figs(10) >= DUST


def _sales(dataset: Dataset) -> pl.Series:
    """Return the rows of the histories whose payer got a token or an NFT for its money."""
    sold = dataset.effects.filter(kind="sale")
    if sold.is_empty():
        return pl.Series(dtype=pl.UInt32)
    receipts = (
        dataset.histories.lazy().with_row_index("row").filter("received", col("owner").is_in(sold["owner"].implode()))
    )
    return receipts.join(sold.lazy(), on=["owner", "hash"], how="semi").select("row").collect().to_series()


def _tokens(effects: pl.DataFrame) -> pl.DataFrame:
    """Return the moves of each token in which an account was paid.

    What arrives in the account's own transaction, or for something that leaves, was bought. Anyone can forge a token,
    so one of unknown worth counts only if several paid in it and the account meant to send it on. It is measured
    against the most that the account sent in that way.
    """
    received, priced = col("received"), col("value").is_not_null()
    gave = (~received & (col("kind") != "approval")).any().over("owner", "hash")
    is_income = received & col("signed").eq_missing(False) & ~gave & ~col("is_minted")
    senders = col("peer").filter("is_income").n_unique().over(_HOLDING)
    most_sent = col("units").filter("meant").max().over(_HOLDING)
    unit = pl.when(senders >= MIN_SENDERS).then(10.0 ** (most_sent.log10() + 1e-9).floor())
    return (
        effects.lazy()
        .with_columns(is_income=is_income)
        .filter(kind="token")
        .with_columns(priced=priced, units=pl.when(priced).then("units").otherwise(col("units") / unit))
        .with_columns(value=pl.coalesce("value", "units"))
        .with_columns(paid=_is_over_dust(col("value")) & (col("is_income") | (~received & (priced | col("signed")))))
        .filter((col("paid") & received).any().over(_HOLDING))
        .with_columns(col("paid").fill_null(False))
        .collect(engine="in-memory")
    )
