"""What left an account without its consent, as far as its own history shows. That holds the approval, but not the
thief's call, so an outflow is often all that can be told."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl
from polars import col

from phish_assets.chain.effects import BY_OWNER, quantity
from phish_assets.chain.facts import conform
from phish_assets.chain.grants import GRANTS, grants
from phish_assets.chain.known_contracts import OPEN_TO_ALL, ORDER_BOOKS, SHARED_CONTRACTS
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import DUST_USD, FAIR_SHARE, wrapped_coin
from phish_assets.detectors.approval_theft.handovers import TAKEN_WITHIN
from phish_assets.detectors.approval_theft.sweeps import GAS_MONEY_USD
from phish_assets.detectors.approval_theft.takings import is_shared_out, is_split, takes_something, takings
from phish_assets.detectors.detector import Unit
from phish_assets.detectors.expressions import first_of, with_nearest
from phish_assets.frames import among

AT_ONCE = timedelta(hours=1)
AT_ONCE_UNNAMED = timedelta(minutes=10)  # an export without call data does not say who was approved
MOST_RECEIVERS = 2  # of a slow drain; an order on an exchange is filled by many takers
MOST_DRAINS = 3  # of an account that never acts; a contract's assets always leave in other people's transactions
_APPROVING_METHODS = r"(?i)^(set ?approval ?for ?all|approve|increase ?(allowance|approval))\b"
_HOLDING = ["victim", "asset"]
_waited = col("block_time") - col("granted")


def observe_outflows(unit: Unit) -> Iterator[pl.DataFrame]:
    """Yield each unpaid outflow from a held account, with the `way` in which its history points to a theft, if any,
    and the export whose lack leaves a `doubt`."""
    facts, effects = unit.facts, unit.effects
    moves = effects.filter(~among("consent", BY_OWNER), "happened", col("credible").ne_missing(False))
    moves = moves.filter(takes_something, among("from_address", facts["coverage"]["address"]))
    moves = moves.remove(
        among("to_address", SHARED_CONTRACTS) | (col("usd").sum().over("hash").is_between(0, DUST_USD, "none"))
    )
    if (moves := _where_covered(moves, facts)).is_empty():
        return
    owners = moves["from_address"].unique()
    effects = effects.filter(among("from_address", owners) | among("to_address", owners))
    own, given = _own_calls(facts, owners), _grants(facts, owners)
    given = given.join(own, on=["hash", "victim"], how="semi")
    handled = _handled(own, given, effects)
    found = takings(moves, effects).remove(col("repaid") | (col("usd") < DUST_USD)).with_row_index()
    # A forged event is no loss: the token must be a major one, or one that its owner has dealt with.
    found = found.filter(col("usd").is_not_null() | _is_pair("victim", "asset", handled))
    found = found.with_columns(wanted=_is_pair("victim", "gift", handled))
    if found.is_empty():
        return
    found = _with_spenders(found, given, effects, facts).join(_emptied(effects), on=["hash", *_HOLDING], how="left")
    found = _with_unseen_income(_without_deposit_sweeps(found, own, given, effects), effects, facts)
    may_be_bid = col("by_market") & (col("asset") == (wrapped_coin(unit.chain) or ""))
    yield _as_evidence(_with_past(found, own, effects, facts).with_columns(may_be_bid=may_be_bid))


def _is_pair(first: str, second: str, pairs: pl.DataFrame) -> pl.Expr:
    """Return whether two columns hold one of these pairs of addresses."""
    return among(pl.concat_str(first, second), pairs.select(pl.concat_str(pl.all())).to_series())


def _where_covered(moves: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Keep the moves of a time for which their owner's transactions may be held, and say if they lie `beyond` it."""
    spans = facts["coverage"].group_by(from_address="address").agg(col("since").min(), col("until", "complete").max())
    unhashed = facts["transactions"].filter(col("hash").is_null())["from_address"]  # these match no transfer
    spanned = moves.remove(among("from_address", unhashed)).join(spans, on="from_address")
    within = col("block_time").is_between(pl.coalesce("since", "block_time"), "until").fill_null(False)
    return spanned.filter(col("complete") | within).with_columns(beyond=col("until").is_not_null() & ~within)


