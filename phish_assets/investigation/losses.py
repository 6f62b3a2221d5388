"""Losses, approvals and blind spots in an analyst's words."""

from collections.abc import Set

import polars as pl
from polars import col

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.facts import conform
from phish_assets.chain.moves import moves_of
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import show_amount, show_asset
from phish_assets.detectors.finding import STEPS
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among

_UNSEEN_WITHOUT = {
    "token_transfers": "No token transfers were read, so counterfeit tokens and whatever only logs show are unseen.",
    "calls": "No call data or method names were read, so lures and the senders of token transfers are unseen.",
}


def losses_in_words(steps: pl.DataFrame, tokens: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    """Return a row for each thing that a victim lost, with every address accused of it, the most suspect first."""
    one_loss = ["block_time", "hash", "victim", "kind", "counterparty", "asset", "amount"]
    ordered = steps.drop_nulls(["victim", "amount"]).sort(-col("score"), "address", "shows")
    lost = ordered.group_by(one_loss).agg(
        taken_by=col("address").unique(maintain_order=True), how="it " + col("shows").first()
    )
    lost = lost.sort(one_loss)
    return lost.select(
        "block_time", "victim", _amounts(lost, "asset", tokens, chain).alias("lost"), "kind", "taken_by", "hash", "how"
    )


def _amounts(rows: pl.DataFrame, asset: str, tokens: pl.DataFrame, chain: Chain) -> pl.Series:
    named = rows.select("amount", token=asset).join(tokens, on="token", how="left", maintain_order="left")
    parts = named.select("amount", "token", "symbol", "decimals").iter_rows()
    return pl.Series(
        [
            show_amount(amount, token, chain, symbol, decimals)
            if amount
            else f"an unknown amount of {show_asset(token, chain, symbol)}"
            for amount, token, symbol, decimals in parts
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
        .otherwise(_amounts(approvals, "token", tokens, chain))
    )


def blind_spots(kinds: Set[str], chain: Chain) -> list[str]:
    """Return a sentence for each thing that a scan of these kinds of fact, on this chain, cannot see."""
    sentences = [sentence for kind, sentence in _UNSEEN_WITHOUT.items() if kinds and kind not in kinds]
    if chain.id != MAINNET.id:
        sentences.append(
            f"Scanned as {chain.name}. The payment model, which scores suspects, was trained on mainnet only."
        )
    return sentences


def payments_to_suspects(facts: Facts, accounts: pl.Series, told: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    """Return, as steps, the accounts' real payments to suspects that are not `told` yet. They accuse nobody anew."""
    moves = moves_of(facts, standings.chain).filter(among("from_address", accounts))
    paid = moves.filter(pl.coalesce(col("size") >= 1e-4, "signed"))
    suspects = standings.suspicions(paid["to_address"]).drop_nulls("suspicion")
    steps = paid.join(suspects, left_on="to_address", right_on="address").with_columns(
        address="to_address",
        victim="from_address",
        score=1.0,
        shows="is " + col("suspicion"),
        kind=pl.lit("payment_scam"),
    )
    return conform(steps, STEPS).join(told.drop_nulls("amount"), on=["hash", "victim"], how="anti")
