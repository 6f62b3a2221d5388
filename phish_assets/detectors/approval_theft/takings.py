"""Takings: moves out of an account, each with what its owner got back and how the proceeds were shared."""

import polars as pl
from polars import col

from phish_assets.chain.effects import net_changes, quantity
from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.chain.tokens import DUST_USD, FAIR_SHARE, NOMINAL_UNITS, PITTANCE_SHARE
from phish_assets.frames import among

NOBODY = [ZERO_ADDRESS, "0x" + "0" * 36 + "dead"]
MOST_GAS_USD = 25  # that a relayer charges for a transfer
MOST_FEE_SHARE = 0.03  # that a payment firm charges
MOST_COMMISSION = 0.1  # that a platform or a token's tax takes; drainers' operators mostly take more
_ROUND_DIGITS = 4
_CRUMB_SHARE, _CRUMB_USD = 0.005, 0.1
_MOST_PARTNERS = 3  # in a split: the kit's operator, its affiliate, and whoever brought the victim
_OWNER, _HOLDING = ["hash", "victim"], ["hash", "victim", "asset"]
_giver = pl.when(among("from_address", NOBODY)).then("asset").otherwise("from_address")  # a token mints its own

# Minting, burning and moving nothing take nothing. The last is address poisoning.
takes_something = ~among("from_address", NOBODY) & ~among("to_address", NOBODY) & (quantity() > 0) & ~col("wrapping")
# Anyone can hand over a counterfeit, or a few base units of a token made for the purpose.
_is_more_than_crumbs = col("nft") | (quantity() > NOMINAL_UNITS) | col("amount").str.contains(".", literal=True)
is_of_unknown_worth = col("usd").is_null() & col("credible").ne_missing(False) & _is_more_than_crumbs & (quantity() > 0)
is_drainers_share = ((col("percent") - 50).abs() < 50 - 100 * MOST_COMMISSION).fill_null(False)
is_shared_out = col("percent").is_not_null().any().over(_OWNER)
is_split = is_drainers_share.any().over(_OWNER)


def takings(moves: pl.DataFrame, effects: pl.DataFrame) -> pl.DataFrame:
    """Return the moves with their `victim` and `counterparty`, judged against all the effects of their transactions.

    | Column | Says |
    |---|---|
    | repaid, underpaid | The owner got a fair return, or a pittance |
    | gift, giver | A token of unknown worth that the owner got, and from whom |
    | gift_is_round | Its amount has few digits |
    | gift_was_bought | It is an NFT, or its giver gained something in the transaction |
    | percent | The receiver's round share, if two or three shared the asset |
    | with_fee, with_gas_fee | A second receiver got a fee, and that is no more than a relayer's |
    """
    effects = effects.filter(among("hash", moves["hash"]), col("happened").ne_missing(False))
    taken = _past_conduits(moves.rename({"from_address": "victim", "to_address": "counterparty"}), effects)
    # What a token keeps of its own transfer is a tax, and no receiver's share.
    is_tax = (col("counterparty") == col("asset")) & (col("counterparty").n_unique().over(_HOLDING) > 1)
    taken = taken.remove(is_tax)
    lost = col("usd").sum().over(_OWNER)
    repaid = col("got_usd") >= pl.when(lost > 0).then(FAIR_SHARE * lost).otherwise(DUST_USD)
    # A few cents may be a cheap NFT's price, but are none for a token of known worth.
    underpaid = col("got_usd") >= pl.when(lost > 0).then(PITTANCE_SHARE * lost).otherwise(_CRUMB_USD)
    judged = taken.join(_returns(taken, effects), on=_OWNER, how="left")
    judged = judged.with_columns(repaid=repaid.fill_null(False), underpaid=underpaid.fill_null(False))
    return _with_shares(_with_prices(judged, effects)).drop("sellers", "is_price")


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
    arrivals = arrivals.with_columns(giver=_giver).sort("asset", "from_address")
    changes = net_changes(effects.filter(among("hash", arrivals.filter(is_of_unknown_worth)["hash"])))
    paid = changes.filter(col("change") > 0).select("hash", giver="account", giver_was_paid=True).unique()
    arrivals = arrivals.join(paid, on=["hash", "giver"], how="left", maintain_order="left")
    digits = col("amount").str.replace(".", "", literal=True).str.strip_chars("0").str.len_bytes()
    return arrivals.group_by(_OWNER).agg(
        got_usd=col("usd").sum(),
        gift=col("asset").filter(is_of_unknown_worth).first(),
        giver=col("giver").filter(is_of_unknown_worth).first(),
        gift_is_round=(digits <= _ROUND_DIGITS).filter(is_of_unknown_worth).all(),
        gift_was_bought=(is_of_unknown_worth & (col("nft") | col("giver_was_paid"))).any(),
        sellers=col("giver").filter(is_of_unknown_worth, "nft").unique(),
    )