def _own_calls(facts: Facts, owners: pl.Series) -> pl.DataFrame:
    """Return the `hash` and `target` of each transaction that a `victim` sent, or ran as a smart account."""
    sent = facts["transactions"].filter(among("from_address", owners), col("failed").ne_missing(True))
    ran = facts["call_actions"].filter(among("owner", owners), col("failed").ne_missing(True), "nested")
    ran = ran.filter((col("owner") == col("contract")) | (col("action") == "execute"))
    events = facts["approvals"].filter(among("owner", owners), kind="execution")
    inside = facts["internal_transfers"].filter(among("from_address", owners))
    parts = [
        sent.select("hash", "block_time", victim="from_address", target="to_address"),
        *(rows.select("hash", "block_time", victim="owner", target="token") for rows in (ran, events)),
        inside.select("hash", "block_time", victim="from_address", target="to_address"),
    ]
    return pl.concat(parts)


def _grants(facts: Facts, owners: pl.Series) -> pl.DataFrame:
    """Return the owners' grants. Where an export only names the method, the `spender` is null."""
    named = facts["calls"].filter(among("from_address", owners), col("failed").ne_missing(True), input_bytes=0)
    named = named.filter(
        col("method").str.contains(_APPROVING_METHODS) | among("selector", ["0xa22cb465", "0x095ea7b3"])
    )
    unnamed = named.select("hash", "block_time", owner="from_address", token="to_address", amount=pl.lit("1"))
    given = grants(facts).filter(among("owner", owners))
    both = pl.concat([given, conform(unnamed.join(given, on="hash", how="anti"), GRANTS)])
    return both.rename({"owner": "victim", "token": "asset"}).sort("block_time", maintain_order=True)


def _handled(own: pl.DataFrame, given: pl.DataFrame, effects: pl.DataFrame) -> pl.DataFrame:
    """Return each account with the tokens that it has called, approved, or moved in a transaction of its own."""
    sides = (effects.select("hash", "asset", victim=side) for side in ("from_address", "to_address"))
    moved = (side.join(own, on=["hash", "victim"], how="semi").select(_HOLDING) for side in sides)
    return pl.concat([own.select("victim", asset="target"), given.select(_HOLDING), *moved]).unique()


