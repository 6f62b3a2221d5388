"""Makes the legs of a trace from transfers: in whole units, net of refunds, and in the order in which it walks them."""

from collections.abc import Set
from dataclasses import MISSING, fields

import polars as pl
from polars import col

from phish_assets.chain.effects import BY_OWNER, Consent
from phish_assets.chain.tokens import DUST_USD, known_asset, show_asset
from phish_assets.frames import among
from phish_assets.investigation.attribution import FAIR_RETURN, Leg
from phish_assets.investigation.ledger import Ledger

KEY = ["hash", "block_time", "payer", "payee", "asset"]  # of a leg
_MOST_DECIMALS = 77


def netted(transfers: pl.DataFrame, ledger: Ledger, backward: bool) -> pl.DataFrame:
    """Return a row for each KEY, with its `near` and its `far` end. `asset` is then a name, and `token` its address."""
    whole = _in_whole_units(transfers, ledger).sort("amount")
    summed = whole.group_by(KEY).agg(
        col("token", "nft").first(),
        col("credible", "plain").fill_null(False).all(),
        col("amount").sum(),
        usd=pl.when(col("usd").count() > 0).then(col("usd").sum()),
        willing=among("consent", BY_OWNER).all(),
        signed=col("consent").eq_missing(Consent.TRANSACTION.value).any(),
    )
    back = summed.select("hash", "asset", payer="payee", payee="payer", refund="amount")
    left = 1 - col("refund").fill_null(0) / col("amount")
    net = summed.join(back, ["hash", "asset", "payer", "payee"], "left").filter(left > 0)
    near, far = ("payee", "payer") if backward else ("payer", "payee")
    return net.with_columns(col("amount", "usd") * left, near=near, far=far).drop("refund")


def sources_of(transaction: pl.DataFrame) -> list[str]:
    """Return whose money the rows of one transaction moved, or backward who got it, the largest part first."""
    gave = transaction.select("asset", "amount", "usd", "signed", account="near", given=col("usd"))
    got = transaction.select("asset", -col("amount"), -col("usd"), account="far")
    changes = pl.concat([gave, got], how="diagonal").group_by("account", "asset")
    by_asset = changes.agg(col("amount", "usd", "given").sum(), col("signed").any(), priced=col("usd").count() > 0)
    is_loss = (col("amount") > 0) & (~col("priced") | (col("usd") >= DUST_USD))
    accounts = by_asset.group_by("account").agg(
        col("usd", "given").sum(), col("signed").any(), lost=is_loss.any(), moved=(col("amount") > 0).any()
    )
    accounts = accounts.sort("usd", "account", descending=[True, False])
    unrepaid = col("usd") >= (FAIR_RETURN * col("given")).clip(DUST_USD)
    # In a fair trade both sides give, and it is the signer's.
    choices = (accounts.filter(rule) for rule in (unrepaid, col("lost") & col("signed"), col("lost"), col("moved")))
    return next((found["account"].to_list() for found in choices if found.height), [])


def starts_at(address: str, backward: bool) -> pl.Expr:
    """Return which rows are an account's own money. Any contract can forge a Transfer event, so an obscure token counts
    only if the account had some before, or backward if it made use of it."""
    if backward:
        is_real = ((col("payer") == address) & col("willing")).any().over("asset")
    else:
        is_real = col("block_time") >= col("block_time").filter(col("payee") == address).min().over("asset")
    is_priced_or_signed = col("usd").is_not_null() if backward else col("credible")
    return (col("near") == address) & (is_priced_or_signed | is_real.fill_null(False))


def in_order(rows: pl.DataFrame, sources: Set[str], backward: bool) -> list[Leg]:
    """Return rows that say which of them `starts` as legs.

    Sources do not give the order within a block, so there money is taken to move away from where it started.
    """
    depth, reached = dict.fromkeys(sources, 0), list(sources)
    pairs = rows.select("near", "far").unique()
    while reached:
        step = depth[reached[0]] + 1
        reached = [far for far in pairs.filter(among("near", reached))["far"].unique() if far not in depth]
        depth |= dict.fromkeys(reached, step)
    order = col("near").replace_strict(depth, default=-1)
    together = pl.when(col("hash").is_null()).then(order).otherwise(order.min().over("hash"))
    ordered = rows.sort(
        "block_time", together, "hash", order, "near", "far", "asset", descending=[backward, *[False] * 6]
    )
    return [Leg(*row) for row in ordered.select(one.name for one in fields(Leg) if one.default is MISSING).iter_rows()]


def _in_whole_units(transfers: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    tokens, chain = transfers["asset"].unique(), ledger.chain
    said = {token: (symbol, decimals) for token, symbol, decimals in ledger.tokens(tokens.drop_nulls()).iter_rows()}
    described = []
    for token in tokens:
        known, (symbol, decimals) = known_asset(token, chain), said.get(token, (None, None))
        described.append((token, show_asset(token, chain, symbol), known.decimals if known else decimals))
    assets = pl.DataFrame(described, {"token": pl.String, "name": pl.String, "decimals": pl.Int32}, orient="row")
    is_whole = col("nft") | col("amount").str.contains(".", literal=True)
    decimals = pl.when(is_whole).then(0).when(col("decimals").is_between(0, _MOST_DECIMALS)).then("decimals")
    unit = pl.when(decimals.is_null()).then(pl.lit(" (base units)"))
    rows = transfers.rename({"asset": "token"}).join(assets, "token", nulls_equal=True)
    return rows.with_columns(
        asset=pl.concat_str("name", " #" + col("token_id"), unit, ignore_nulls=True),
        amount=col("amount").cast(pl.Float64) / pl.lit(10.0).pow(decimals.fill_null(0)),
    )
