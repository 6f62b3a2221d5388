"""A drainer before its first pull: owners who have nothing in common approve it, and none goes on to use it.

A router's users trade within minutes, and an exchange pays the gas of the deposit addresses that approve it.
"""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl
from polars import col

from phish_assets.chain.tokens import SUBSTANTIAL_USD
from phish_assets.detectors.approval_theft.pulls import BUSY_NONCE
from phish_assets.detectors.approval_theft.sweeps import (
    GAS_MONEY_USD,
    LEAST_DEPOSITS,
    LOOKBACK,
    SWEEPER_SHARE,
    is_gas_money,
)
from phish_assets.detectors.approval_theft.thefts import MANY_OWNERS, NEW_NONCE
from phish_assets.detectors.detector import Unit, Window
from phish_assets.detectors.expressions import first_of, with_nearest
from phish_assets.frames import among

SPAN = timedelta(hours=6)  # within which the approvals must come
USED_WITHIN = timedelta(minutes=5)
NEW_FOR = timedelta(days=7)  # from the first approval that a spender is seen to get
USERS_SHARE = 0.25  # of its approvers; fewer may be victims who went about their day, or the drainer's own keys
_LAST_APPROVALS = 20  # that are weighed, so that a popular router costs no more than its approvals

_time = col("block_time")
_may_count = col("usd").fill_null(SUBSTANTIAL_USD) >= SUBSTANTIAL_USD  # a major token, or a whole collection


def observe_unused(window: Window) -> Iterator[pl.DataFrame]:
    """Yield each approval with which many unused ones stand, and the later uses of such spenders.

    The former has the `count` of those owners who have a past, which a framer cannot make with a few new keys.
    """
    within = _time.is_between(window.first - SPAN - LOOKBACK, window.last)
    calls, moves = window.calls.filter(within), window.moves.filter(within, ~col("asked_only"))
    marked = window.earlier.filter(_time >= window.first - SPAN, sign="many_unused").select("address", "block_time")
    approvals = calls.drop_nulls("spender").filter(_time >= window.first - SPAN)
    kept = ("hash", "block_number", "block_time", "nonce", "asset", "usd")
    given = approvals.select(*kept, owner="from_address", address="spender").unique().collect()
    is_active = (col("owner").filter(_may_count).n_unique() >= MANY_OWNERS) & (_time.max() >= window.first)
    given = given.filter(is_active.over("address") | among("address", marked["address"]))
    if given.is_empty():
        return
    given = _with_uses(given.sort("block_time", "block_number", "hash", "asset", "usd"), calls, moves)
    if (crowded := _crowded(given, calls, moves)).height:
        crowded = crowded.filter(_time >= window.first)
        yield crowded.select("hash", "block_time", "address", "count", sign=pl.lit("many_unused"))
        marked = pl.concat([marked, crowded.select(marked.columns)])
    uses = given.filter(col("used_at") >= window.first)
    uses = uses.select("address", hash="used_in", block_time="used_at", counterparty="owner")
    uses = with_nearest(uses, marked.with_columns(marked_at="block_time"), "address", within=SPAN)
    yield uses.drop_nulls("marked_at").with_columns(sign=pl.lit("approval_used"))


def _with_uses(given: pl.DataFrame, calls: pl.LazyFrame, moves: pl.LazyFrame) -> pl.DataFrame:
    """Add when each owner first called its spender, traded, or was swept by an account as busy as an exchange.

    Any call right after the approval counts, since many routers have a contract of their own that is approved.
    """
    by_owner, place = among("from_address", given["owner"].unique()), {"used_at": _time, "used_in": col("hash")}
    called = calls.filter(by_owner, col("asset").is_null())
    own = called.select("block_time", owner="from_address", address="to_address", **place).collect()
    tokens = moves.filter(by_owner, col("asset").is_not_null(), col("amount") != "0")
    left = tokens.select("block_time", "asset", "traded", "signed", owner="from_address", **place).collect()
    pulled = left.remove("signed")["used_in"]
    swept = calls.filter(col("nonce") >= BUSY_NONCE, among("hash", pulled)).select("hash").collect()["hash"]
    left = left.filter(col("traded") | among("used_in", swept))
    given = given.with_row_index()
    firsts = (
        with_nearest(given, uses.select(*by, *place, "block_time").sort("used_in"), *by, within=span, forward=True)
        for uses, by, span in (
            (own, ["owner"], USED_WITHIN),
            (own, ["owner", "address"], SPAN),
            (left, ["owner", "asset"], SPAN),
        )
    )
    return pl.concat(firsts).sort("index", *place, nulls_last=True).filter(col("index").is_first_distinct())


