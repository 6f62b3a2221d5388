"""Pulls: tokens and NFTs that leave a wallet in a transaction of someone else. Most are honest."""

import polars as pl

from phish_assets.chain.facts import TIME, ZERO_ADDRESS, conform
from phish_assets.chain.protocols import HONEST_WRAPPERS
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import relative_size
from phish_assets.detectors.signs import CODE_RAN, gas_for_code, may_be_nft
from phish_assets.detectors.unported import Context
from phish_assets.frames import among

PULLS = pl.Schema(
    {
        "hash": pl.String(),
        "block_time": TIME,
        "seen_in": pl.String(),  # call (its data), event (of a call that hides it) or history (the owner's alone)
        "action": pl.String(),  # transfer_from, permit or free_sale
        "nested": pl.Boolean(),
        "caller": pl.String(),
        "nonce": pl.Int64(),
        "contract": pl.String(),
        "token": pl.String(),
        "owner": pl.String(),
        "receiver": pl.String(),  # of the tokens, or of a permit
        "amount": pl.String(),
        "token_id": pl.String(),
        "failed": pl.Boolean(),  # also if too little gas was used for anything to have moved
    }
)
_NO_PULLS = PULLS.to_frame()
_NOBODY = [ZERO_ADDRESS, "0x" + "0" * 36 + "dead"]

SMALLEST_CUT = 0.05  # of a drainer's split; a payment firm's fee is less
SMALL = 0.1  # of a substantial amount: about 10 US dollars

col = pl.col
is_permit, is_sale = col("action") == "permit", col("action") == "free_sale"
base_units = col("amount").cast(pl.Float64)
is_nft = col("size").is_null() & ~is_permit & may_be_nft()
# Parts of sentences.
goods = pl.when(is_nft).then(pl.lit("NFTs")).otherwise(pl.lit("tokens"))
percent = col("percent").cast(pl.String).str.strip_suffix(".0")
portion = pl.format("{}% of ", percent).fill_null("")


def pulls(facts: Facts, context: Context) -> pl.DataFrame:
    """Return the pulls that call data asks for, and those that only transfers show, unless a known service takes part.

    Beyond PULLS, each has its `size` as a multiple of a substantial amount, and its `percent` of a split.
    """
    asked, unasked = _asked(facts), facts["token_transfers"]
    found = [asked]
    if unasked.height:
        unasked = unasked.remove(among("hash", asked["hash"]) | col("amount").eq_missing("0"))
        found += [_hidden(facts, unasked), _suffered(facts, unasked)]
    if not (found := [conform(part, PULLS) for part in found if part.height]):
        return _NO_PULLS
    # Minting, burning and moving nothing take nothing. The last is address poisoning.
    takes = ~among("owner", _NOBODY) & ~among("receiver", _NOBODY) & (col("owner") != col("receiver"))
    services = among("caller", context.services) | among("receiver", context.services)
    services |= col("nested").fill_null(False) & among("contract", context.services)
    taken = pl.concat(found).filter(takes, col("amount").ne_missing("0"), ~services)
    return _with_split(taken.with_columns(size=relative_size(col("token").fill_null("?"), base_units, context.chain)))


def steps_against(thefts: pl.DataFrame, role: str, shows: pl.Expr, score: pl.Expr | None = None) -> pl.DataFrame:
    """Return a step for each pull against the address in the column `role`."""
    return thefts.select(
        "hash",
        "block_time",
        address=role,
        role=pl.lit(role),
        score=col("score") if score is None else score,
        shows=shows,
        victim="owner",
        counterparty="receiver",
        asset="token",
        amount=pl.when(~col("failed"), ~is_permit).then("amount"),
    )


def _with_split(found: pl.DataFrame) -> pl.DataFrame:
    """Add the `percent` that each receiver got, where two of them share one owner's token in round proportions."""
    moved, pair = ~is_permit & col("token_id").is_null(), ["hash", "owner", "token", "seen_in"]
    share = base_units / base_units.filter(moved).sum().over(pair)
    is_round = ((share * 200).round() - share * 200).abs() < 0.02  # to half a percent
    two = (moved.sum().over(pair) == 2) & (col("receiver").filter(moved).n_unique().over(pair) == 2)
    is_cut = share.round(3).is_between(SMALLEST_CUT, 1 - SMALLEST_CUT)
    return found.with_columns(percent=pl.when(moved, two, is_round, is_cut).then((share * 200).round() / 2))


def _asked(facts: Facts) -> pl.DataFrame:
    others = facts["call_actions"].filter(
        col("action").is_in(["transfer_from", "permit", "free_sale"]),
        col("owner") != col("caller"),
        col("owner") != col("contract"),  # a wallet that is a contract moves its own
    )
    if others.is_empty():
        return _NO_PULLS
    calls = facts["calls"].filter(among("hash", others["hash"]), ~col("selector").is_in(HONEST_WRAPPERS))
    details = calls.select("hash", "nonce", idle=gas_for_code() < CODE_RAN)
    failed = col("failed").fill_null(False) | col("idle").fill_null(False)
    return others.join(details, "hash").with_columns(seen_in=pl.lit("call"), failed=failed)


def _hidden(facts: Facts, transfers: pl.DataFrame) -> pl.DataFrame:
    """A contract was called, and all that happened is that one third party's tokens left."""
    calls = facts["calls"].lazy().filter(col("value_wei") == 0, ~col("selector").is_in(HONEST_WRAPPERS))
    details = calls.select("hash", "nonce", caller="from_address", contract="to_address")
    owner = col("from_address")
    one_owner = transfers.lazy().filter(owner.hash().min().over("hash") == owner.hash().max().over("hash"))
    moved = one_owner.join(details, "hash").filter(
        owner != col("caller"),
        owner != col("contract"),
        col("token") != col("contract"),  # a token may tell any story about a call to itself
    )
    return _as_pulls(moved, "event").with_columns(nested=True).collect(engine="in-memory")


def _suffered(facts: Facts, transfers: pl.DataFrame) -> pl.DataFrame:
    """An account whose own transactions are all held did not send this one, and got nothing in it."""
    left = transfers.filter(among("from_address", facts["coverage"].filter("complete")["address"]))
    if left.is_empty():
        return _NO_PULLS
    sent = facts["transactions"].select("hash", "from_address").filter(among("from_address", left["from_address"]))
    if (left := left.join(sent, ["hash", "from_address"], "anti")).is_empty():
        return _NO_PULLS
    # A contract's tokens always leave in other people's transactions.
    senders = sent.group_by("from_address").agg(known=col("hash").is_not_null().all()).filter("known")["from_address"]
    left = left.filter(among("from_address", senders))
    for returns in (transfers, facts["internal_transfers"]):
        left = left.join(returns.select("hash", from_address="to_address"), ["hash", "from_address"], "anti")
    details = facts["calls"].filter(among("hash", left["hash"])).select("hash", caller="from_address")
    return _as_pulls(left.lazy().join(details.lazy(), "hash", "left"), "history").collect(engine="in-memory")


def _as_pulls(transfers: pl.LazyFrame, seen_in: str) -> pl.LazyFrame:
    named = transfers.rename({"from_address": "owner", "to_address": "receiver"})
    return named.with_columns(seen_in=pl.lit(seen_in), action=pl.lit("transfer_from"), failed=False)
