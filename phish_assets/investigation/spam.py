"""The rows of a history that a wallet should hide: spam tokens, and the baits of address poisoning."""

from collections.abc import Sequence

import polars as pl
from polars import col

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.effects import BY_OWNER, EFFECTS, effects_of, quantity
from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import DUST_USD
from phish_assets.detectors import address_poisoning, spam_token
from phish_assets.engine.judging import Judgement
from phish_assets.frames import among

_MOVE = ["hash", "block_time", "from_address", "to_address", "asset", "token_id", "amount"]
SPAM_ROWS = pl.Schema(
    {"account": pl.String(), **{name: EFFECTS[name] for name in _MOVE}, "sign": pl.String(), "reason": pl.String()}
)


def spam_rows(
    facts: Facts, accounts: Sequence[str] | pl.Series, judgement: Judgement, chain: Chain = MAINNET
) -> pl.DataFrame:
    """Return the SPAM_ROWS of the accounts, oldest first. No row that moved real value is among them."""
    steps = judgement.counted.drop_nulls("score").sort(-col("score"), "sign", "shows")
    tokens = steps.filter(kind=spam_token.KIND).unique("address", keep="first")
    tokens = tokens.select("sign", asset="address", reason=pl.format("{} {}", "address", "shows"))
    plants = steps.filter(sign=address_poisoning.PLANTED).unique(["victim", "address"], keep="first")
    plants = plants.select("sign", account="victim", other="address", reason=pl.format("{} {}", "address", "shows"))
    if tokens.is_empty() and plants.is_empty():
        return SPAM_ROWS.to_frame()
    rows = _worthless(_seen_by(effects_of(facts, chain), accounts), steps)
    baits, spam = rows.join(plants, on=["account", "other"]), rows.join(tokens, on="asset")
    hidden = pl.concat([baits.filter("may_be_bait"), spam.filter("may_be_spam")]).unique("row", keep="first")
    return conform(hidden, SPAM_ROWS).sort("block_time", "hash", "account", *_MOVE[2:])


def _seen_by(effects: pl.DataFrame, accounts: Sequence[str] | pl.Series) -> pl.DataFrame:
    """Return each move once for each of the accounts that takes part, with the `other` party."""
    moves = effects.filter(col("happened").ne_missing(False))
    sides = (("from_address", "to_address"), ("to_address", "from_address"))
    seen = (moves.filter(among(own, accounts)).with_columns(account=own, other=other) for own, other in sides)
    return pl.concat(seen).with_row_index("row")


def _worthless(rows: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that the account did not choose and that are no loss, with what each may be hidden as."""
    outgoing, usd, is_zero = col("account") == col("from_address"), col("usd"), quantity() == 0
    is_chosen = col("sender").eq_missing(col("account")) | outgoing & among("consent", BY_OWNER)
    paid = outgoing & ~is_zero & ((usd > 0) | is_chosen)
    rows = rows.with_columns(in_own_dealing=(is_chosen | paid).any().over("account", "hash", "block_time"))
    # A token that the account bought or sent is worth something to it, whatever its name.
    is_used = (col("in_own_dealing") & ~is_zero).any().over("account", "asset")
    # Without its transactions, a token that it got from one address and passed on to another may be in real use.
    unknown_sender = col("sender").is_null() & ~is_zero & col("credible").is_null()
    is_passed_on = (unknown_sender & outgoing).any() & (unknown_sender & ~outgoing).any()
    is_junk = usd.is_null() & ~is_used
    losses = steps.drop_nulls("amount").select("hash", "block_time", "asset", account="victim")
    marked = rows.with_columns(
        may_be_spam=is_junk | is_zero,
        may_be_bait=(is_zero | (usd < DUST_USD) | is_junk & ~is_passed_on.over("account", "asset")).fill_null(False),
    )
    return marked.remove("in_own_dealing").join(losses, on=losses.columns, how="anti", nulls_equal=True)
