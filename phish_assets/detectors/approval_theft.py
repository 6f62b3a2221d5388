"""Accounts that take other people's tokens and NFTs through an approval, a permit or a signed order.

Exchanges, marketplaces and routers pull too, so a pull alone accuses nobody: each rule below names a further sign.
"""

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.protocols import SHARED_CONTRACTS
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import PERMIT2
from phish_assets.detectors.approvals import PLAIN_PULL, preludes, unexcused
from phish_assets.detectors.detector import Detector, Sign
from phish_assets.detectors.finding import STEPS
from phish_assets.detectors.losses import loss_steps
from phish_assets.detectors.pulls import (
    SMALL,
    goods,
    is_nft,
    is_permit,
    is_sale,
    percent,
    portion,
    pulls,
    steps_against,
)
from phish_assets.detectors.resale import FIRST_DAYS, resale_steps
from phish_assets.detectors.signs import best_score, dealt, is_vanity
from phish_assets.detectors.unported import DETAILS, Context, judge, observer
from phish_assets.frames import among

KIND = "approval_theft"
NEEDS = ("call_actions", "token_transfers")

# Nonces. In sampled mainnet blocks, pullers past the second are exchanges and payment firms almost without exception.
NEW_ACCOUNT, BUSY_ACCOUNT = 50, 5_000
SWEEPER_SHARE = 0.8  # of the owners whose gas it paid; exchanges in the 2022 crawl reach 0.99, thieves 0.61

col = pl.col


def detect(facts: Facts, context: Context) -> pl.DataFrame:
    steps = resale_steps(facts, context)
    if (found := pulls(facts, context)).height:
        seen, suffered = (found.filter((col("seen_in") == "history") == side) for side in (False, True))
        if (thefts := _thefts(seen, facts, context)).height:
            steps += [_callers(thefts), _contracts(thefts, facts), _receivers(thefts, facts)]
        steps += loss_steps(suffered.remove(among("hash", thefts["hash"])), facts, context)
    if not (steps := [conform(part, STEPS) for part in steps if part.height]):
        return STEPS.to_frame()
    every = pl.concat(steps).with_columns(kind=pl.lit(KIND))
    return unexcused(every, preludes(facts, every["victim"]))


def _thefts(found: pl.DataFrame, facts: Facts, context: Context) -> pl.DataFrame:
    """Return the pulls that show a sign of theft, each with its `score`."""
    if found.is_empty():
        return found
    held = facts["coverage"]["address"]
    found = _without_sweeps(found.with_columns(is_held=among("caller", held)), facts)
    # Whoever is lured into calling a contract can be made to seem the mover of a worthless token.
    found = found.remove(col("is_held") & (col("seen_in") == "event") & col("size").is_null())
    in_call, nonce = col("seen_in") == "call", col("nonce").fill_null(0)
    direct, not_busy = in_call & ~col("nested"), nonce < BUSY_ACCOUNT
    is_split = col("percent").is_not_null().any().over("hash", "owner")
    listed = pl.any_horizontal(among(party, context.listed) for party in ("caller", "contract", "receiver"))
    leaves_contract = col("nested") & ~is_permit & (col("receiver") != col("contract"))
    # What a contract hands its caller is usually a claim or a withdrawal.
    onwards = (col("receiver") != col("caller")) & (col("receiver") != col("contract"))
    for_another = ~in_call & onwards.all().over("hash")
    own_permit = is_permit & (col("receiver") == col("caller"))  # a relayer submits them for others
    owners = col("owner").filter(in_call & (direct | ~is_permit)).n_unique()
    is_serial = col("is_held") & (owners.over("caller") > 1)
    is_serial |= col("nested") & among("contract", held) & (owners.over("contract", "caller") > 1)
    signs = [
        (is_split & (in_call | not_busy | is_vanity("caller")), 0.97),
        (listed & (in_call | among("contract", context.listed)), 0.95),
        (in_call & (is_vanity("caller") | is_vanity("receiver")), 0.93),
        (in_call & (leaves_contract.any().over("hash", "owner") | is_sale), 0.9),
        (in_call & not_busy & is_serial, 0.9),
        (direct & not_busy & (own_permit | (col("contract") == PERMIT2) | is_nft), PLAIN_PULL),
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


_destination = (
    pl.when(col("percent").is_not_null())
    .then(pl.format("and gave {}% of them to {}, as in a drainer's split", percent, "receiver"))
    .when(col("receiver") == col("caller"))
    .then(pl.lit("for itself"))
    .otherwise(pl.format("for {}", "receiver"))
)


def _callers(thefts: pl.DataFrame) -> pl.DataFrame:
    verb = pl.when("failed").then(pl.lit("tried to take")).otherwise(pl.lit("took"))
    means = (
        pl.when(is_sale)
        .then(pl.lit(" through marketplace orders at no price,"))
        .when("nested")
        .then(pl.format(" through contract {},", "contract"))
        .otherwise(pl.lit(""))
    )
    permit = pl.format("used other people's signed permits, which let {} spend their tokens", "receiver")
    took = pl.format("{} other people's {}{} {}", verb, goods, means, _destination)
    return steps_against(thefts, "caller", pl.when(is_permit).then(permit).otherwise(took))


def _contracts(thefts: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Anyone can send such call data to any address, so one that has sent transactions is not its instrument."""
    used = thefts.filter("nested", ~col("failed"), ~is_permit, ~among("contract", SHARED_CONTRACTS))
    held = facts["coverage"].filter(among("address", used["contract"]))["address"]
    own = used.remove(among("contract", facts["transactions"].filter(among("from_address", held))["from_address"]))
    shows = pl.format("is the contract through which {} took other people's {}", "caller", goods)
    return steps_against(own.remove(col("contract") == col("caller")), "contract", shows)


def _receivers(thefts: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Anyone can name any receiver of a worthless token, so it must have got real value, or have played a part."""
    got = thefts.filter(~col("failed"), ~is_permit, col("receiver") != col("caller"))
    got = got.remove(col("nested") & (col("receiver") == col("contract")))
    held = facts["coverage"].filter(among("address", got["receiver"]))["address"]
    sent = facts["transactions"].filter(among("from_address", held))
    got = got.join(sent.group_by(receiver="from_address").agg(since=col("block_time").min()), "receiver", "left")
    acted = pl.any_horizontal(dealt("receiver", other, sent) for other in ("token", "caller"))
    arrived = among("hash", facts["token_transfers"]["hash"]) | ~col("nested")
    valuable, unpriced, unheld = col("size") >= SMALL, col("size").is_null(), ~among("receiver", held)
    shared = unheld & (valuable | (unpriced & (col("percent").is_not_null() | is_sale)))
    # A thief's own history names the same receiver again and again, and that account has no earlier life.
    regular = col("is_held") & (col("owner").n_unique().over("caller", "receiver") > 1)
    is_new = (col("block_time").min().over("receiver") - col("since") <= FIRST_DAYS).fill_null(True)
    shows = pl.format("received {}the {} that {} took from other people", portion, goods, "caller")
    accused = got.filter(acted | (valuable & arrived) | shared | (unpriced & regular & is_new))
    return steps_against(accused, "receiver", shows, (col("score") - 0.1).round(2))


DETECTOR = Detector(
    KIND,
    [Sign("approval_theft_seen", "")],
    judge,
    observe=observer(detect, "approval_theft_seen"),
    details=DETAILS,
    needs=NEEDS,
)
