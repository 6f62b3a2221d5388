"""Accounts that sell what they never bought. A theft lies in other people's transactions, but the sale in their own.

Every step is something that the account did itself, so no stranger can frame it by sending it tokens.
"""

from datetime import timedelta

import polars as pl

from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import relative_size
from phish_assets.detectors.finding import Context
from phish_assets.detectors.protocols import BUYS_NO_NFT
from phish_assets.detectors.signs import among

LEAST_TOKENS = 3  # each from another sender; 1 of the 2022 crawl's 5,588 normal accounts has as many
SOLD_WITHIN = timedelta(days=7)
LEAST_COLLECTIONS, MANY_COLLECTIONS = 2, 5  # the first within an account's first days, the second at any age
FIRST_DAYS = timedelta(days=30)
LEAST_PRICE = 0.1  # of a substantial amount

col = pl.col


def resale_steps(facts: Facts, context: Context) -> list[pl.DataFrame]:
    """Return the steps of accounts whose whole history is held, since it must show that there was no purchase."""
    whole = facts["coverage"].filter("complete")["address"]
    own = facts["call_actions"].filter(
        col("action").is_in(["approve", "approve_all", "transfer_from"]),
        ~col("nested"),
        col("owner") == col("caller"),
        col("amount") != "0",
        col("failed").ne_missing(True),
        among("caller", whole),
    )
    own = own.remove(among("caller", context.services))
    approvals, nfts = own.filter(action="approve"), own.remove(action="approve")
    steps = []
    if approvals["token"].n_unique() >= LEAST_TOKENS and facts["token_transfers"].height:
        steps.append(_tokens(approvals, facts))
    if nfts["token"].n_unique() >= LEAST_COLLECTIONS:
        steps.append(_nfts(nfts, facts, context))
    return [part.with_columns(role=pl.lit("seller"), score=0.7) for part in steps]


def _tokens(approvals: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Tokens of many kinds came from many senders, and were soon approved for a swap."""
    sellers = approvals["caller"]
    sent = facts["calls"].filter(among("from_address", sellers)).select("hash", to_address="from_address", own=True)
    arrived = facts["token_transfers"].filter(among("to_address", sellers), col("amount").ne_missing("0"))
    arrived = arrived.join(sent, ["hash", "to_address"], "left")
    bought = arrived.filter("own").group_by("to_address").agg(bought=col("token").n_unique())
    gifts = arrived.filter(col("own").is_null(), col("from_address") != ZERO_ADDRESS)
    sold = gifts.sort("block_time").join_asof(
        approvals.select("token", to_address="caller", sold="block_time").sort("sold"),
        left_on="block_time",
        right_on="sold",
        by=["to_address", "token"],
        strategy="forward",
        tolerance=SOLD_WITHIN,
        check_sortedness=False,
    )
    tokens, senders = (col(name).n_unique().over("to_address") for name in ("token", "from_address"))
    resold = sold.drop_nulls("sold").join(bought, "to_address", "left")
    resold = resold.filter(tokens >= LEAST_TOKENS, senders >= LEAST_TOKENS, tokens >= 2 * col("bought").fill_null(0))
    shows = pl.format(
        "was sent {} kinds of token by {} senders, and put each up for sale within a week", tokens, senders
    )
    return resold.select(
        "hash",
        "block_time",
        "amount",
        address="to_address",
        shows=shows,
        victim="from_address",
        counterparty="to_address",
        asset="token",
    )


def _nfts(handled: pl.DataFrame, facts: Facts, context: Context) -> pl.DataFrame:
    """NFTs of several collections were offered on a marketplace or passed on, and hardly any was bought or minted."""
    # transferFrom of one's own holding is how an NFT is sent: a token is sent by transfer.
    calls = facts["calls"].filter(among("from_address", handled["caller"]), col("failed").ne_missing(True))
    other_calls = calls.join(facts["call_actions"], "hash", "anti").select(caller="from_address", token="to_address")
    price = relative_size(pl.lit(None, pl.String), col("value_wei"), context.chain)
    purchases = calls.filter(price >= LEAST_PRICE, ~among("selector", BUYS_NO_NFT))
    payments = facts["transactions"].filter(among("to_address", handled["caller"]), price >= LEAST_PRICE)
    per_account = (
        purchases.group_by(caller="from_address").agg(purchases=pl.len()),
        pl.concat(
            [payments.select("block_time", caller="to_address"), calls.select("block_time", caller="from_address")]
        )
        .group_by("caller")
        .agg(born=col("block_time").min()),
    )
    unminted = handled.join(other_calls, ["caller", "token"], "anti")
    for known in per_account:
        unminted = unminted.join(known, "caller", "left")
    collections = col("token").n_unique().over("caller")
    early = col("token").filter(col("block_time") - col("born") <= FIRST_DAYS).n_unique().over("caller")
    resold = unminted.filter(
        collections >= LEAST_COLLECTIONS + 2 * col("purchases").fill_null(0),
        (early >= LEAST_COLLECTIONS) | (collections >= MANY_COLLECTIONS),
    )
    how_often = pl.when(col("purchases").is_null()).then(pl.lit("never")).otherwise(pl.lit("hardly ever"))
    shows = pl.format("offered or passed on NFTs of {} collections, though it {} paid for any", collections, how_often)
    return resold.select("hash", "block_time", address="caller", shows=shows, counterparty="receiver", asset="token")
