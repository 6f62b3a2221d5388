"""What victims lost: each loss once, their sum, and both in an analyst's words."""

from collections.abc import Sequence
from decimal import Context, Decimal
from functools import reduce

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.effects import BY_OWNER, effects_of, quantity
from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import TEST_PAYMENT_USD, show_amount, show_asset, usd_value
from phish_assets.detectors.finding import STEPS
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among

UNEXPLAINED = "unexplained"  # the kind of an outflow that may be a theft or the owner's wish
PAID_SUSPECT = "payment_scam"  # the kind of a willing payment to a suspect

_ONE_LOSS = ["block_time", "hash", "victim", "counterparty", "asset", "amount"]
_EXACT = Context(prec=160)


def distinct_losses(steps: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each thing that a victim lost, with every address that it was `taken_by`, the most suspect
    first, and `how`. One theft accuses its caller, its contract and its receivers, and is one loss.

    An outflow for which no step accuses anyone has the kind `unexplained`.
    """
    lost = steps.drop_nulls(["victim", "amount"])
    accuses = col("score").is_not_null()
    lost = lost.filter(accuses | ~accuses.any().over("block_time", "hash", "victim", "asset"))
    losses = (
        lost.sort(-col("score"), "address", "shows", nulls_last=True)
        .group_by(_ONE_LOSS)
        .agg(
            kind=pl.when(accuses.any()).then(col("kind").first()).otherwise(pl.lit(UNEXPLAINED)),
            taken_by=col("address").filter(accuses).unique(maintain_order=True),
            how="it " + col("shows").first(),
        )
    )
    return losses.sort(_ONE_LOSS)


def total_losses(steps: pl.DataFrame, chain: Chain, by: Sequence[str] = ()) -> pl.DataFrame:
    """Return each `asset` lost (null for the coin) with its exact `amount`, its rough worth in `usd` and how many
    `victims`, the most valuable first. The steps may be grouped `by` further columns, such as `address`."""
    lost = steps.drop_nulls("amount").unique([*dict.fromkeys([*by, *_ONE_LOSS])])
    in_whole_units = col("amount").str.contains(".", literal=True).alias("in_whole_units")
    totals = lost.group_by(*by, "asset", in_whole_units).agg(
        "amount",
        usd=usd_value(col("asset"), col("amount"), chain).sum(),
        victims=col("victim").drop_nulls().n_unique(),
    )
    sums = [format(reduce(_EXACT.add, map(Decimal, amounts)), "f") for amounts in totals["amount"].to_list()]
    summed = totals.with_columns(amount=pl.Series(sums, dtype=pl.String)).drop("in_whole_units")
    return summed.sort(-col("usd"), -col("victims").cast(int), "asset", "amount")


def payments_to_suspects(facts: Facts, accounts: pl.Series, told: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    """Return, as steps, the accounts' real payments to suspects that are not `told` yet. They accuse nobody anew.

    A service is nobody's victim, and neither is an account that is a suspect itself.
    """
    moves = effects_of(facts, standings.chain).filter(
        among("from_address", accounts), col("happened").ne_missing(False)
    )
    is_real = pl.coalesce(
        col("usd") >= TEST_PAYMENT_USD, among("consent", BY_OWNER) & col("credible").ne_missing(False)
    )
    paid = moves.filter(is_real, quantity() > 0)
    suspects = standings.suspicions(pl.concat([paid["to_address"], accounts])).drop_nulls("suspicion")
    paid = paid.remove(among("from_address", suspects["address"]) | among("from_address", standings.services))
    steps = paid.join(suspects, left_on="to_address", right_on="address").with_columns(
        address="to_address",
        counterparty="to_address",
        victim="from_address",
        score=1.0,
        shows="is " + col("suspicion"),
        kind=pl.lit(PAID_SUSPECT),
    )
    return conform(steps, STEPS).join(told.drop_nulls(["amount", "score"]), on=["hash", "victim"], how="anti")


def described_tokens(facts: Facts) -> pl.DataFrame:
    """Return the facts' TOKENS, in which a collection of NFTs has no decimals: its items are counted whole."""
    collections = facts["token_transfers"].drop_nulls("token_id").select("token", is_nft=True).unique()
    tokens = facts["tokens"].join(collections, on="token", how="full", coalesce=True)
    return tokens.with_columns(decimals=pl.when("is_nft").then(0).otherwise("decimals")).drop("is_nft")


def amounts_in_words(rows: pl.DataFrame, tokens: pl.DataFrame, chain: Chain, asset: str = "asset") -> pl.Series:
    """Return each row's `amount` of its asset as an analyst reads it. `tokens` has what sources said of them."""
    described = tokens.unique("token", keep="first")
    named = rows.select("amount", token=asset).join(described, on="token", how="left", maintain_order="left")
    return pl.Series(
        [
            show_amount(amount, token, chain, symbol, decimals)
            if amount
            else f"an unknown amount of {show_asset(token, chain, symbol)}"
            for amount, token, symbol, decimals in named.select("amount", "token", "symbol", "decimals").iter_rows()
        ],
        dtype=pl.String,
    )


def allowances(approvals: pl.DataFrame, tokens: pl.DataFrame, chain: Chain) -> pl.Expr:
    """Return what each of the approvals allows, as an expression for that frame."""
    symbols = dict(tokens.select("token", "symbol").iter_rows())
    name = pl.Series([show_asset(token, chain, symbols.get(token)) for token in approvals["token"]], dtype=pl.String)
    return (
        pl.when(kind="approve_all")
        .then(pl.format("every NFT of {}", name))
        .when(col("token_id").is_not_null())
        .then(pl.format("NFT {} of {}", "token_id", name))
        .otherwise(amounts_in_words(approvals, tokens, chain, "token"))
    )
