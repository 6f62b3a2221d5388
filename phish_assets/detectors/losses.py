"""Who took an account's tokens, as far as its own history shows. It holds the approval, but not the thief's call."""

import polars as pl

from phish_assets.chain.protocols import SHARED_CONTRACTS
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.approvals import LOOKBACK, grants
from phish_assets.detectors.pulls import SMALL, base_units, goods, is_nft, portion, steps_against
from phish_assets.detectors.signs import best_score, dealt
from phish_assets.detectors.unported import Context
from phish_assets.frames import among

col = pl.col


def loss_steps(found: pl.DataFrame, facts: Facts, context: Context) -> list[pl.DataFrame]:
    """Return the steps of those who took what an account's own history shows it to have lost."""
    found = found.remove(among("receiver", SHARED_CONTRACTS) | (col("size") < SMALL))
    if found.is_empty():
        return []
    owners = found["owner"].unique()
    dealings = facts["transactions"].filter(among("from_address", owners) | among("to_address", owners))
    found = found.remove(dealt("receiver", "owner", dealings))  # an exchange pays its deposit addresses' gas
    found = _with_spenders(found, facts, context, dealings).join(_emptied(found, facts), ["hash", "owner", "token"])
    approved = col("spender").is_not_null()
    # An order on an exchange is filled by many takers, and a drain goes to one or two.
    few = col("receiver").n_unique().over("owner", "spender") <= 2
    signs = [
        (col("percent").is_not_null() | among("receiver", context.listed) | among("spender", context.listed), 0.9),
        (approved & few & (col("emptied") | col("at_once")), 0.8),
        (col("at_once").is_null() & col("emptied") & (col("size") >= 1), 0.6),
    ]
    # A forged event is no loss: the owner must have approved that very token, or it must be a major one.
    real = found.filter(col("size").is_not_null() | col("at_once").is_not_null())
    lost = real.with_columns(score=best_score(signs)).drop_nulls("score")
    how = pl.coalesce(pl.format("had approved {}", "spender"), pl.lit("probably signed a permit or an order"))
    received = pl.format("received {}{} pulled from an owner who {} and got nothing back", portion, goods, how)
    spent = pl.format("was approved to spend {} that were then pulled from their owner, who got nothing back", goods)
    return [
        steps_against(lost, "receiver", received),
        steps_against(lost.filter(col("spender") != col("receiver")), "spender", spent),
    ]


def _with_spenders(found: pl.DataFrame, facts: Facts, context: Context, dealings: pl.DataFrame) -> pl.DataFrame:
    """Add the unfamiliar `spender` that the owner approved last, and whether the pull came `at_once`. The second is
    null if the owner's own transactions left nobody approved."""
    key, found = ["owner", "token"], found.with_row_index()
    given = grants(facts).filter(among("hash", dealings.filter(among("from_address", found["owner"]))["hash"]))
    # Users call the protocols that they approve.
    familiar = dealt("owner", "spender", dealings) | dealt("spender", "owner", dealings)
    familiar |= among("spender", SHARED_CONTRACTS) | among("spender", context.services)
    given = given.select(*key, "spender", granted="block_time", is_open=col("amount") != "0", familiar=familiar)
    earlier = found.join(given, key, maintain_order="right").filter(col("granted") <= col("block_time"))
    standing = earlier.unique(["index", "spender"], keep="last", maintain_order=True).filter("is_open")
    at_once = col("block_time") - col("granted") <= LOOKBACK
    # An NFT's sale is paid by an internal transfer, and Wyvern gave every seller an operator of their own.
    stranger = ~col("familiar") & ~(is_nft & ~at_once & facts["internal_transfers"].is_empty())
    last = standing.group_by("index").agg(col("spender").filter(stranger).last(), at_once=(at_once & stranger).any())
    return found.join(last, "index", "left")


def _emptied(found: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Return whether each transaction `emptied` an owner's holding of a token, as far as transfers show it."""
    transfers = facts["token_transfers"].select("hash", "block_time", "token", "from_address", "to_address", base_units)
    sides = transfers.with_columns(owner="to_address"), transfers.with_columns(-col("amount"), owner="from_address")
    own = pl.concat(side.join(found, ["owner", "token"], "semi") for side in sides)
    changes = own.group_by("owner", "token", "hash").agg(col("block_time").min(), col("amount").sum())
    left = col("amount").cum_sum().over("owner", "token", order_by=["block_time", -col("amount")])
    return changes.select("owner", "token", "hash", emptied=left <= -0.01 * col("amount"))