def _with_spenders(found: pl.DataFrame, given: pl.DataFrame, effects: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Add the last `spender` that the owner approved and never used itself, when it was `granted`, and which other
    approvals stood: `by_permit2` and `by_market`."""
    revoked = pl.when(col("amount") == "0").then("block_time").backward_fill().over(*_HOLDING, "spender", "kind")
    standing = given.with_columns(revoked=revoked).filter(col("amount") != "0")
    # Users trade through the protocols that they approve. A message or a dust payment is no such use.
    used = effects.filter(col("from_address") == col("sender"), col("asset").is_not_null(), quantity() > 0)
    # Nor is an event of a token that was never approved, which a drainer's contract can emit when it is called.
    used = used.filter(col("usd").is_not_null() | _is_pair("sender", "asset", given.select(_HOLDING)))
    is_shared = among("spender", SHARED_CONTRACTS)
    classes = {
        "spender": ~is_shared & ~_is_pair("victim", "spender", used.select("sender", "contract").unique()),
        "by_permit2": among("spender", OPEN_TO_ALL),
        "by_market": among("spender", ORDER_BOOKS),
    }
    for name, chosen in classes.items():
        last = standing.filter(chosen).select(*_HOLDING, "revoked", "block_time", at="block_time", by="spender")
        found = with_nearest(found, last, *_HOLDING)
        stands = col("at").is_not_null() & (col("revoked") >= col("block_time")).fill_null(True)
        stood = {"spender": pl.when(stands).then("by"), "granted": pl.when(stands).then("at")}
        found = found.with_columns(**(stood if name == "spender" else {name: stands})).drop("revoked", "at", "by")
    paid_inside = facts["fact_coverage"].filter("complete", kind="internal_transfers")["address"]
    return found.with_columns(payouts_held=among("victim", paid_inside))


def _emptied(effects: pl.DataFrame) -> pl.DataFrame:
    """Return whether each transaction `emptied` an account's holding of a token, as far as transfers show it."""
    moves = effects.filter("happened", col("asset").is_not_null()).with_columns(change=quantity())
    sides = moves.with_columns(victim="to_address"), moves.with_columns(-col("change"), victim="from_address")
    changes = pl.concat(sides).group_by(*_HOLDING, "hash").agg(col("block_time").min(), col("change").sum())
    left = col("change").cum_sum().over(_HOLDING, order_by=["block_time", -col("change"), "hash"])
    return changes.select(*_HOLDING, "hash", emptied=left <= -0.01 * col("change"))


def _with_unseen_income(found: pl.DataFrame, effects: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Add whether the owner `was_paid` unseen: it went on to spend coin that nothing in its whole history brought."""
    coin = effects.filter("happened", col("asset").is_null())
    sides = coin.with_columns(-col("usd"), victim="to_address"), coin.with_columns(victim="from_address")
    whole = facts["coverage"].filter("complete")["address"]
    spent = pl.concat(sides).filter(among("victim", whole)).group_by("victim", "block_time").agg(col("usd").sum())
    lacking = col("usd").cum_sum().cum_max().clip(lower_bound=0).over("victim")
    spent = spent.sort("block_time").select("victim", "block_time", lacking=lacking)
    found = with_nearest(found, spent, "victim")
    in_the_end = spent.group_by("victim").agg(lacked=col("lacking").max())
    price = (FAIR_SHARE * col("usd").sum().over("hash", "victim")).clip(lower_bound=GAS_MONEY_USD[1])
    was_paid = ~col("payouts_held") & (col("lacked") - col("lacking").fill_null(0) >= price)
    return found.join(in_the_end, on="victim", how="left").with_columns(was_paid=was_paid.fill_null(False))


def _without_deposit_sweeps(
    found: pl.DataFrame, own: pl.DataFrame, given: pl.DataFrame, effects: pl.DataFrame
) -> pl.DataFrame:
    """Drop what a taker swept from an address that it gave most of its gas, and which has only ever approved."""
    paid = effects.filter(col("asset").is_null(), col("usd") >= GAS_MONEY_USD[0], "happened")
    paid = paid.group_by(victim="to_address", funder="from_address").agg(
        col("usd").sum(), paid_at=col("block_time").min()
    )
    paid = paid.filter(2 * col("usd") >= col("usd").sum().over("victim")).drop("usd")
    takers = pl.concat(found.with_columns(funder=taker) for taker in ("counterparty", "spender", "sender"))
    funded = takers.join(paid, on=["victim", "funder"]).filter(col("paid_at") <= pl.coalesce("granted", "block_time"))
    other_deeds = own.join(given, on="hash", how="anti")
    other_deeds = other_deeds.remove(_is_pair("victim", "target", funded.select("victim", "funder")))
    return found.remove(~is_split & among("index", funded["index"]) & ~among("victim", other_deeds["victim"]))


def _with_past(found: pl.DataFrame, own: pl.DataFrame, effects: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Add whether the receiver is a `payee` of the owner's own earlier payments, whether the owner ever `acts`, and
    the `controller` that its wallet had just been handed to."""
    paid = effects.filter(
        among("consent", BY_OWNER), "happened", "credible", col("usd").fill_null(DUST_USD) >= DUST_USD
    )
    payees = paid.group_by(victim="from_address", counterparty="to_address").agg(first_paid=col("block_time").min())
    asked = facts["call_actions"].filter(
        col("token") == col("owner"), col("failed").ne_missing(True), action="takeover"
    )
    handed = asked.select("block_time", victim="owner", controller="receiver").sort("controller")
    found = with_nearest(found, handed, "victim", within=TAKEN_WITHIN)
    return found.join(payees, on=["victim", "counterparty"], how="left").with_columns(
        payee=(col("first_paid") < col("block_time")).fill_null(False), acts=among("victim", own["victim"])
    )


def _may_be_proceeds() -> pl.Expr:
    """Return whether the token of unknown worth that came back may be a trade's proceeds, and is no thief's decoy."""
    # A swap of a whole holding does not yield a round amount, and a drainer's split leaves nothing behind.
    looks_staged = pl.sum_horizontal("emptied", "gift_is_round", is_split) >= 2
    by_taker = (col("giver") == col("counterparty")) | (col("giver") == col("spender"))
    # A limit order's taker does pay a round amount. One that was approved only now is no market, unless it is a vault
    # with shares of its own.
    grabs = col("spender").eq_missing(col("counterparty")) & (_waited <= AT_ONCE) & (col("gift") != col("spender"))
    is_decoy = looks_staged & (is_split | grabs | ~by_taker.any().over("hash", "victim"))
    return col("gift").is_not_null() & ~is_decoy.fill_null(False)


def _way() -> pl.Expr:
    """Return the way in which its owner's history points to a theft of each outflow, or null."""
    approval, taker = [*_HOLDING, "granted"], ["victim", pl.coalesce("spender", "asset")]
    in_one_go = (col("block_time").max() - col("block_time").min() <= AT_ONCE_UNNAMED) & col("gift").is_null().all()
    few = ((col("counterparty").n_unique() <= MOST_RECEIVERS) | in_one_go).over(taker)
    bare = col("gift").is_null() & ~col("underpaid") & ~col("with_fee")
    # An NFT's sale is paid by an internal transfer, and Wyvern gave every seller an operator of their own.
    wholly = col("emptied") & (~col("nft") | col("payouts_held"))
    by_stranger = few & ~pl.any_horizontal("wanted", "traded", "underpaid", "with_gas_fee")
    is_approved = col("granted").is_not_null() | col("by_permit2")
    may_be_drained = col("spender").is_not_null() | (~col("may_be_bid") & (is_approved | col("usd").is_not_null()))
    # Payouts are made in halves too, or less a commission.
    as_drainers_do = (is_split & (is_approved | col("percent").ne_missing(50))) | (is_shared_out & is_approved & wholly)
    # A marketplace's buyer rarely takes several NFTs within minutes of their listing.
    cleared_out = col("emptied").any().over(approval) | (
        col("nft") & (col("payouts_held") | (pl.len().over(*approval, "counterparty") > 1))
    )
    by_permit = col("by_permit2") & col("emptied") & bare & ~col("by_market")
    return first_of(
        payee=col("payee").any().over("victim", "counterparty"),
        split=as_drainers_do & may_be_drained & ~col("traded"),
        takeover=col("controller").is_not_null() & col("emptied") & bare,
        approval=by_stranger & col("spender").is_not_null() & ((_waited <= AT_ONCE) | wholly),
        unnamed_approval=by_stranger & (_waited <= AT_ONCE_UNNAMED) & cleared_out,
        permit=by_permit & col("payouts_held"),
        permit_or_sale=by_permit & ~col("was_paid"),  # only an internal transaction would show a price in the coin
        order=col("by_market") & col("nft") & col("payouts_held") & bare,
    )


def _as_evidence(found: pl.DataFrame) -> pl.DataFrame:
    drains = col("hash").n_unique().over("victim")
    found = found.filter(col("acts") | (col("emptied") & (drains <= MOST_DRAINS)))
    found = found.remove(col("wanted") & col("spender").is_null())
    # Whoever renews an approval after each pull is a customer.
    found = found.remove(
        col("spender").is_not_null() & (col("granted").n_unique().over(*_HOLDING, "spender") > MOST_DRAINS)
    )
    doubt = first_of(
        returned=col("gift").is_not_null() | col("underpaid"),
        nft_transfers=col("may_be_bid"),
        transactions=col("beyond") & col("granted").is_null() & ~col("by_market"),
        internal_transfers=~col("payouts_held"),
    )
    told = found.with_columns(traded=_may_be_proceeds()).with_columns(way=_way(), doubt=doubt)
    # Through a marketplace or an exchange, whatever came back was the price.
    told = told.remove(
        col("way").is_null() & col("by_market") & (col("gift").is_not_null() | (col("underpaid") & ~col("nft")))
    )
    return told.with_columns(
        sign=pl.lit("outflow"),
        address="counterparty",
        account="victim",
        contract=pl.when(way="takeover").then("controller").otherwise("spender"),
    )
