"""Takings: moves out of an account, each with what its owner got back and how the proceeds were shared."""

import polars as pl
from polars import col

from phish_assets.chain.effects import net_changes, quantity
from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.chain.tokens import DUST_USD, FAIR_SHARE, NOMINAL_UNITS, PITTANCE_SHARE
from phish_assets.frames import among

NOBODY = [ZERO_ADDRESS, "0x" + "0" * 36 + "dead"]
SMALLEST_CUT = 0.1  # of a drainer's split; a relayer's fee or a token's tax is less
_CRUMB_SHARE, _CRUMB_USD = 0.005, 0.1
_MOST_PARTNERS = 3  # in a split: the kit's operator, its affiliate, and whoever brought the victim
_OWNER = ["hash", "victim"]

# Minting, burning and moving nothing take nothing. The last is address poisoning.
takes_something = ~among("from_address", NOBODY) & ~among("to_address", NOBODY) & (quantity() > 0) & ~col("wrapping")
# Anyone can hand over a counterfeit, or a few base units of a token made for the purpose.
_is_more_than_crumbs = col("nft") | (quantity() > NOMINAL_UNITS) | col("amount").str.contains(".", literal=True)
is_of_unknown_worth = col("usd").is_null() & col("credible").ne_missing(False) & _is_more_than_crumbs & (quantity() > 0)


def takings(moves: pl.DataFrame, effects: pl.DataFrame) -> pl.DataFrame:
    """Return the moves with their `victim` and `counterparty`, judged against all the effects of their transactions.

    Each has whether it was `repaid` fairly or `underpaid`, the `gift` of unknown worth that its owner got and from
    which `giver`, its `percent` of a split, and whether it came `with_fee`: a second, small share.
    """
    effects = effects.filter(among("hash", moves["hash"]), col("happened").ne_missing(False))
    taken = _past_conduits(moves.rename({"from_address": "victim", "to_address": "counterparty"}), effects)
    # What a token keeps of its own transfer is a tax, and no receiver's share.
    is_tax = (col("counterparty") == col("asset")) & (col("counterparty").n_unique().over(*_OWNER, "asset") > 1)
    taken = taken.remove(is_tax)
    lost = col("usd").sum().over(_OWNER)
    repaid = col("got_usd") >= pl.when(lost > 0).then(FAIR_SHARE * lost).otherwise(DUST_USD)
    # A few cents may be a cheap NFT's price, but are none for a token of known worth.
    underpaid = col("got_usd") >= pl.when(lost > 0).then(PITTANCE_SHARE * lost).otherwise(_CRUMB_USD)
    judged = taken.join(_returns(taken, effects), on=_OWNER, how="left")
    judged = judged.with_columns(repaid=repaid.fill_null(False), underpaid=underpaid.fill_null(False))
    return _with_shares(judged).drop("givers", "sellers")


def _past_conduits(taken: pl.DataFrame, effects: pl.DataFrame) -> pl.DataFrame:
    """Where a receiver passed on all of the one thing that it took, put those who got it in its place."""
    key = ["hash", "counterparty", "asset"]
    onward = effects.filter(~col("nft")).rename({"from_address": "counterparty"})
    onward = onward.join(taken, on=key, how="semi").select(*key, "to_address", "amount", "usd")
    if onward.is_empty():
        return taken
    passed = onward.group_by(key).agg(passed=quantity().sum())
    through = taken.filter(pl.len().over(key) == 1).join(passed, on=key)
    through = through.filter(quantity().is_close(col("passed"), rel_tol=_CRUMB_SHARE))
    arrived = through.drop("amount", "usd", "passed").join(onward, on=key).with_columns(counterparty="to_address")
    arrived = arrived.filter(col("counterparty") != col("victim"), ~among("counterparty", NOBODY))
    return pl.concat([taken.join(through, on=key, how="anti"), arrived.select(taken.columns)])


def _returns(taken: pl.DataFrame, effects: pl.DataFrame) -> pl.DataFrame:
    arrivals = effects.rename({"to_address": "victim"}).join(taken, on=_OWNER, how="semi")
    giver = pl.when(among("from_address", NOBODY)).then("asset").otherwise("from_address")
    return (
        arrivals.sort("asset", "from_address")
        .group_by(_OWNER)
        .agg(
            got_usd=col("usd").sum(),
            gift=col("asset").filter(is_of_unknown_worth).first(),
            giver=giver.filter(is_of_unknown_worth).first(),
            givers=giver.filter(is_of_unknown_worth).unique(),
            sellers=giver.filter(is_of_unknown_worth, "nft").unique(),
        )
    )


def _with_shares(taken: pl.DataFrame) -> pl.DataFrame:
    holding = [*_OWNER, "asset"]
    moved = pl.when(col("token_id").is_null()).then(quantity())
    shared = taken.with_columns(share=moved.sum().over(*holding, "counterparty") / moved.sum().over(holding))
    share = col("share").fill_nan(None)
    receivers = col("counterparty").filter(share > _CRUMB_SHARE).n_unique().over(holding)
    is_round = ((share * 200).round() - share * 200).abs() < 0.02  # to half a percent
    is_cut = share.round(3).is_between(SMALLEST_CUT, 1 - SMALLEST_CUT)
    is_shared_out = ((is_round & is_cut) | (share <= _CRUMB_SHARE)).all().over(holding)
    # An NFT's price is shared with its creator and its market, and a swap may be routed through several pools.
    sold, swapped = (col(side).list.contains(col("counterparty")).fill_null(False) for side in ("sellers", "givers"))
    is_price = sold.any().over(holding) | swapped.all().over(holding)
    is_split = receivers.is_between(2, _MOST_PARTNERS) & is_shared_out & is_cut & ~is_price
    is_fee = (share.round(3) < SMALLEST_CUT) & pl.coalesce(col("usd") >= _CRUMB_USD, _is_more_than_crumbs)
    return shared.with_columns(
        percent=pl.when(is_split).then((share * 200).round() / 2), with_fee=is_fee.any().over(holding)
    ).drop("share")


def traded_in(effects: pl.DataFrame) -> pl.Series:
    """Return the transactions in which some account both gave and got, as a pool or a trader does."""
    changes = net_changes(effects).group_by("hash", "account").agg(both=col("change").sign().n_unique() == 2)
    return changes.filter("both", ~among("account", NOBODY))["hash"]