def _with_prices(taken: pl.DataFrame, effects: pl.DataFrame) -> pl.DataFrame:
    """Add whether the asset `is_price`: one of its receivers sold the owner an NFT, or each gave another asset for it.

    An NFT's price is shared with its creator and its market, and a swap may be routed through several pools.
    """
    given = effects.filter(is_of_unknown_worth | (col("usd") >= DUST_USD)).group_by("hash", counterparty=_giver)
    taken = taken.join(given.agg(gave=col("asset").unique()), on=["hash", "counterparty"], how="left")
    swapped = col("gave").list.len() > col("gave").list.contains(col("asset"))
    sold = col("sellers").list.contains(col("counterparty"))
    return taken.with_columns(is_price=(sold.any() | swapped.fill_null(False).all()).over(_HOLDING)).drop("gave")


def _with_shares(taken: pl.DataFrame) -> pl.DataFrame:
    moved, receiver = pl.when(col("token_id").is_null()).then(quantity()), [*_HOLDING, "counterparty"]
    shared = taken.with_columns(
        share=(moved.sum().over(receiver) / moved.sum().over(_HOLDING)).fill_nan(None),
        share_usd=pl.when(col("usd").is_not_null()).then(col("usd").sum().over(receiver)),
    )
    share, percent = col("share").round(3), (col("share") * 200).round() / 2
    is_round, is_crumb = (percent - 100 * col("share")).abs() < 0.01, col("share") <= _CRUMB_SHARE
    is_paid = pl.coalesce(col("usd") >= _CRUMB_USD, _is_more_than_crumbs)
    # Gas costs the same whatever is sent, so on a small sum it is a large share, but hardly ever a round one.
    is_gas = (col("share_usd") <= MOST_GAS_USD) & (share <= pl.when(is_round).then(MOST_COMMISSION).otherwise(1 / 3))
    # No major token has a tax, and no call data asks for one.
    is_tax = col("usd").is_null() & col("consent").is_null() & (share < MOST_COMMISSION)
    shared = shared.with_columns(is_fee=is_paid & (is_gas.fill_null(False) | is_tax | (share <= MOST_FEE_SHARE)))
    is_cut = is_round & ~col("is_fee") & ~is_crumb
    partners = col("counterparty").filter(~is_crumb).n_unique().is_between(2, _MOST_PARTNERS)
    are_cuts = (partners & (is_cut | is_crumb).all()).over(_HOLDING) & ~col("is_price")
    # A relayer may take its fee in another token, of which it is then the only receiver.
    is_all_it_got = pl.len().over(*_OWNER, "counterparty") == 1
    is_gas_apart = (share == 1) & is_all_it_got & (col("usd") <= MOST_GAS_USD)
    shared = shared.with_columns(pays_gas=is_paid & (is_gas | is_gas_apart))
    with_gas_fee = (col("pays_gas").any() & (col("counterparty").n_unique() == 2)).over(_OWNER)
    return shared.with_columns(
        percent=pl.when(are_cuts, is_cut).then(percent),
        with_fee=col("is_fee").any().over(_HOLDING) | with_gas_fee,
        with_gas_fee=with_gas_fee,
    ).drop("share", "share_usd", "is_fee", "pays_gas")
