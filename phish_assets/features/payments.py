"""The part of a history that every collector records alike, with each payment set in its context."""

import polars as pl

from phish_assets.store.dataset import DAY, Dataset
from phish_assets.store.derived_files import memoize

DUST = 1e-5  # ETH. Anyone can send dust to any account, so it must not sway a score.
MAX_DIGITS = 6  # further digits show the fee market of the day, not the payer

value, time, inward, outward = pl.col("value"), pl.col("time"), pl.col("inward"), ~pl.col("inward")


def is_payment() -> pl.Expr:
    """A transaction that moved a real amount between the owner and someone else."""
    return (value.round_sig_figs(10) >= DUST) & ~pl.col("failed") & (pl.col("sent") != pl.col("received"))


@memoize
def payments(dataset: Dataset) -> pl.DataFrame:
    """One row per account and payment, in time order. `row` points into `dataset.histories`.

    Times count from the account's first payment, and `peer` is a number, so that neither the date nor an
    address can reach a feature.
    """
    return _with_balance(_with_peers(_plain(dataset))).collect()


def _plain(dataset: Dataset) -> pl.LazyFrame:
    return (
        dataset.histories.lazy()
        .with_row_index("row")
        .filter(is_payment())
        .select(
            "row",
            "owner",
            "time",
            inward="received",
            typed=_has_at_most_decimals(3),
            # Exchanges keep eight decimals. More means a computed amount, such as a whole balance less the fee.
            computed=~_has_at_most_decimals(8),
            # The odd factor keeps round amounts off the rounding edge, where exact wei and float ETH would part.
            value=(value * (1 + 1.3e-13)).round_sig_figs(10),
            peer=pl.when("received").then("sender").otherwise("receiver"),
        )
        .with_columns(time=time - time.min().over("owner"), peer=pl.col("row").min().over("owner", "peer"))
        # Equal payments in one block are ordered by what else their peers did, never by address.
        .with_columns(dealings=(pl.struct("time", "inward", "value").hash() // 2**32).sum().over("peer"))
        .sort("owner", "time", outward, "value", "dealings", "peer")
        .drop("dealings")
        .with_columns(digits=_significant_digits())
        .collect()
        .lazy()
    )


def _has_at_most_decimals(places: int) -> pl.Expr:
    """Allows for the error of an amount that went through a float."""
    units = value * 10**places
    return (units - units.round()).abs() < units * 1.3e-14


def _significant_digits() -> pl.Expr:
    mantissa = (value * 10.0 ** (9 - (value.log10() + 1e-12).floor())).round().cast(pl.Int64)
    return 1 + pl.sum_horizontal(mantissa % 10 ** (10 - digits) != 0 for digits in range(1, MAX_DIGITS))


def _with_peers(rows: pl.LazyFrame) -> pl.LazyFrame:
    side = ["peer", "inward"]
    return rows.with_columns(
        peer_payments=pl.len().over(side),
        peer_value=value.sum().over(side),
        peer_since=time.min().over(side),
        peer_until=time.max().over(side),
        first_with_peer=pl.col("row") == pl.col("row").first().over(side),
        both_ways=pl.len().over("peer") > pl.len().over(side),
        same_amount=pl.len().over("owner", "inward", "value"),
    )


def _with_balance(rows: pl.LazyFrame) -> pl.LazyFrame:
    net = pl.when(inward).then(value).otherwise(-value).cum_sum()
    return rows.with_columns(
        net=net.over("owner"),
        gap=time.diff().over("owner"),
        side_gap=time.diff().over("owner", "inward"),
        after_inward=inward.shift().over("owner"),
        previous_value=value.shift().over("owner"),
        until_outward=(pl.when(outward).then(time).backward_fill() - time).over("owner"),
        since_inward=(time - pl.when(inward).then(time).forward_fill()).over("owner"),
    ).with_columns(
        # Contracts pay in through internal transfers, which we do not see: the balance never goes below zero.
        balance=pl.col("net") - pl.col("net").cum_min().clip(upper_bound=0).over("owner"),
        day=time // DAY,
    )
