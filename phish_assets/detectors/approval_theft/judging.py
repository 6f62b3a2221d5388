"""Who the evidence accuses. Exchanges, marketplaces and routers pull too, so a pull alone accuses nobody."""

import polars as pl
from polars import col

from phish_assets.chain.effects import UNKNOWN_TOKEN
from phish_assets.chain.facts import conform
from phish_assets.chain.protocols import SHARED_CONTRACTS
from phish_assets.chain.tokens import DUST_USD, PERMIT2
from phish_assets.detectors.approval_theft.handovers import judged_handovers
from phish_assets.detectors.approval_theft.pulls import PULL_SIGNS, by_vanity, is_busy, is_split
from phish_assets.detectors.approval_theft.reputation import reputations
from phish_assets.detectors.approval_theft.sentences import of_handover, of_outflow, of_pull, of_sale
from phish_assets.detectors.approval_theft.signs import SCORES, first_sign, for_each_role
from phish_assets.detectors.approval_theft.sweeps import SWEEPER_SHARE, with_sweeps
from phish_assets.detectors.finding import STEPS
from phish_assets.detectors.signs import is_vanity
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among

NEW_NONCE = 50
SUBSTANTIAL_USD = 100
# How many owners make a drainer: in a caller's whole history, where blocks show their approvals, and otherwise.
MANY_IN_HISTORY, MANY_APPROVING, MANY_OWNERS = 2, 3, 5
RECEIVER_DISCOUNT = 0.1

_BACKGROUND = ["approval_given", "fair_return", "gas_top_up", "own_history"]  # all that most histories show
_way = col("way")
_is_permit = _way.is_in(["permit", "nested_permit"])


