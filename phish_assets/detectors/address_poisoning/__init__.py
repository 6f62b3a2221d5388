"""Address poisoning: a look-alike of an account's counterparty is planted in its history, to be copied by mistake."""

from datetime import timedelta

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import conform
from phish_assets.chain.moves import address_id, address_ids
from phish_assets.chain.tokens import (
    DUST_USD,
    SUBSTANTIAL_USD,
    TEST_PAYMENT_USD,
    coin_usd,
    major_tokens,
    show_amount,
    usd_value,
)
from phish_assets.detectors.address_poisoning.likeness import has_lookalikes, likeness_in_words
from phish_assets.detectors.address_poisoning.plants import (
    IN_USE,
    LOOKBACK,
    PLANTS,
    plants_in_blocks,
    plants_in_histories,
)
from phish_assets.detectors.detector import EVIDENCE, Detector, Sign, Unit, Window
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among

KIND = "address_poisoning"
NEEDS = ("transactions", "token_transfers", "call_actions", "internal_transfers")

LOSS_WINDOW = timedelta(days=30)  # from the bait to a lost payment, for an account whose own history is not held
# Whoever only paid the victim is a likely payee of up to so many times that sum, and a frame beyond it.
MOST_TIMES_INCOME = 10
UNPROVEN_SCORE = 0.7
FEW_ROWS = 5000

PLANTED, PAID, UNBAITED, UNCLEAR = "lookalike_planted", "lookalike_paid", "lookalike_paid_unbaited", "lookalike_unclear"
SIGNS = [
    Sign(PAID, "The victim paid a planted look-alike", 0.99),
    Sign(PLANTED, "A look-alike of a counterparty was planted", 0.9, minor=True),
    Sign(UNBAITED, "An account paid a close look-alike of an earlier payee, and its history shows no bait", 0.8),
    Sign(UNCLEAR, "An account paid one of two look-alikes, and either may be the imitation"),
    Sign("account_in_use", "An account's own history shows since when it has been in real use"),
]
DETAILS = {name: PLANTS[name] for name in ("bait", "imitated_asset", "proven", "income_usd")}
_COLUMNS = pl.Schema({**EVIDENCE, **DETAILS})
_PAIR = ["victim", "address"]
_BAITS = {
    "payment": "a payment",
    "dust": "a payment of dust",
    "zero": "a transfer of nothing",
    "counterfeit": "a counterfeit token",
    "token": "a token of no known worth",
}


def observe_accounts(unit: Unit) -> pl.DataFrame:
    """Return the plants in the held accounts' histories, and their payments to them at any later time."""
    found = [_in_use(unit)]
    if _may_have_lookalikes(unit):
        moves = _with_known_senders(unit)
        plants = _without_mirrors(plants_in_histories(moves, unit.accounts))
        evidence = _evidence(plants, _payments(moves.lazy(), plants))
        found.append(evidence.with_columns(account="victim"))
    return pl.concat(found)


def observe_window(window: Window) -> pl.DataFrame:
    """Return the plants in some blocks, and the payments to them and to those of the month before."""
    earlier = conform(window.earlier.filter(sign=PLANTED), PLANTS)
    moves = window.moves.remove("asked_only")
    new = plants_in_blocks(moves, window.first, window.last)
    later = moves.filter(col("block_time") >= window.first)
    new = _without_mirrors(pl.concat([earlier.filter(among("victim", new["victim"])), new]))
    new = new.filter(col("block_time") >= window.first)
    payments = _payments(later, pl.concat([earlier, new]), LOSS_WINDOW)
    # Anyone can act a victim in blocks, so a payment of dust must not make an urgent case.
    sign = pl.when(_is_dust(window.chain)).then(pl.lit(UNCLEAR)).otherwise("sign")
    return _evidence(new, payments.with_columns(sign=sign))


def _is_dust(chain: Chain) -> pl.Expr:
    is_in_base_units = ~col("amount").str.contains(".", literal=True)
    return (is_in_base_units & (usd_value(col("asset"), col("amount"), chain) < DUST_USD)).fill_null(False)


