"""What transactions did: each move of the coin, a token or an NFT, and each account's net change.

Logs decide where they exist, and call data stands in where they do not. No list, label or history has a part in it.
"""

from enum import StrEnum

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import TIME, ZERO_ADDRESS, conform
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import coin_as_token, imitated_symbol, major_tokens, usd_value, wrapped_coin
from phish_assets.frames import among

UNKNOWN_TOKEN = "unknown"  # the asset of a nested call whose target the call data does not tell
CODE_RAN = 5_000  # gas: the least that changing one balance costs
_LARGEST_ID = 100_000  # transferFrom takes an id or an amount, and ids are small
_EXACT_DIGITS = 32  # amounts up to this long add up within 128 bits


class Consent(StrEnum):
    """How the owner agreed to a move. It is null if nothing shows how."""

    TRANSACTION = "transaction"  # it sent the transaction
    EXECUTION = "execution"  # its own code ran: it is a smart account or another contract
    SIGNATURE = "signature"  # it signed this very transfer, with its receiver
    ORDER = "order"  # it signed a marketplace order that pays it next to nothing
    APPROVAL = "approval"  # someone used an approval or a permit, which names no receiver


BY_OWNER = [Consent.TRANSACTION.value, Consent.EXECUTION.value, Consent.SIGNATURE.value]

EFFECTS = pl.Schema(
    {
        "hash": pl.String(),
        "block_number": pl.Int64(),
        "block_time": TIME,
        "sender": pl.String(),  # of the transaction; null if the transaction itself is not held
        "contract": pl.String(),  # the transaction's receiver
        "from_address": pl.String(),
        "to_address": pl.String(),
        "asset": pl.String(),  # null for the coin
        "nft": pl.Boolean(),
        "token_id": pl.String(),
        "amount": pl.String(),  # in base units or, with a decimal point, in whole tokens of unknown decimals
        "usd": pl.Float64(),  # very roughly; null unless the asset is the coin or a major token
        "seen_in": pl.String(),  # transaction, internal, log or call
        "nested": pl.Boolean(),  # call data asks for it inside another call; null if call data does not show it
        "happened": pl.Boolean(),  # false if it failed or logs refute it; null if it was only asked for
        # True for the coin, a major token or the owner's own transaction, and false if the token poses as a major one.
        "credible": pl.Boolean(),
        "consent": pl.String(),  # a Consent
        "wrapping": pl.Boolean(),  # one half of a change between the coin and its wrapped token
    }
)

NET_CHANGES = pl.Schema(
    {
        **{name: EFFECTS[name] for name in ("hash", "block_number", "block_time")},
        "account": pl.String(),
        **{name: EFFECTS[name] for name in ("asset", "nft", "token_id")},
        "change": pl.Float64(),  # in base units, or in whole ones if only those are known; negative if it left
        "amount": pl.String(),  # the size of the change, exactly; null if it is in whole tokens or absurdly large
        "usd": pl.Float64(),  # signed, as `change` is
        "credible": pl.Boolean(),
    }
)

_PLACE = ["hash", "block_number", "block_time"]
_PARTIES = ["from_address", "to_address"]
_CHANGES_HANDS = col("from_address") != col("to_address")
_SUCCEEDED = ~col("failed").fill_null(False)
_CONSENT_OF_ACTION = {"transfer": Consent.SIGNATURE, "transfer_from": Consent.APPROVAL, "free_sale": Consent.ORDER}


def effects_of(facts: Facts, chain: Chain) -> pl.DataFrame:
    """Return the EFFECTS in facts of any kind, in no order. Filter on `happened` for what really moved."""
    coin, asked = _coin_moves(facts), _from_call_data(facts, chain)
    logged = _from_logs(facts, asked, coin, chain)
    moves = conform(pl.concat([coin, logged, _unlogged(asked, logged, facts)], how="diagonal"), EFFECTS)
    moves = pl.concat([moves, *_unlogged_wrapping(moves, facts, chain)])
    owner, asset, wrapper = col("from_address"), col("asset"), wrapped_coin(chain)
    consent = (
        pl.when(owner == col("sender"))
        .then(pl.lit(Consent.TRANSACTION.value))
        .when(asset.is_null() | (owner == col("contract")) | col("executed"))
        .then(pl.lit(Consent.EXECUTION.value))
        .otherwise("consent")
    )
    symbols = facts["tokens"].select("token", "symbol").iter_rows()
    posing = [token for token, symbol in symbols if imitated_symbol(token, symbol, chain)]
    is_real = col("usd").is_not_null() | (owner == col("sender"))
    with_wrapper = pl.any_horizontal(col(party).eq_missing(wrapper or "") for party in _PARTIES)
    return (
        moves.with_columns(executed=_executed(moves, facts))
        .lazy()
        .with_columns(usd=usd_value(asset, col("amount"), chain))
        .with_columns(
            col("nft").fill_null(False),
            consent=consent,
            usd=pl.when(~col("amount").str.contains(".", literal=True)).then("usd"),
            credible=pl.when(is_real).then(True).when(among(asset, posing)).then(False),
            wrapping=with_wrapper & (asset.is_null() | (asset == (wrapper or ""))),
        )
        .drop("executed")
        .collect(engine="in-memory")
    )


