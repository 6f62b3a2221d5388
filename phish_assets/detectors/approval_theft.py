"""Accounts that take other people's tokens and NFTs through an approval, a permit or a signed order.

Exchanges, marketplaces and routers pull too, so a pull alone accuses nobody: each rule below names a further sign.
"""

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import PERMIT2, relative_size
from phish_assets.detectors.approvals import LOOKBACK, PLAIN_PULL, grants, preludes, unexcused
from phish_assets.detectors.finding import NO_FINDINGS, STEPS, Context, summarised
from phish_assets.detectors.protocols import SHARED_CONTRACTS
from phish_assets.detectors.pulls import pulls
from phish_assets.detectors.resale import FIRST_DAYS, resale_steps
from phish_assets.detectors.signs import among, best_score, is_vanity, may_be_nft

KIND = "approval_theft"
NEEDS = ("call_actions", "token_transfers")

# Nonces. In sampled mainnet blocks, pullers past the second are exchanges and payment firms almost without exception.
NEW_ACCOUNT, BUSY_ACCOUNT = 50, 5_000
SMALLEST_CUT = 0.05  # of a drainer's split; a payment firm's fee is less
SWEEPER_SHARE = 0.8  # of the owners whose gas it paid; exchanges in the 2022 crawl reach 0.99, thieves 0.61
SMALL = 0.1  # of a substantial amount: about 10 US dollars

col = pl.col
_is_permit, _is_sale = col("action") == "permit", col("action") == "free_sale"
_amount = col("amount").cast(pl.Float64)
_is_nft = col("size").is_null() & ~_is_permit & may_be_nft()


def detect(facts: Facts, context: Context) -> pl.DataFrame:
    steps = resale_steps(facts, context)
    if (found := pulls(facts)).height:
        services = among("caller", context.services) | among("receiver", context.services)
        found = found.remove(services | (col("nested") & among("contract", context.services)))
        found = _with_split(found.with_columns(size=relative_size(col("token").fill_null("?"), _amount, context.chain)))
        seen, suffered = (found.filter((col("seen_in") == "history") == side) for side in (False, True))
        if (thefts := _thefts(seen, facts, context)).height:
            steps += [_callers(thefts), _contracts(thefts, facts), _receivers(thefts, facts)]
        steps += _losses(suffered.remove(among("hash", thefts["hash"])), facts, context)
    if not (steps := [conform(part, STEPS) for part in steps if part.height]):
        return NO_FINDINGS
    every = pl.concat(steps).with_columns(kind=pl.lit(KIND))
    return summarised(unexcused(every, preludes(facts, every["victim"])))


def _with_split(found: pl.DataFrame) -> pl.DataFrame:
    """Add the `percent` that each receiver got, where two of them share one owner's token in round proportions."""
    moved, pair = ~_is_permit & col("token_id").is_null(), ["hash", "owner", "token", "seen_in"]
    share = _amount / _amount.filter(moved).sum().over(pair)
    is_round = ((share * 200).round() - share * 200).abs() < 0.02  # to half a percent
    two = (moved.sum().over(pair) == 2) & (col("receiver").filter(moved).n_unique().over(pair) == 2)
    is_cut = share.round(3).is_between(SMALLEST_CUT, 1 - SMALLEST_CUT)
    return found.with_columns(percent=pl.when(moved, two, is_round, is_cut).then((share * 200).round() / 2))