def _may_have_lookalikes(unit: Unit) -> bool:
    """Return False for a few facts in which no two addresses are alike, as in most single accounts."""
    frames = [unit.facts[kind] for kind in NEEDS if kind in unit.facts]
    if sum(frame.height for frame in frames) > FEW_ROWS:
        return True
    sides = ("from_address", "to_address", "owner", "receiver")
    return has_lookalikes({one for rows in frames for side in sides if side in rows for one in rows[side] if one})


def _in_use(unit: Unit) -> pl.DataFrame:
    """Return when each held account made its third real payment. No `address` is named, since nobody is suspected."""
    sent = (
        unit.facts["transactions"].lazy().filter(among("from_address", unit.accounts), col("failed").ne_missing(True))
    )
    spent = sent.filter(coin_usd(unit.chain) >= DUST_USD)
    third = col("block_time").unique().sort().slice(IN_USE - 1, 1).first()
    since = spent.group_by(account="from_address").agg(third).drop_nulls().collect()
    return conform(since.with_columns(sign=pl.lit("account_in_use")), _COLUMNS)


def _with_known_senders(unit: Unit) -> pl.DataFrame:
    """Return the moves, with those as unsigned that a wallet's own transactions lack.

    Where its transactions do not reach, a move may still be its own, if it has ever signed for that token.
    """
    moves = unit.moves.remove("asked_only")
    unknown = moves.filter(col("signed").is_null())
    sent = unit.facts["transactions"]["from_address", "hash"].filter(among("from_address", unknown["from_address"]))
    wallets = sent.group_by(address="from_address").agg(hashed=col("hash").is_not_null().all()).filter("hashed")
    spans = unit.facts["coverage"].filter("complete").join(wallets, on="address", how="semi")
    spans = spans.sort("until", "since").unique("address", keep="last")
    spans = spans.select("since", "until", from_address="address", is_wallet=True)
    holding = ["from_address", "asset"]
    signed_for = moves.filter("signed", col("asset").is_not_null()).select(*holding, is_own_token=True).unique()
    unknown = unknown.join(spans, on="from_address", how="left").join(signed_for, on=holding, how="left")
    is_covered = (col("block_time") <= col("until")) & (col("block_time") >= col("since")).fill_null(True)
    is_forged = col("is_wallet") & (is_covered | col("is_own_token").is_null())
    judged = unknown.with_columns(signed=pl.when(is_forged).then(False))
    return pl.concat([moves.drop_nulls("signed"), judged.select(moves.columns)], rechunk=False)


def _without_mirrors(plants: pl.DataFrame) -> pl.DataFrame:
    """Drop the plants that reverse an earlier one: once a look-alike is paid, the real address seems to imitate it."""
    first = plants.group_by(*_PAIR, "counterparty").agg(first=col("block_time").min())
    reverse = first.select("victim", address="counterparty", counterparty="address", reversed="first")
    mirrors = first.join(reverse, on=[*_PAIR, "counterparty"]).filter(col("reversed") <= col("first"))
    return plants.join(mirrors, on=[*_PAIR, "counterparty"], how="anti")


