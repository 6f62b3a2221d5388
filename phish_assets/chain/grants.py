"""Who allowed whom to move their assets, and which of those approvals still stand."""

from collections.abc import Sequence

import polars as pl
from polars import col

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.facts import TIME, ZERO_ADDRESS, conform
from phish_assets.chain.logs import permit2_expiry
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import PERMIT2, major_tokens
from phish_assets.frames import among

GRANTS = pl.Schema(
    {
        "owner": pl.String(),
        "token": pl.String(),
        "spender": pl.String(),
        "kind": pl.String(),  # approve, approve_all or permit2
        "amount": pl.String(),  # the allowance after it, in base units; 0 revokes
        "token_id": pl.String(),
        "expires": TIME,
        "hash": pl.String(),
        "block_time": TIME,
    }
)
_KINDS = ["approve", "approve_all", "permit2"]
_STEPS = {"increase": 1, "decrease": -1}
_ALLOWANCE = ["owner", "token", "kind", "spender"]


def grants(facts: Facts) -> pl.DataFrame:
    """Return every approval and revocation that logs or call data show, oldest first.

    Where only call data shows an increase or a decrease, it is counted from the allowance that these facts give.
    """
    return conform(_grants(facts), GRANTS)


def _grants(facts: Facts) -> pl.DataFrame:
    logged = facts["approvals"].lazy().filter(col("kind").is_in(_KINDS)).with_columns(place="log_index")
    action, actions = col("action"), facts["call_actions"].lazy()
    expiries = actions.filter(action="expiry").select(
        "hash", col("position") - 1, expires=permit2_expiry(col("amount").cast(pl.Int64, strict=False))
    )
    asked = (
        actions.filter(action.is_in(["approve", "approve_all", "permit", *_STEPS]), col("failed").ne_missing(True))
        .join(logged, on=["hash", "token", "owner"], how="anti")
        .join(expiries, on=["hash", "position"], how="left")
        .join(facts["calls"].lazy().select("hash", "nonce"), on="hash", how="left")
        .with_columns(
            spender="receiver",
            kind=pl.when(col("expires").is_not_null() | (col("contract") == PERMIT2))
            .then(pl.lit("permit2"))
            .when(action == "approve_all")
            .then(action)
            .otherwise(pl.lit("approve")),
            step=action.replace_strict(_STEPS, default=None, return_dtype=pl.Int8),
            place=col("nonce").fill_null(0) * 2**16 + col("position"),
        )
    )
    both = pl.concat([logged, asked], how="diagonal_relaxed").drop_nulls(["owner", "token"])
    given = both.sort("block_time", "block_number", "place").select(*GRANTS, "step").collect(engine="in-memory")
    return _with_steps_added(given)


def _with_steps_added(given: pl.DataFrame) -> pl.DataFrame:
    if not given["step"].count():
        return given
    stepped = given.with_row_index().filter(among("owner", given.drop_nulls("step")["owner"]))
    allowances: dict[tuple[str, ...], int] = {}
    amounts = []  # in Python, as no column type adds uint256
    for *allowance, amount, step in stepped.select(*_ALLOWANCE, "amount", "step").iter_rows():
        key = tuple(allowance)
        allowances[key] = max(0, allowances.get(key, 0) + step * int(amount)) if step else int(amount)
        amounts.append(str(allowances[key]))
    return given.with_columns(given["amount"].scatter(stepped["index"], amounts))


