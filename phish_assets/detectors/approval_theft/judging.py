"""Whom each theft accuses, and in which role."""

import polars as pl
from polars import col

from phish_assets.chain.effects import UNKNOWN_TOKEN
from phish_assets.chain.facts import conform
from phish_assets.chain.known_contracts import SHARED_CONTRACTS
from phish_assets.chain.tokens import DUST_USD
from phish_assets.detectors.approval_theft.handovers import judged_handovers
from phish_assets.detectors.approval_theft.pulls import PULL_SIGNS, is_permit
from phish_assets.detectors.approval_theft.reputation import reputations
from phish_assets.detectors.approval_theft.sentences import of_approval, of_handover, of_outflow, of_pull, of_sale
from phish_assets.detectors.approval_theft.signs import SCORES, for_each_role
from phish_assets.detectors.approval_theft.thefts import MANY_APPROVING, thefts
from phish_assets.detectors.approval_theft.unused import judged_approvals
from phish_assets.detectors.expressions import first_of, is_vanity
from phish_assets.detectors.finding import STEPS
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among

RECEIVER_DISCOUNT = 0.1

_BACKGROUND = ["approval_given", "fair_return", "gas_top_up", "own_history", "long_history"]  # of most histories
_way = col("way")


def judge(evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    """Return the steps of thieves, and the outflows that stay unexplained."""
    if not evidence.select(~among("sign", _BACKGROUND)).to_series().any():
        return STEPS.to_frame()
    held = evidence.filter(sign="own_history")
    # A held account is being assessed, and its own label must not answer for it.
    listed = standings.listed.filter(~standings.listed.is_in(held["address"].implode()))
    takers = evidence.filter(among("sign", [*PULL_SIGNS, "outflow", "batch_given", "many_unused"]))
    takers = takers.select("address", "contract")
    known = reputations(evidence.filter(among("address", pl.concat(takers.get_columns()).unique())))
    trusted = pl.concat([known.filter("established")["address"], standings.services])
    pulled = _pull_steps(thefts(evidence, known, held["address"], listed, standings.services), held, trusted)
    suspects = pl.concat([listed, pulled.remove(sign="named_receiver")["address"]])
    reputable = standings.rows.filter(col("name").is_not_null() | (col("known_label") == "normal"))["address"]
    steps = [
        pulled,
        judged_approvals(evidence, pl.concat([trusted, reputable])).with_columns(shows=of_approval),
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


def _pull_steps(stolen: pl.DataFrame, held: pl.DataFrame, trusted: pl.Series) -> pl.DataFrame:
    """Return a step against each theft's caller, and against its contract and receivers unless they may be framed."""
    took = col("happened").ne_missing(False) & ~is_permit
    stolen = stolen.with_columns(
        amount=pl.when(took).then("amount"), score=col("sign").replace_strict(SCORES, return_dtype=pl.Float64)
    )
    # Anyone can send such call data to any address, so one that has sent transactions is not its instrument.
    own_contract = ~among("contract", SHARED_CONTRACTS) & ~among("contract", held.filter(col("count") > 0)["address"])
    contracts = stolen.filter(
        took, "nested", own_contract, ~among("contract", trusted), _way != "order", col("contract") != col("caller")
    )

    receiver = col("counterparty")
    got = stolen.filter(took, receiver != col("caller"), ~col("nested") | (receiver != col("contract")))
    is_held, valuable, unpriced = among(receiver, held["address"]), col("usd") >= DUST_USD, col("usd").is_null()
    took_part = among(pl.concat_str(receiver, "hash"), held.select(pl.concat_str("address", "hash")).to_series())
    # Anyone can name any receiver of a worthless token, or in a call that may have done nothing.
    arrived = valuable & (col("happened") | ~col("nested") | ~is_held)
    from_real_owner = col("approved_at").is_not_null() & (col("percent").is_not_null() | (col("sign") == "many_owners"))
    shared = unpriced & ~is_held & from_real_owner
    # A call that no log confirms, or a token of one's own, costs only gas. So alone they raise no alert.
    owners = col("victim").filter(col("approved_at").is_not_null(), ~col("topped_up")).n_unique().over(receiver)
    is_shown = took_part | (valuable & (col("happened") | ~col("nested")))
    is_sure = (is_shown | col("by_known_drainer") | (owners >= MANY_APPROVING)).fill_null(False)
    receivers = got.filter(took_part | arrived | shared).with_columns(is_sure=is_sure)
    receivers = receivers.filter(col("is_sure") | ~among(receiver, trusted)).with_columns(
        sign=pl.when("is_sure").then("sign").otherwise(pl.lit("named_receiver")),
        score=pl.when("is_sure").then((col("score") - RECEIVER_DISCOUNT).round(2)),
    )
    roles = [
        for_each_role(stolen, caller="caller"),
        for_each_role(contracts, contract="contract"),
        for_each_role(receivers, receiver="counterparty"),
    ]
    return pl.concat(roles, how="diagonal").with_columns(shows=of_pull)


def _outflow_steps(outflows: pl.DataFrame, suspects: pl.Series, trusted: pl.Series) -> pl.DataFrame:
    """Return a step against the receiver of each outflow, and against the spender if it is accused."""
    is_trusted, takers = among("contract", trusted), ("counterparty", "contract")
    sign = first_of(
        drainer_split=(_way == "split") & ~is_trusted,
        taken_by_suspect=pl.any_horizontal(among(taker, suspects) | is_vanity(taker) for taker in takers),
        drained_after_approval=_way.is_in(["approval", "unnamed_approval"]) & ~is_trusted,
        drained_after_takeover=(_way == "takeover") & ~is_trusted,
        drained_by_signature=_way.is_in(["permit", "order"]) & ~among("counterparty", trusted),
        drained_or_sold=(_way == "permit_or_sale") & ~among("counterparty", trusted),
        otherwise="unexplained",
    )
    judged = outflows.with_columns(sign=sign)
    # The last approval may have nothing to do with a taker who is known from elsewhere.
    used = _way.is_in(["split", "approval", "takeover"]) | among("contract", suspects)
    spenders = judged.filter(col("sign") != "unexplained", used, ~is_trusted, col("contract") != col("counterparty"))
    roles = [for_each_role(judged, receiver="counterparty"), for_each_role(spenders, spender="contract")]
    return pl.concat(roles).with_columns(shows=of_outflow)