def _payments(moves: pl.LazyFrame, plants: pl.DataFrame, within: timedelta | None = None) -> pl.DataFrame:
    """Return the victims' payments to planted look-alikes, each with all that is needed of its plant."""
    if plants.is_empty():
        return _COLUMNS.to_frame()
    usd, signed, bait = col("usd"), col("signed"), col("bait")
    to_lookalike = among(address_id(col("to_head"), col("to_tail")), address_ids(plants["address"].unique()))
    paid = moves.filter(to_lookalike, (usd >= TEST_PAYMENT_USD) | usd.is_null() & signed.fill_null(True))
    paid = paid.rename({"from_address": "victim", "to_address": "address"})
    planted = plants.lazy().drop("hash", "asset").rename({"block_time": "planted"})
    since_bait, in_imitated_asset = col("block_time") - col("planted"), col("asset") == col("imitated_asset")
    # A token of no known worth, in a transaction of an unknown sender, is real only if it is the one that was imitated.
    is_real = usd.is_not_null() | signed | in_imitated_asset
    income = col("income_usd")
    is_in_proportion = (income >= SUBSTANTIAL_USD) & (usd <= MOST_TIMES_INCOME * income).fill_null(True)
    fits_income = is_in_proportion | usd.is_null() & in_imitated_asset
    may_be_a_trade = col("traded") & ~among(bait, ["zero", "counterfeit"])
    is_clear = (income.is_null() | fits_income).fill_null(False) & ~may_be_a_trade.fill_null(False)
    sign = pl.when(~is_clear).then(pl.lit(UNCLEAR)).when(bait == "unseen").then(pl.lit(UNBAITED))
    lost = (
        paid.join(planted, on=_PAIR)
        .filter(is_real, (since_bait > timedelta(0)) | (bait == "unseen") & (since_bait == timedelta(0)))
        .filter(since_bait <= within if within else True)
        .with_columns(sign=sign.otherwise(pl.lit(PAID)))
        .sort(~is_clear, "planted", "counterparty")
        .unique(["hash", "block_time", *_PAIR, "asset", "amount"], keep="first")
    )
    return conform(lost.drop(*DETAILS), _COLUMNS).collect()


def _evidence(plants: pl.DataFrame, payments: pl.DataFrame) -> pl.DataFrame:
    baits = plants.filter(col("bait") != "unseen").with_columns(sign=pl.lit(PLANTED))
    return pl.concat([conform(baits, _COLUMNS), payments]).with_columns(role=pl.lit("lookalike"))


def judge(evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    """Return the baits and the lost payments. Only the look-alike is accused, and only if it cannot be the imitated."""
    is_plant, innocent = col("sign") == PLANTED, [*major_tokens(standings.chain)]
    steps = evidence.drop_nulls("address").remove(among("address", standings.services) | among("address", innocent))
    if steps.is_empty():
        return steps
    in_use = evidence.filter(sign="account_in_use").group_by(address="account").agg(in_use=col("block_time").min())
    was_in_use = (col("in_use") < col("block_time").min().over("address")).fill_null(False)
    was_paid = (col("sign") == PAID).any().over(_PAIR)
    dwarfs_income = ((col("sign") == UNCLEAR) & ~_is_dust(standings.chain)).any().over(_PAIR)
    may_be_staged = col("income_usd").is_not_null() & ((col("income_usd") < SUBSTANTIAL_USD) | dwarfs_income)
    in_doubt = was_in_use | may_be_staged & ~was_paid
    steps = (
        steps.join(in_use, on="address", how="left")
        .with_columns(in_doubt=in_doubt)
        .remove(is_plant & col("in_doubt"))
        .with_columns(sign=pl.when("in_doubt").then(pl.lit(UNCLEAR)).otherwise("sign"))
    )
    likeness = likeness_in_words(col("address"), col("counterparty"))
    planted = steps.filter(is_plant).with_columns(
        shows=pl.format("imitates {}, and was planted by {}", likeness, col("bait").replace(_BAITS)),
        score=pl.when(~col("proven")).then(UNPROVEN_SCORE),
        urgent=False,
    )
    lost = steps.remove(is_plant)
    paid = lost["amount", "asset"].rows()
    amounts = [show_amount(amount, asset, standings.chain) if amount else "tokens" for amount, asset in paid]
    meant = pl.when(sign=UNCLEAR).then(pl.lit("may have been meant")).otherwise(pl.lit("seems meant"))
    lost = lost.with_columns(
        shows=pl.format("was paid {} that {} for {}", pl.Series(amounts, dtype=pl.String), meant, likeness),
        urgent=col("sign") != UNCLEAR,
    )
    return pl.concat([planted, lost], how="diagonal")


DETECTOR = Detector(
    KIND,
    SIGNS,
    judge,
    observe_accounts=observe_accounts,
    observe_window=observe_window,
    lookback=LOOKBACK,
    details=DETAILS,
    needs=NEEDS,
    counterparty_is="imitated",
)
