"""The part of a history that every collector records alike, with each payment set in its context."""

import polars as pl

from phish_assets.features.money import DUST, money
from phish_assets.store.dataset import DAY, Dataset
from phish_assets.store.derived_files import memoize

MAX_DIGITS = 6  # further digits show the fee market of the day, not the payer, and some exports drop them

value, time, inward, outward = pl.col("value"), pl.col("time"), pl.col("inward"), ~pl.col("inward")
_rounded = pl.col("rounded")


def _nudged(amount: pl.Expr) -> pl.Expr:
    """Return the amount just off any rounding edge, where exact wei and float ETH would part."""
    return amount * (1 + 1.3e-13)


ROUNDED_VALUE = _nudged(value).round_sig_figs(10)


@memoize
def payments(dataset: Dataset) -> pl.DataFrame:
    """Return a row for each account and payment, in time order, with the `row` and `asset` of `money`.

    Times count from the account's first payment, and `peer` is a number, so that neither the date nor an address can
    reach a feature; `peer_hash` is the `peer` of `money`. `balance` is what the account held of that asset after the
    payment, or null if that is unknown.
    """
    paid = _plain(dataset)
    rows = paid.hstack(_balances(dataset, paid)).lazy().with_columns(time=time - time.min().over("owner"))
    return _with_gaps(_with_peers(rows)).collect(engine="in-memory")


def _plain(dataset: Dataset) -> pl.DataFrame:
    units = pl.col("units")
    return (
        money(dataset)
        .lazy()
        .filter("paid")
        .select(
            "row",
            "owner",
            "time",
            "asset",
            "priced",
            peer_hash="peer",
            inward="received",
            # Exchanges keep eight decimals. More means a computed amount, such as a whole balance less the fee.
            computed=~_has_at_most_decimals(units, 8),
            value=ROUNDED_VALUE,
            # What is left of the amount after an export rounded it, whether to significant digits or to decimals.
            rounded=_nudged(_nudged(units).round_sig_figs(MAX_DIGITS)).round(MAX_DIGITS),
        )
        .with_columns(peer=pl.col("row").min().over("owner", "peer_hash"), age=time - time.min().over("owner"))
        # Equal payments in one block are ordered by what else their peers did, never by address.
        .with_columns(dealings=(pl.struct("age", "inward", "rounded").hash() // 2**32).sum().over("peer"))
        .sort("owner", "time", outward, "value", "dealings", "peer")
        .drop("dealings", "age")
        .with_columns(typed=_has_at_most_decimals(_rounded, 3), digits=_significant_digits())
        .collect(engine="in-memory")
    )


def _has_at_most_decimals(amount: pl.Expr, places: int) -> pl.Expr:
    units = amount * 10**places
    return (units - units.round()).abs() < units * 1.3e-14  # the error of an amount that went through a float


def _significant_digits() -> pl.Expr:
    """Return the digits of the rounded amount. One that fills every decimal may have had any number."""
    mantissa = (_rounded * 10.0 ** (9 - (_rounded.log10() + 1e-12).floor())).round().cast(pl.Int64)
    counted = 1 + pl.sum_horizontal(mantissa % 10 ** (10 - digits) != 0 for digits in range(1, MAX_DIGITS))
    return pl.when(_has_at_most_decimals(_rounded, MAX_DIGITS - 1)).then(counted).otherwise(MAX_DIGITS)


def _balances(dataset: Dataset, paid: pl.DataFrame) -> pl.DataFrame:
    """Return the `balance` after each payment, and its account's `final_balance`, `income` and `unseen_income`.

    Contracts pay by internal transfers, which most sources leave out. An account that sent more than was seen to
    arrive had such income, and nobody can say how much of it is left. Nor is the balance known of a history that was
    cut short, or of a contract whose internal transfers are not held.
    """
    change, net, holding = pl.col("change"), pl.col("net"), ["owner", "asset"]
    is_dust = change.abs().round_sig_figs(10) < DUST
    others = money(dataset).lazy().remove("paid").with_columns(inward="received")
    moves = [
        rows.select(*holding, "time", change=pl.when(inward).then(value).otherwise(-value), place=place)
        for rows, place in ((paid.lazy(), pl.int_range(pl.len())), (others, pl.lit(None, pl.Int64)))
    ]
    # Dust counts in whole steps of DUST, so that less than one step in all changes nothing.
    steps_of_dust = ((change * is_dust).cum_sum() / DUST).round(9).cast(pl.Int64)
    rounding_error = change.abs().cum_sum() * 10.0 ** (1 - MAX_DIGITS)
    overdrawn = (-net > DUST + rounding_error).any()
    is_known = (pl.col("unseen_income") == 0) & ~pl.col("owner").is_in(_partly_seen(dataset).implode())
    totals = pl.col("final_balance", "income", "unseen_income")
    return (
        pl.concat(moves)
        .sort("owner", "time", change < 0, maintain_order=True)
        .with_columns(holding=pl.struct(holding).hash())
        .with_columns(net=((change * ~is_dust).cum_sum() + steps_of_dust * DUST).over("holding"))
        .with_columns(
            unseen_income=pl.when(overdrawn).then(-net.min()).otherwise(0).over("holding"),
            income=(change * (change > 0) * ~is_dust).sum().over("holding"),
        )
        .with_columns(balance=pl.when(is_known).then(net.clip(lower_bound=0)))
        .with_columns(final_balance=pl.col("balance").last().over("holding"))
        .drop_nulls("place")
        .sort("place")
        .with_columns(is_first=pl.col("holding").is_first_distinct())
        .select("balance", pl.when(totals.null_count() == 0).then(totals.filter("is_first").sum()).over("owner"))
        .with_columns(pl.col("income").replace(0, None))
        .collect(engine="in-memory")
    )


def _partly_seen(dataset: Dataset) -> pl.Series:
    """Return the owners of histories that were cut short, and of contracts without internal transfers."""
    created = dataset.histories.lazy().filter("received", ~pl.col("sent"), pl.col("created_address").is_not_null())
    contracts = created.join(dataset.effects.lazy().filter(kind="internal"), on="owner", how="anti")
    cut_short = dataset.accounts.lazy().with_row_index("owner").filter(~pl.col("complete"))
    return pl.concat(rows.select("owner") for rows in (contracts, cut_short)).collect(engine="in-memory").to_series()


def _with_peers(rows: pl.LazyFrame) -> pl.LazyFrame:
    side = "peer_side"  # one key is grouped much faster than two
    return (
        rows.with_columns(peer_side=pl.col("peer").cast(pl.Int64) * 2 + inward)
        .with_columns(
            peer_payments=pl.len().over(side),
            peer_value=value.sum().over(side),
            peer_since=time.min().over(side),
            peer_until=time.max().over(side),
            first_with_peer=pl.col(side).is_first_distinct(),
            both_ways=pl.len().over("peer") > pl.len().over(side),
            same_amount=pl.len().over("owner", "inward", "rounded"),
        )
        .drop(side)
    )


def _with_gaps(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.with_columns(
        gap=time.diff().over("owner"),
        side_gap=time.diff().over("owner", "inward"),
        after_inward=inward.shift().over("owner"),
        previous_value=value.shift().over("owner"),
        until_outward=(pl.when(outward).then(time).backward_fill() - time).over("owner"),
        since_inward=(time - pl.when(inward).then(time).forward_fill()).over("owner"),
        day=time // DAY,
    )