def net_changes(effects: pl.DataFrame) -> pl.DataFrame:
    """Return the NET_CHANGES that these effects add up to, without those of zero. Refuted moves count for nothing."""
    short = col("amount").str.len_bytes() <= _EXACT_DIGITS
    moves = (
        effects.lazy()
        .filter(col("happened").ne_missing(False))
        .with_columns(change=quantity(), exact=pl.when(short).then(col("amount").cast(pl.Int128, strict=False)))
    )
    given = moves.with_columns(col("change", "exact", "usd") * -1, account="from_address")
    whole = col("exact").null_count() == 0
    sums = (
        pl.concat([given, moves.with_columns(account="to_address")])
        .group_by(*_PLACE, "account", "asset", "nft", "token_id")
        .agg(
            col("change").sum(),
            col("credible").max(),
            exact=pl.when(whole).then(col("exact").sum()),
            usd=pl.when(col("usd").count() > 0).then(col("usd").sum()),
        )
        .with_columns(
            change=pl.coalesce(col("exact").cast(pl.Float64), "change"),
            amount=col("exact").cast(pl.String).str.strip_prefix("-"),
        )
    )
    return conform(sums.filter(col("change") != 0), NET_CHANGES).collect(engine="in-memory")


def quantity() -> pl.Expr:
    """Return a move's amount as a float: in base units, or in whole ones if only those are known."""
    return col("amount").cast(pl.Float64, strict=False)


def may_be_nft() -> pl.Expr:
    """Return whether a call's transfer may be of an NFT."""
    return col("token_id").is_not_null() | (col("amount").cast(pl.Float64).is_between(1, _LARGEST_ID))


def gas_for_code() -> pl.Expr:
    """Return the least gas that a call's code can have used: a transaction costs 21,000, and at most 16 a byte."""
    return col("gas_used") - 21_000 - 16 * col("input_bytes")


def _coin_moves(facts: Facts) -> pl.DataFrame:
    paid, amount = col("value_wei") > 0, col("value_wei").cast(pl.String)
    sent = facts["transactions"].lazy().filter(paid | col("kind").ne_missing("call"))
    sent = sent.select(
        *_PLACE,
        "from_address",
        to_address=pl.coalesce("to_address", "created_address"),
        sender="from_address",
        contract="to_address",
        amount=amount,
        seen_in=pl.lit("transaction"),
        happened=_SUCCEEDED,
    ).filter(_CHANGES_HANDS)
    internal = facts["internal_transfers"].filter(paid, _CHANGES_HANDS)
    internal = internal.select(*_PLACE, *_PARTIES, amount=amount, seen_in=pl.lit("internal"), happened=_SUCCEEDED)
    return pl.concat([sent.collect(engine="in-memory"), _with_senders(internal, facts)], how="diagonal")