def _thefts(found: pl.DataFrame, facts: Facts, context: Context) -> pl.DataFrame:
    """Return the pulls that show a sign of theft, each with its `score`."""
    if found.is_empty():
        return found
    found = _without_sweeps(found.with_columns(is_held=among("caller", facts["coverage"]["address"])), facts)
    in_call, nonce = col("seen_in") == "call", col("nonce").fill_null(0)
    direct, not_busy = in_call & ~col("nested"), nonce < BUSY_ACCOUNT
    is_split = col("percent").is_not_null().any().over("hash", "owner")
    listed = pl.any_horizontal(among(party, context.listed) for party in ("caller", "contract", "receiver"))
    leaves_contract = col("nested") & ~_is_permit & (col("receiver") != col("contract"))
    # What a contract hands its caller is usually a claim or a withdrawal.
    for_another = ~in_call & ((col("receiver") != col("caller")) & (col("receiver") != col("contract"))).all().over(
        "hash"
    )
    own_permit = _is_permit & (col("receiver") == col("caller"))  # a relayer submits them for others
    owners = col("owner").filter(in_call & (direct | ~_is_permit)).n_unique()
    is_serial = col("is_held") & (owners.over("caller") > 1)
    is_serial |= (
        col("nested") & among("contract", facts["coverage"]["address"]) & (owners.over("contract", "caller") > 1)
    )
    signs = [
        (is_split & (in_call | not_busy | is_vanity("caller")), 0.97),
        (listed & (in_call | among("contract", context.listed)), 0.95),
        (in_call & (is_vanity("caller") | is_vanity("receiver")), 0.93),
        (in_call & (leaves_contract.any().over("hash", "owner") | _is_sale), 0.9),
        (in_call & not_busy & is_serial, 0.9),
        (direct & not_busy & (own_permit | (col("contract") == PERMIT2) | _is_nft), PLAIN_PULL),
        ((direct | for_another) & (nonce < NEW_ACCOUNT) & (col("size").fill_null(1) >= 1), 0.7),
    ]
    return found.with_columns(score=best_score(signs)).drop_nulls("score").remove(among("receiver", SHARED_CONTRACTS))