def _crowded(given: pl.DataFrame, calls: pl.LazyFrame, moves: pl.LazyFrame) -> pl.DataFrame:
    """Return the approvals at whose time enough independent owners had put something at risk, and few had used it."""
    waiting = _may_count & (col("used_at") > _time).fill_null(True)
    given = given.filter(col("owner").filter(waiting).n_unique().over("address") >= MANY_OWNERS)
    if given.is_empty():
        return given
    given = _with_funders(_with_spenders_past(given, calls, moves), moves)
    # Keys that one account funded are one owner, and so are new keys that approve in one block.
    batch = pl.when(nonce=0).then(col("block_number").cast(pl.String))
    in_bulk = batch.is_not_null() & (col("owner").n_unique().over("address", batch) >= LEAST_DEPOSITS)
    given = given.with_columns(deposit=col("deposit") | in_bulk)
    given = given.with_columns(holder=pl.coalesce("funder", batch, "owner").hash(), owner=col("owner").hash())
    given = given.with_columns(place=pl.int_range(pl.len()).over("address"))
    weighed = given.filter(
        col("spender_nonce").fill_null(0) < NEW_NONCE, col("is_popular").is_null(), _may_count
    ).select(
        "address",
        "is_contract",
        "is_wallet",
        last="hash",
        now="block_time",
        place=pl.int_ranges(col("place") - _LAST_APPROVALS + 1, col("place") + 1),
    )
    earlier = given.select("address", "place", "block_time", "owner", "holder", "usd", "nonce", "used_at", "deposit")
    pairs = weighed.explode("place").join(earlier, on=["address", "place"]).filter(_time > col("now") - SPAN)
    is_user = (col("used_at") <= col("now")).fill_null(False) | col("deposit")
    # A marketplace's sellers approve their NFTs and then only sign, and a contract's users need time to call it.
    at_risk = _may_count & (col("usd").is_not_null() | col("is_wallet") & ~col("is_contract"))
    is_due = ~col("is_contract") | (_time <= col("now") - USED_WITHIN)
    is_waiting = at_risk & is_due & ~is_user
    counts = pairs.group_by("address", hash="last", block_time="now").agg(
        waiting=col("holder").filter(is_waiting).n_unique(),
        count=col("holder").filter(is_waiting, col("nonce") >= NEW_NONCE).n_unique(),
        owners=col("owner").n_unique(),
        exposed=col("owner").filter(at_risk).n_unique(),
        users=col("owner").filter(is_user).n_unique(),
    )
    return counts.filter(
        col("waiting") >= MANY_OWNERS,
        col("exposed") >= SWEEPER_SHARE * col("owners"),
        col("users") < USERS_SHARE * col("owners"),
    )


def _with_spenders_past(given: pl.DataFrame, calls: pl.LazyFrame, moves: pl.LazyFrame) -> pl.DataFrame:
    """Add the `spender_nonce`, and whether it `is_contract`, `is_popular` or `is_wallet`, as the hours before show."""
    spenders = given["address"].unique()
    sent = calls.filter(among("from_address", spenders))
    called = calls.filter(among("to_address", spenders))
    last_callers = pl.concat_list(col("from_address").shift(back).over("to_address") for back in range(MANY_OWNERS))
    in_an_hour = _time - _time.shift(MANY_OWNERS - 1).over("to_address") <= LOOKBACK
    popular = called.unique(["hash", "block_time"]).sort("block_time", "from_address")
    popular = popular.filter(in_an_hour, last_callers.list.n_unique() == MANY_OWNERS)
    fuelled = moves.filter(among("to_address", spenders), is_gas_money, ~col("traded"))
    for events in pl.collect_all(
        [
            sent.select("block_time", address="from_address", spender_nonce="nonce"),
            called.select("block_time", address="to_address", is_contract=True),
            popular.select("block_time", address="to_address", is_popular=True),
            fuelled.select("block_time", address="to_address", is_wallet=True),
        ]
    ):
        given = with_nearest(given, events.sort(pl.all()), "address", within=SPAN)
    has_sent = col("spender_nonce").is_not_null()
    return given.with_columns(
        is_contract=col("is_contract").is_not_null() & ~has_sent, is_wallet=col("is_wallet").is_not_null() | has_sent
    )


def _with_funders(given: pl.DataFrame, moves: pl.LazyFrame) -> pl.DataFrame:
    """Add each owner's `funder` of gas money, and whether it is a `deposit` address, which its spender paid."""
    coin = moves.filter(col("asset").is_null(), col("usd") >= GAS_MONEY_USD[0], among("to_address", given["owner"]))
    paid = coin.select("block_time", owner="to_address", funder="from_address", is_gas=is_gas_money).collect()
    by_spender = paid.select("block_time", "owner", address="funder", deposit=True)
    given = with_nearest(given, paid.filter("is_gas").drop("is_gas").sort("funder"), "owner", within=LOOKBACK)
    given = with_nearest(given, by_spender, "owner", "address", within=LOOKBACK)
    return given.with_columns(col("deposit").fill_null(False))


def observe_long_histories(unit: Unit) -> Iterator[pl.DataFrame]:
    """Yield the held accounts that are not new, from the transaction that made them so."""
    sent = unit.facts["transactions"].filter(among("from_address", unit.accounts))
    lives = sent.group_by(address="from_address").agg(_time.bottom_k(NEW_NONCE).max(), count=pl.len())
    yield lives.filter(col("count") >= NEW_NONCE).select(
        "address", "block_time", sign=pl.lit("long_history"), account="address"
    )


def judged_approvals(evidence: pl.DataFrame, trusted: pl.Series) -> pl.DataFrame:
    """Return the approvals to each spender that many approved and few used, unless it has a past."""
    marked = evidence.filter(sign="many_unused").remove(among("address", trusted))
    since = marked.group_by("address").agg(since=_time.min() - SPAN, until=_time.max(), seasoned=col("count").max())
    rows, sign = evidence.join(since, on="address"), col("sign")
    is_approval = sign == "approval_given"
    has_past = (
        (is_approval & (_time < col("since") - NEW_FOR))
        | ((sign == "long_history") & (_time < col("until")))
        | ((sign == "routine_pull") & (col("role") != "receiver"))
    )
    owner, is_use = col("counterparty"), sign.is_in(["approval_used", "fair_return"])
    owners = owner.filter(is_approval & _time.is_between("since", "until")).n_unique()
    is_honest = has_past.any() | (owner.filter(is_use).n_unique() >= USERS_SHARE * owners)
    unused = rows.filter(
        is_approval, _time >= col("since"), ~is_honest.over("address"), ~is_use.any().over("address", owner)
    )
    strength = first_of(unused_approvals=col("seasoned") >= MANY_OWNERS, otherwise="unused_by_new_keys")
    return unused.with_columns(sign=strength, role=pl.lit("spender"), victim=owner, counterparty="address")