def _with_senders(moves: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    if moves.is_empty():
        return moves
    sent = facts["transactions"].lazy().select("hash", sender="from_address", contract="to_address")
    sent = sent.filter(among("hash", moves["hash"])).unique("hash")
    return moves.lazy().join(sent, on="hash", how="left").collect(engine="in-memory")


def _from_call_data(facts: Facts, chain: Chain) -> pl.DataFrame:
    actions = facts["call_actions"].lazy().filter(among("action", _CONSENT_OF_ACTION), col("owner") != col("receiver"))
    return actions.select(
        *_PLACE,
        "amount",
        "token_id",
        "nested",
        "contract",
        "failed",
        sender="caller",
        from_address="owner",
        to_address="receiver",
        asset=col("token").fill_null(UNKNOWN_TOKEN),
        nft=may_be_nft() & ~among("token", major_tokens(chain)),
        consent=col("action").replace_strict({name: how.value for name, how in _CONSENT_OF_ACTION.items()}),
    ).collect(engine="in-memory")


def _from_logs(facts: Facts, asked: pl.DataFrame, coin: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    """Return the transfers that tokens reported, each with what the call data says of its owner's consent."""
    wrapper = wrapped_coin(chain)
    mints = {
        party: pl.when(col("token") == (wrapper or ""), col(party) == ZERO_ADDRESS).then("token").otherwise(party)
        for party in _PARTIES
    }
    reported = facts["token_transfers"].lazy().filter(pl.coalesce("amount", "whole_units", "token_id").is_not_null())
    reported = reported.select(
        *_PLACE,
        "token_id",
        **mints,
        amount=pl.coalesce("amount", col("whole_units").str.replace(r"^(\d+)$", "${1}.0"), pl.lit("1")),
        asset=pl.when(~among("token", coin_as_token(chain))).then("token"),
        nft=col("standard").fill_null("erc20") != "erc20",
        seen_in=pl.lit("log"),
        happened=True,
    )
    logged = reported.filter(_CHANGES_HANDS).collect(engine="in-memory")
    if logged["asset"].has_nulls():
        again = logged.filter(col("asset").is_null()).join(coin, on=["hash", *_PARTIES], how="anti")
        logged = pl.concat([logged.drop_nulls("asset"), again])
    # The weakest consent counts, so that a signed transfer of dust vouches for no other move between the two.
    by_others = asked.filter(col("from_address") != col("sender"))
    how = by_others.group_by("hash", *_PARTIES).agg(col("consent").min(), col("nested").any())
    logged = conform(_with_senders(logged, facts), EFFECTS).drop("consent", "nested")
    # Few moves have such a call, and joining them all would cost more than the rest together.
    near = logged.select("hash", *_PARTIES).with_row_index().filter(among("hash", how["hash"]))
    told = near.join(how, on=["hash", *_PARTIES])
    unknown = EFFECTS.to_frame().clear(logged.height)
    return logged.with_columns(unknown[name].scatter(told["index"], told[name]) for name in ("consent", "nested"))


def _unlogged(asked: pl.DataFrame, logged: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    """Return the moves that call data asks for and no log reports, with what can be said of whether they happened."""
    if logged.height:
        near = logged.select("hash", *_PARTIES, "asset").filter(among("hash", asked["hash"]))
        asked = asked.join(near, on=["hash", *_PARTIES, "asset"], how="anti")
        # A proxy's events may come from another address than the one that was called.
        loose = ~col("nested") | (col("asset") == UNKNOWN_TOKEN)
        unmatched = asked.filter(loose).join(near, on=["hash", *_PARTIES], how="anti")
        asked = pl.concat([asked.remove(loose), unmatched])
    pulled = asked.filter(col("from_address") != col("sender"))["hash"]
    idle = facts["calls"].filter(gas_for_code() < CODE_RAN).filter(among("hash", pulled))["hash"]
    # An account's history holds only its own transfers, whereas a block with any log has them all.
    whole = logged.select("block_number", "nft")
    if facts["coverage"].height or facts["fact_coverage"].height:
        whole = whole.clear()
    blocks, nft_blocks = whole["block_number"].unique(), whole.filter("nft")["block_number"].unique()
    logs_held = among("block_number", blocks)
    # Many dumps of token transfers leave NFTs out.
    would_show = (
        pl.when("nft", col("failed").is_not_null()).then(among("block_number", nft_blocks)).otherwise(logs_held)
    )
    # A token's own call succeeds only if it moves, but a contract may swallow a nested call's failure.
    confirmed = ~col("failed") & ~col("nested")
    happened = (
        pl.when(col("failed").fill_null(False) | among("hash", idle))
        .then(False)
        .when(confirmed)
        .then(True)
        .when(would_show)
        .then(False)
    )
    return asked.with_columns(seen_in=pl.lit("call"), happened=happened).drop("failed")


def _unlogged_wrapping(moves: pl.DataFrame, facts: Facts, chain: Chain) -> list[pl.DataFrame]:
    """Return the missing halves of wrapping and unwrapping: explorers list no event of it, and nodes no payout."""
    if not (wrapper := wrapped_coin(chain)):
        return []
    seen = moves[((moves["from_address"] == wrapper) | (moves["to_address"] == wrapper)).arg_true()]
    seen = seen.filter("happened", col("amount") != "0", col("asset").is_null() | (col("asset") == wrapper))
    asked = facts["call_actions"].filter(_SUCCEEDED, action="unwrap", token=wrapper)
    asked = asked.select(
        *_PLACE, "amount", "contract", sender="caller", from_address="owner", to_address="token", asset="token"
    )
    asked = conform(asked.with_columns(seen_in=pl.lit("call"), happened=True), EFFECTS)
    key = ["hash", *_PARTIES, "asset"]
    asked = asked.join(seen, on=key, how="anti")
    seen = pl.concat([seen, asked])
    # Wrapped coin that is merely sent to its contract is lost, so only a payout or a call proves an unwrapping.
    plain = facts["call_actions"].filter(receiver=wrapper, action="transfer")["hash"]
    other_halves = seen.remove(among("hash", plain)).with_columns(
        from_address="to_address",
        to_address="from_address",
        asset=pl.when(col("asset").is_null()).then(pl.lit(wrapper)),
    )
    return [asked, other_halves.join(seen, on=key, how="anti", nulls_equal=True)]


def _executed(moves: pl.DataFrame, facts: Facts) -> pl.Series:
    """Return whether each move's owner is a smart account whose own code ran in that transaction."""
    paid = facts["internal_transfers"].filter(_SUCCEEDED).rename({"from_address": "owner"})
    runs = [facts["call_actions"].filter(action="execute"), facts["approvals"].filter(kind="execution"), paid]
    ran = pl.concat(rows.select("hash", from_address="owner") for rows in runs)
    executed = pl.repeat(False, moves.height, eager=True)
    if ran.is_empty():
        return executed
    near = moves.select(ran.columns).with_row_index().filter(among("from_address", ran["from_address"]))
    return executed.scatter(near.join(ran, on=ran.columns, how="semi")["index"], True)