def _without_sweeps(found: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Drop the callers whose own history shows that they had paid the gas of nearly every owner."""
    if not found["is_held"].any():
        return found
    gas_money = preludes(facts, found["owner"])
    funded_at = gas_money.group_by("owner", caller="funder").agg(funded=col("block_time").min())
    owners, funded = col("owner"), col("funded") <= col("block_time")
    share = (owners.filter(funded).n_unique() / owners.n_unique()).over("caller")
    return found.join(funded_at, ["owner", "caller"], "left").remove(col("is_held") & (share >= SWEEPER_SHARE))


def _steps(thefts: pl.DataFrame, role: str, shows: pl.Expr, score: pl.Expr | None = None) -> pl.DataFrame:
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
        amount=pl.when(~col("failed"), ~_is_permit).then("amount"),
    )


_goods = pl.when(_is_nft).then(pl.lit("NFTs")).otherwise(pl.lit("tokens"))
_percent = col("percent").cast(pl.String).str.strip_suffix(".0")
_part = pl.format("{}% of ", _percent).fill_null("")
_destination = (
    pl.when(col("percent").is_not_null())
    .then(pl.format("and gave {}% of them to {}, as in a drainer's split", _percent, "receiver"))
    .when(col("receiver") == col("caller"))
    .then(pl.lit("for itself"))
    .otherwise(pl.format("for {}", "receiver"))
)


def _callers(thefts: pl.DataFrame) -> pl.DataFrame:
    verb = pl.when("failed").then(pl.lit("tried to take")).otherwise(pl.lit("took"))
    means = (
        pl.when(_is_sale)
        .then(pl.lit(" through marketplace orders at no price,"))
        .when("nested")
        .then(pl.format(" through contract {},", "contract"))
        .otherwise(pl.lit(""))
    )
    permit = pl.format("used other people's signed permits, which let {} spend their tokens", "receiver")
    took = pl.format("{} other people's {}{} {}", verb, _goods, means, _destination)
    return _steps(thefts, "caller", pl.when(_is_permit).then(permit).otherwise(took))


def _contracts(thefts: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Anyone can send such call data to any address, so one that has sent transactions is not its instrument."""
    used = thefts.filter("nested", ~col("failed"), ~_is_permit, ~among("contract", SHARED_CONTRACTS))
    senders = facts["transactions"].filter(among("from_address", used["contract"]))["from_address"]
    own = used.remove(among("contract", senders.filter(senders.is_in(facts["coverage"]["address"].implode()))))
    shows = pl.format("is the contract through which {} took other people's {}", "caller", _goods)
    return _steps(own.remove(col("contract") == col("caller")), "contract", shows)


def _receivers(thefts: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Anyone can name any receiver of a worthless token, so it must have got real value, or have played a part."""
    got = thefts.filter(~col("failed"), ~_is_permit, col("receiver") != col("caller"))
    got = got.remove(col("nested") & (col("receiver") == col("contract")))
    held = facts["coverage"].filter(among("address", got["receiver"]))["address"]
    sent = facts["transactions"].filter(among("from_address", held))
    got = got.join(sent.group_by(receiver="from_address").agg(since=col("block_time").min()), "receiver", "left")
    acted = pl.any_horizontal(_dealt("receiver", other, sent) for other in ("token", "caller"))
    arrived = among("hash", facts["token_transfers"]["hash"]) | ~col("nested")
    valuable, unpriced, unheld = col("size") >= SMALL, col("size").is_null(), ~among("receiver", held)
    shared = unheld & (valuable | (unpriced & (col("percent").is_not_null() | _is_sale)))
    # A thief's own history names the same receiver again and again, and that account has no earlier life.
    regular = col("is_held") & (col("owner").n_unique().over("caller", "receiver") > 1)
    is_new = (col("block_time").min().over("receiver") - col("since") <= FIRST_DAYS).fill_null(True)
    shows = pl.format("received {}the {} that {} took from other people", _part, _goods, "caller")
    accused = got.filter(acted | (valuable & arrived) | shared | (unpriced & regular & is_new))
    return _steps(accused, "receiver", shows, (col("score") - 0.1).round(2))


def _dealt(sender: str, receiver: str, transactions: pl.DataFrame) -> pl.Expr:
    """Return whether the first sent the second one of these transactions."""
    pairs = transactions.select(pl.concat_str("from_address", "to_address")).to_series()
    return among(pl.concat_str(sender, receiver), pairs)


def _losses(found: pl.DataFrame, facts: Facts, context: Context) -> list[pl.DataFrame]:
    """Return the steps of those who took what an account's own history shows it to have lost."""
    found = found.remove(among("receiver", SHARED_CONTRACTS) | (col("size") < SMALL))
    if found.is_empty():
        return []
    owners = found["owner"].unique()
    dealings = facts["transactions"].filter(among("from_address", owners) | among("to_address", owners))
    found = found.remove(_dealt("receiver", "owner", dealings))  # an exchange pays its deposit addresses' gas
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
    received = pl.format("received {}{} pulled from an owner who {} and got nothing back", _part, _goods, how)
    spent = pl.format("was approved to spend {} that were then pulled from their owner, who got nothing back", _goods)
    return [
        _steps(lost, "receiver", received),
        _steps(lost.filter(col("spender") != col("receiver")), "spender", spent),
    ]


def _with_spenders(found: pl.DataFrame, facts: Facts, context: Context, dealings: pl.DataFrame) -> pl.DataFrame:
    """Add the unfamiliar `spender` that the owner approved last, and whether the pull came `at_once`. The second is
    null if the owner's own transactions left nobody approved."""
    key, found = ["owner", "token"], found.with_row_index()
    given = grants(facts).filter(among("hash", dealings.filter(among("from_address", found["owner"]))["hash"]))
    # Users call the protocols that they approve.
    familiar = _dealt("owner", "spender", dealings) | _dealt("spender", "owner", dealings)
    familiar |= among("spender", SHARED_CONTRACTS) | among("spender", context.services)
    given = given.select(*key, "spender", granted="block_time", is_open=col("amount") != "0", familiar=familiar)
    earlier = found.join(given, key, maintain_order="right").filter(col("granted") <= col("block_time"))
    standing = earlier.unique(["index", "spender"], keep="last", maintain_order=True).filter("is_open")
    at_once = col("block_time") - col("granted") <= LOOKBACK
    # An NFT's sale is paid by an internal transfer, and Wyvern gave every seller an operator of their own.
    stranger = ~col("familiar") & ~(_is_nft & ~at_once & facts["internal_transfers"].is_empty())
    last = standing.group_by("index").agg(col("spender").filter(stranger).last(), at_once=(at_once & stranger).any())
    return found.join(last, "index", "left")


def _emptied(found: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Return whether each transaction `emptied` an owner's holding of a token, as far as transfers show it."""
    transfers = facts["token_transfers"].select("hash", "block_time", "token", "from_address", "to_address", _amount)
    sides = transfers.with_columns(owner="to_address"), transfers.with_columns(-col("amount"), owner="from_address")
    own = pl.concat(side.join(found, ["owner", "token"], "semi") for side in sides)
    changes = own.group_by("owner", "token", "hash").agg(col("block_time").min(), col("amount").sum())
    left = col("amount").cum_sum().over("owner", "token", order_by=["block_time", -col("amount")])
    return changes.select("owner", "token", "hash", emptied=left <= -0.01 * col("amount"))
