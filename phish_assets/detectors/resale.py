"""Accounts that sell what they never bought. A theft lies in other people's transactions, but the sale in their own.

Every step is something that the account did itself, so no stranger can frame it by sending it tokens.
"""

from datetime import timedelta

import polars as pl

from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.chain.protocols import BUYS_NO_NFT, FREE_MINTS
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import relative_size
from phish_assets.detectors.signs import may_be_nft
from phish_assets.detectors.unported import Context
from phish_assets.frames import among

LEAST_TOKENS = 3  # each from another sender; 1 of the 2022 crawl's 5,588 normal accounts has as many
MANY_SENDERS = 5  # of however few tokens, if most of them sent once; no normal account has as many
SOLD_WITHIN = timedelta(days=7)
LEAST_COLLECTIONS, MANY_COLLECTIONS = 2, 5  # the first within an account's first days, the second at any age
FIRST_DAYS = timedelta(days=30)
# Multiples of a substantial amount: 0.004 ETH, and 2 ETH.
LEAST_PRICE, RICH_SALE = 0.1, 50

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
        ~among("caller", context.services),
    )
    if own.is_empty():
        return []
    approvals, nfts = own.filter(action="approve"), own.filter(col("action") != "approve", may_be_nft())
    steps = []
    if approvals.height and facts["token_transfers"].height >= LEAST_TOKENS:
        steps.append(_tokens(approvals, facts))
    if nfts.height:
        steps.append(_nfts(nfts, facts, context))
    return [part.with_columns(role=pl.lit("seller"), score=0.7) for part in steps]


def _tokens(approvals: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Tokens of many kinds came from many senders, and were soon approved for a swap."""
    sellers = approvals["caller"]
    sent = facts["transactions"].filter(among("from_address", sellers))
    sent = sent.select("hash", to_address="from_address", own=True).unique()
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
    varied = (tokens >= LEAST_TOKENS) & (senders >= LEAST_TOKENS)
    crowded = (senders >= MANY_SENDERS) & (senders >= 0.6 * pl.len().over("to_address"))
    resold = resold.filter(varied | crowded, tokens >= 2 * col("bought").fill_null(0))
    shows = pl.format("was sent tokens by {} senders, and put them up for sale within a week", senders)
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
    """NFTs were offered on a marketplace or passed on, and hardly any was bought or minted."""
    sellers = handled["caller"].unique()
    calls = facts["calls"].filter(among("from_address", sellers), col("failed").ne_missing(True))
    size = relative_size(pl.lit(None, pl.String), col("value_wei"), context.chain)
    may_buy = ((size >= LEAST_PRICE) & ~among("selector", BUYS_NO_NFT)) | among("selector", FREE_MINTS)
    unread = facts["transactions"].filter(among("from_address", sellers), size >= LEAST_PRICE)
    unread = unread.filter(col("kind").ne_missing("transfer"), ~among("hash", facts["calls"]["hash"]))  # no call data
    buys = pl.concat(rows.select("block_time", caller="from_address") for rows in (calls.filter(may_buy), unread))
    buys = buys.join(handled.group_by("caller").agg(last=col("block_time").max()), "caller")
    purchases = buys.filter(col("block_time") <= col("last")).group_by("caller").agg(purchases=pl.len())
    # Any other call to a collection may have been a free mint.
    called = calls.join(facts["call_actions"], "hash", "anti").select(caller="from_address", token="to_address")
    got = facts["token_transfers"].filter(among("to_address", sellers), among("hash", calls["hash"]))
    acquired = pl.concat([called, got.select(caller="to_address", token="token")])
    collections, bought = col("token").n_unique().over("caller"), col("purchases").fill_null(0)
    unbought = handled.join(acquired, ["caller", "token"], "anti").join(purchases, "caller", "left")
    unbought = unbought.filter((bought == 0) | (collections >= LEAST_COLLECTIONS + 2 * bought))
    if unbought.is_empty():
        return unbought.select("hash")
    early = col("token").filter(col("block_time") - col("born") <= FIRST_DAYS).n_unique().over("caller")
    rich = (early > 0) & (col("action") == "approve_all").any().over("caller") & (col("proceeds") >= RICH_SALE)
    resold = unbought.join(_beginnings(unbought["caller"], facts, size), "caller")
    resold = resold.filter((early >= LEAST_COLLECTIONS) | (collections >= MANY_COLLECTIONS) | rich)
    shows = pl.format(
        "offered or passed on NFTs of {}, though it had {} paid for any",
        pl.when(collections == 1).then(pl.lit("one collection")).otherwise(pl.format("{} collections", collections)),
        pl.when(bought == 0).then(pl.lit("never")).otherwise(pl.lit("hardly ever")),
    )
    return resold.select("hash", "block_time", address="caller", shows=shows, counterparty="receiver", asset="token")


def _beginnings(sellers: pl.Series, facts: Facts, size: pl.Expr) -> pl.DataFrame:
    """Return when each account was `born`, and its `proceeds`: how much more it sent than plain payments brought."""
    rows = facts["transactions"].filter(among("from_address", sellers) | among("to_address", sellers))
    rows = rows.filter(col("failed").ne_missing(True)).unique(["hash", "block_time", "from_address", "to_address"])
    sent = rows.select("block_time", caller="from_address", size=size)
    received = rows.filter(size >= LEAST_PRICE).select("block_time", caller="to_address", size=-size)
    return pl.concat([sent, received]).group_by("caller").agg(born=col("block_time").min(), proceeds=col("size").sum())
