"""Accounts that sell what they never bought. A theft lies in other people's transactions, but the sale in their own.

Every step is something that the account did itself, so no stranger can frame it by sending it tokens.
"""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.effects import may_be_nft
from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.chain.protocols import BUYS_NO_NFT, FREE_MINTS, FUNDS_BIDS
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import DUST_USD, coin_usd, wrapped_coin
from phish_assets.detectors.detector import Unit
from phish_assets.detectors.expressions import with_nearest
from phish_assets.frames import among

LEAST_TOKENS = 3  # each from another sender; 1 of the 2022 crawl's 5,588 normal accounts has as many
MANY_SENDERS = 5  # of however few tokens, if most of them sent once; no normal account has as many
SOLD_WITHIN = timedelta(days=7)
LEAST_COLLECTIONS, MANY_COLLECTIONS = 2, 5  # the first within an account's first days, the second at any age
FIRST_DAYS = timedelta(days=30)
RICH_SALE_USD = 5_000
BID_FILLED_AFTER = timedelta(minutes=10)  # at the soonest; a seller approves the wrapped coin for fees as it sells


def observe_sales(unit: Unit) -> Iterator[pl.DataFrame]:
    """Yield the sales of accounts whose whole history is held, since it must show that there was no purchase."""
    facts = unit.facts
    whole = facts["coverage"].filter("complete")["address"]
    own = facts["call_actions"].filter(
        col("action").is_in(["approve", "increase", "approve_all", "transfer_from"]),
        ~col("nested"),
        col("owner") == col("caller"),
        col("amount") != "0",
        col("failed").ne_missing(True),
        among("caller", whole),
    )
    is_approval = col("action").is_in(["approve", "increase"])
    approvals, nfts = own.filter(is_approval), own.filter(~is_approval, may_be_nft())
    stamp = {"sign": pl.lit("unbought_sales"), "role": pl.lit("seller"), "account": col("address")}
    if approvals.height and facts["token_transfers"].height >= LEAST_TOKENS:
        yield _tokens(approvals, facts).with_columns(**stamp)
    if nfts.height:
        nfts = nfts.remove(among("caller", _bidders(nfts, approvals, facts, unit.chain)))
        yield _nfts(nfts, facts, unit.chain).with_columns(**stamp)


def _tokens(approvals: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Tokens of many kinds came from many senders, and were soon approved for a swap."""
    sellers = approvals["caller"]
    sent = facts["transactions"].filter(among("from_address", sellers))
    # A relayed trade lies in a solver's transaction, and the account pays in it.
    paid = facts["token_transfers"].filter(among("from_address", sellers), col("amount").ne_missing("0"))
    paid = paid.join(approvals.select("token", from_address="caller"), ["token", "from_address"], "semi")
    sent = sent.select("hash", to_address="from_address", own=True).unique()
    arrived = facts["token_transfers"].filter(among("to_address", sellers), col("amount").ne_missing("0"))
    arrived = arrived.join(sent, ["hash", "to_address"], "left")
    bought = arrived.filter("own").group_by("to_address").agg(bought=col("token").n_unique())
    gifts = arrived.filter(col("own").is_null(), col("from_address") != ZERO_ADDRESS)
    gifts = gifts.join(paid, left_on=["hash", "to_address"], right_on=["hash", "from_address"], how="anti")
    offers = approvals.select("token", "block_time", to_address="caller", sold=True)
    sold = with_nearest(gifts, offers, "to_address", "token", within=SOLD_WITHIN, forward=True)
    tokens, senders = (col(name).n_unique().over("to_address") for name in ("token", "from_address"))
    resold = sold.drop_nulls("sold").join(bought, "to_address", "left")
    varied = (tokens >= LEAST_TOKENS) & (senders >= LEAST_TOKENS)
    crowded = (senders >= MANY_SENDERS) & (senders >= 0.6 * pl.len().over("to_address"))
    resold = resold.filter(varied | crowded, tokens >= 2 * col("bought").fill_null(0))
    return resold.select(
        "hash",
        "block_time",
        "amount",
        address="to_address",
        count=senders,
        victim="from_address",
        counterparty="to_address",
        asset="token",
    )


def _bidders(handled: pl.DataFrame, approvals: pl.DataFrame, facts: Facts, chain: Chain) -> pl.Series:
    """Return the sellers who also bid for NFTs, as traders do and thieves do not.

    A bid is filled in the seller's transaction. So the buyer's history shows only that it wrapped the coin, paid into
    a pool, or let a marketplace spend its wrapped coin before it had anything to sell.
    """
    sellers, wrapper = handled["caller"].unique(), wrapped_coin(chain) or ""
    deposits = facts["calls"].filter(among("selector", FUNDS_BIDS), among("from_address", sellers))["hash"]
    funded = facts["transactions"].filter(among("from_address", sellers), col("failed").ne_missing(True))
    funded = funded.filter(among("hash", deposits) | (col("to_address") == wrapper), coin_usd(chain) >= DUST_USD)
    first_sale = handled.group_by("caller").agg(first_sale=col("block_time").min())
    allowed = approvals.filter(token=wrapper).join(first_sale, "caller")
    allowed = allowed.filter(col("block_time") + BID_FILLED_AFTER <= col("first_sale"))
    return pl.concat([funded["from_address"], allowed["caller"]])


def _nfts(handled: pl.DataFrame, facts: Facts, chain: Chain) -> pl.DataFrame:
    """NFTs were offered on a marketplace or passed on, and hardly any was bought or minted."""
    sellers = handled["caller"].unique()
    calls = facts["calls"].filter(among("from_address", sellers), col("failed").ne_missing(True))
    usd = coin_usd(chain)
    may_buy = ((usd >= DUST_USD) & ~among("selector", BUYS_NO_NFT)) | among("selector", FREE_MINTS)
    unread = facts["transactions"].filter(among("from_address", sellers), usd >= DUST_USD)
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
    early = col("token").filter(col("block_time") - col("born") <= FIRST_DAYS).n_unique().over("caller")
    rich = (early > 0) & (col("action") == "approve_all").any().over("caller") & (col("proceeds") >= RICH_SALE_USD)
    resold = unbought.join(_beginnings(unbought["caller"], facts, usd), "caller")
    resold = resold.filter((early >= LEAST_COLLECTIONS) | (collections >= MANY_COLLECTIONS) | rich)
    return resold.select(
        "hash",
        "block_time",
        address="caller",
        counterparty="receiver",
        asset="token",
        nft=True,
        count=collections,
        way=pl.when(bought == 0).then(pl.lit("never_bought")),
    )


def _beginnings(sellers: pl.Series, facts: Facts, usd: pl.Expr) -> pl.DataFrame:
    """Return when each account was `born`, and its `proceeds`: how much more it sent than plain payments brought."""
    rows = facts["transactions"].filter(among("from_address", sellers) | among("to_address", sellers))
    rows = rows.filter(col("failed").ne_missing(True)).unique(["hash", "block_time", "from_address", "to_address"])
    sent = rows.select("block_time", caller="from_address", usd=usd)
    received = rows.filter(usd >= DUST_USD).select("block_time", caller="to_address", usd=-usd)
    return pl.concat([sent, received]).group_by("caller").agg(born=col("block_time").min(), proceeds=col("usd").sum())