def judge(evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    """Return the steps of thieves, and the outflows that stay unexplained."""
    if not evidence.select(~among("sign", _BACKGROUND)).to_series().any():
        return STEPS.to_frame()
    held = evidence.filter(sign="own_history")
    # A held account is being assessed, and its own label must not answer for it.
    listed = standings.listed.filter(~standings.listed.is_in(held["address"].implode()))
    takers = evidence.filter(among("sign", [*PULL_SIGNS, "outflow", "batch_given"])).select("address", "contract")
    known = reputations(evidence.filter(among("address", pl.concat(takers.get_columns()).unique())))
    trusted = pl.concat([known.filter("established")["address"], standings.services])
    pulled = _pull_steps(_thefts(evidence, held, listed, known, standings.services), held, trusted)
    suspects = pl.concat([listed, pulled["address"]])
    steps = [
        pulled,
        _outflow_steps(evidence.filter(sign="outflow"), suspects, trusted),
        judged_handovers(evidence, suspects, trusted).with_columns(shows=of_handover),
        evidence.filter(sign="unbought_sales").with_columns(shows=of_sale),
    ]
    every = pl.concat(conform(part, STEPS) for part in steps).remove(among("address", standings.services))
    every = every.with_columns(amount=pl.when(col("asset").ne_missing(UNKNOWN_TOKEN)).then("amount"))
    is_open = col("sign") == "unexplained"
    return every.remove(is_open & (~is_open).any().over("hash", "victim")).with_columns(
        col("asset").replace(UNKNOWN_TOKEN, None)
    )


def _thefts(
    evidence: pl.DataFrame, held: pl.DataFrame, listed: pl.Series, known: pl.DataFrame, services: pl.Series
) -> pl.DataFrame:
    """Return the pulls that show a sign of theft, each with that `sign`."""
    pulls = evidence.filter(among("sign", PULL_SIGNS)).drop("address", "role", "sign", "account").unique()
    pulls = pulls.with_columns(nested=~_way.is_in(["direct", "permit"]))
    by_service = among("caller", services) | among("counterparty", services)
    pulls = pulls.remove(by_service | (col("nested") & among("contract", services)))
    pulls = with_sweeps(_with_approvals(pulls, evidence), evidence)
    in_call, approved, caller = _way != "log", col("approved_at").is_not_null(), col("caller")
    is_held = among("caller", held["address"])
    # Any contract can emit any event, and can make whoever is lured into calling it seem the mover.
    pulls = pulls.filter(in_call | col("usd").is_not_null() | (approved & ~is_held))
    pulls = pulls.filter((_way != "wallet") | approved)  # a smart account's batch holds much that never runs
    claimed = (col("counterparty") == caller).any().over("hash")  # from a vault, perhaps less a fee
    pulls = pulls.filter(in_call | approved | ~claimed | by_vanity | among("contract", listed))

    established = known.filter("established")["address"]
    is_trusted = among("caller", established) | (col("nested") & among("contract", established))
    pulls = pulls.with_columns(plain=col("doubt").is_null() & ~col("sweep") & ~is_trusted)
    plain, young, direct = col("plain"), col("plain") & ~is_busy, ~col("nested")
    counted = plain & (_way != "nested_permit") & (in_call | approved)
    owners, unfunded = col("victim").filter(counted).n_unique(), counted & approved & ~col("topped_up")
    in_history = (is_held & (owners.over("caller") >= MANY_IN_HISTORY)) | (
        col("nested") & among("contract", held["address"]) & (owners.over("contract", "caller") >= MANY_IN_HISTORY)
    )
    # A relayer's deposits into a contract look like this, and only logs tell whether their owners were repaid.
    seen_whole = direct | (col("happened") & approved)
    spender = pl.when(direct | among("contract", SHARED_CONTRACTS)).then(caller).otherwise("contract")
    strangers = col("victim").filter(unfunded).n_unique().over(spender)
    in_blocks = seen_whole & ((owners.over(spender) >= MANY_OWNERS) | (strangers >= MANY_APPROVING))
    pays_no_gas = seen_whole & (strangers >= MANY_OWNERS) & (strangers >= SWEEPER_SHARE * owners.over(spender))
    leaves_contract = ((_way == "nested") & (col("counterparty") != col("contract"))).any().over("hash", "victim")
    for_itself = _is_permit & (col("counterparty") == caller)  # a relayer submits permits for others
    named = pl.any_horizontal(among(party, listed) for party in ("caller", "contract", "counterparty"))
    is_new = col("nonce").fill_null(0) < NEW_NONCE
    hidden = (_way == "wallet") | (~in_call & approved & (col("counterparty") != col("contract")))
    sign = first_sign(
        drainer_split=is_split & (in_call | by_vanity | ((approved | ~is_busy) & ~is_trusted)),
        pull_with_listed=named & (in_call | among("contract", listed) | approved),
        vanity_puller=by_vanity & (in_call | approved),
        free_order=(_way == "order") & col("doubt").ne_missing("returned"),
        wrapped_pull=(young | (plain & col("nft"))) & leaves_contract & in_call,
        many_owners=(young & (in_call | approved) & (in_history | in_blocks)) | (counted & pays_no_gas),
        many_approvals=young
        & direct
        & unfunded
        & among("caller", known.filter(col("approvers") >= MANY_OWNERS)["address"]),
        permit_or_nft_pull=young & direct & (for_itself | (col("contract") == PERMIT2) | col("nft")),
        new_puller=young & is_new & (direct | hidden) & (col("usd").fill_null(SUBSTANTIAL_USD) >= SUBSTANTIAL_USD),
    )
    return pulls.with_columns(sign=sign).drop_nulls("sign").remove(among("counterparty", SHARED_CONTRACTS))


def _with_approvals(pulls: pl.DataFrame, evidence: pl.DataFrame) -> pl.DataFrame:
    """Add when the owner had last approved the caller or the contract for that asset, if the evidence shows it."""
    given = evidence.filter(sign="approval_given").select(
        "asset", spender="address", victim="counterparty", at="block_time"
    )
    given = given.filter(among("victim", pulls["victim"])).sort("at")
    pulls = pulls.sort("block_time")
    for party in ("caller", "contract"):
        by_party = given.rename({"spender": party, "at": f"{party}_approved"})
        pulls = pulls.join_asof(
            by_party,
            left_on="block_time",
            right_on=f"{party}_approved",
            by=["victim", "asset", party],
            check_sortedness=False,
        )
    return pulls.with_columns(approved_at=pl.max_horizontal("caller_approved", "contract_approved"))


def _pull_steps(thefts: pl.DataFrame, held: pl.DataFrame, trusted: pl.Series) -> pl.DataFrame:
    """Return a step against each theft's caller, and against its contract and receivers unless they may be framed."""
    took = col("happened").ne_missing(False) & ~_is_permit
    thefts = thefts.with_columns(
        amount=pl.when(took).then("amount"), score=col("sign").replace_strict(SCORES, return_dtype=pl.Float64)
    )
    # Anyone can send such call data to any address, so one that has sent transactions is not its instrument.
    own_contract = ~among("contract", SHARED_CONTRACTS) & ~among("contract", held.filter(col("count") > 0)["address"])
    contracts = thefts.filter(
        took, "nested", own_contract, ~among("contract", trusted), _way != "order", col("contract") != col("caller")
    )

    receiver = col("counterparty")
    got = thefts.filter(took, receiver != col("caller"), ~col("nested") | (receiver != col("contract")))
    is_held, valuable, unpriced = among(receiver, held["address"]), col("usd") >= DUST_USD, col("usd").is_null()
    took_part = among(pl.concat_str(receiver, "hash"), held.select(pl.concat_str("address", "hash")).to_series())
    # Anyone can name any receiver of a worthless token, or in a call that may have done nothing.
    arrived = valuable & (col("happened") | ~col("nested") | ~is_held)
    from_real_owner = col("approved_at").is_not_null() & (col("percent").is_not_null() | (col("sign") == "many_owners"))
    shared = unpriced & ~is_held & from_real_owner
    receivers = got.filter(took_part | arrived | shared).with_columns(score=(col("score") - RECEIVER_DISCOUNT).round(2))
    roles = [
        for_each_role(thefts, caller="caller"),
        for_each_role(contracts, contract="contract"),
        for_each_role(receivers, receiver="counterparty"),
    ]
    return pl.concat(roles).with_columns(shows=of_pull)


def _outflow_steps(outflows: pl.DataFrame, suspects: pl.Series, trusted: pl.Series) -> pl.DataFrame:
    """Return a step against the receiver of each outflow, and against the spender if it is accused."""
    is_trusted, takers = among("contract", trusted), ("counterparty", "contract")
    sign = first_sign(
        drainer_split=(_way == "split") & ~is_trusted,
        taken_by_suspect=pl.any_horizontal(among(taker, suspects) | is_vanity(taker) for taker in takers),
        drained_after_approval=_way.is_in(["approval", "unnamed_approval"]) & ~is_trusted,
        drained_after_takeover=(_way == "takeover") & ~is_trusted,
        drained_by_signature=_way.is_in(["permit", "order"]) & ~among("counterparty", trusted),
    )
    judged = outflows.with_columns(sign=sign.fill_null("unexplained"))
    # The last approval may have nothing to do with a taker who is known from elsewhere.
    used = _way.is_in(["split", "approval", "takeover"]) | among("contract", suspects)
    spenders = judged.filter(col("sign") != "unexplained", used, ~is_trusted, col("contract") != col("counterparty"))
    roles = [for_each_role(judged, receiver="counterparty"), for_each_role(spenders, spender="contract")]
    return pl.concat(roles).with_columns(shows=of_outflow)