def open_approvals(facts: Facts, owners: Sequence[str] | None = None, chain: Chain = MAINNET) -> pl.DataFrame:
    """Return the approvals that, as far as the facts show, are not revoked, expired or used up. Newest first.

    Each has the `amount` that is left. What a token merely claims of an owner who never dealt with it is left out,
    since the call that would revoke it is the scam.
    """
    # Spending before an increase or a decrease still counts against the allowance that it changes.
    is_set = col("step").is_null() | (col("amount").shift().over(_ALLOWANCE).fill_null("0") == "0")
    set_at = pl.when("is_set").then("block_time").forward_fill().over(_ALLOWANCE)
    given = _grants(facts).with_columns(is_set=is_set).with_columns(set_at=set_at)
    if owners is not None:
        given = given.filter(among("owner", owners))
    # An NFT has one approved spender at a time, and loses it when it changes hands.
    slot = pl.struct("owner", "token", "kind", pl.coalesce("token_id", "spender"))
    newest = given.filter(slot.is_last_distinct(), col("amount") != "0", col("spender") != ZERO_ADDRESS)
    if newest.is_empty():
        return GRANTS.to_frame()
    times = pl.concat(rows["block_time"] for rows in facts.values() if "block_time" in rows.columns)
    newest = newest.remove(col("expires") < pl.lit(times.max(), TIME))
    return conform(_unspent(_believed(newest, facts, chain).with_row_index(), facts).reverse(), GRANTS)


def _believed(given: pl.DataFrame, facts: Facts, chain: Chain) -> pl.DataFrame:
    """Keep the grants in major tokens, in Permit2's books, and in tokens that their owner has handled itself."""
    calls, actions, transfers = facts["calls"], facts["call_actions"], facts["token_transfers"]
    own = calls.select("hash", owner="from_address")
    runs = facts["approvals"].filter(kind="execution").select("hash", "owner")
    own = pl.concat([own, runs, calls.select("hash", owner="to_address")]).filter(among("owner", given["owner"]))
    handled = pl.concat(
        [
            calls.select(owner="from_address", token="to_address"),
            actions.filter((col("owner") == col("caller")) | (col("action") == "permit")).select("owner", "token"),
            actions.join(own, on=["hash", "owner"], how="semi").select("owner", "token"),
            *(
                transfers.select("hash", "token", owner=side).join(own, on=["hash", "owner"], how="semi").drop("hash")
                for side in ("from_address", "to_address")
            ),
            given.join(own, on=["hash", "owner"], how="semi").select("owner", "token"),
        ],
        how="diagonal",
    )
    known = given.join(handled.unique().with_columns(handled=True), ["owner", "token"], "left", maintain_order="left")
    # Without the owner's own transactions, nothing can tell a forged approval from a real one.
    unknown = ~among("owner", pl.concat([facts["coverage"]["address"], own["owner"]]))
    return known.filter(col("handled") | unknown | (col("kind") == "permit2") | among("token", major_tokens(chain)))


def _unspent(given: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Take from each allowance what its spender has moved since, and drop those of which nothing is left."""
    outflows = (
        facts["token_transfers"]
        .filter(among("from_address", given["owner"]))
        .join(facts["calls"].select("hash", by="from_address", at="to_address"), "hash", "left")
        .rename({"from_address": "owner"})
        .with_row_index("move")
    )
    limited = given.filter(col("kind") != "approve_all")
    # A pull may log what is left of the allowance, and must not count against that again.
    is_later = (col("block_time_moved") >= col("set_at")) & (col("hash_moved") != col("hash"))
    # In call data, the approval of one NFT has its id where an amount would stand.
    single = limited.with_columns(token_id=pl.coalesce("token_id", "amount"))
    gone = single.join(outflows, ["owner", "token", "token_id"], suffix="_moved").filter(is_later)
    # The owner's plain transfer to its spender uses no allowance.
    fungible = outflows.filter(col("token_id").is_null()).remove(by=col("owner"), at=col("token"))
    by_spender = pl.concat(fungible.with_columns(spender=party) for party in ("by", "at", "to_address"))
    spent = limited.join(by_spender.unique(["move", "spender"]), ["owner", "token", "spender"], suffix="_moved")
    spent = spent.filter(is_later).group_by("index").agg(spent=col("amount_moved").cast(pl.Int128, strict=False).sum())
    left = col("amount").cast(pl.Int128, strict=False) - col("spent")
    rest = given.join(gone, "index", "anti").join(spent, "index", "left").sort("index")
    return rest.remove(left <= 0).with_columns(amount=pl.coalesce(left.cast(pl.String), "amount"))
