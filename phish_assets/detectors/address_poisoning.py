"""Address poisoning: a look-alike of an account's counterparty is planted in its history, to be copied by mistake."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl
from polars import col

from phish_assets.chain.facts import conform
from phish_assets.chain.moves import moves_of, pair_id
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import major_tokens, show_amount
from phish_assets.detectors.detector import Detector, Sign, Window
from phish_assets.detectors.finding import STEPS
from phish_assets.detectors.lookalikes import DUST, FEWEST_MATCHING, LOOKBACK, PLANTS, SMALLEST_PAYMENT, find_plants
from phish_assets.detectors.unported import DETAILS, Context, judge

KIND = "address_poisoning"
NEEDS = ("transactions", "token_transfers", "call_actions", "internal_transfers")

LOSS_WINDOW = timedelta(days=30)  # from the bait to a lost payment, for an account whose own history is not held
PAYMENTS = pl.Schema(
    {
        **{name: PLANTS[name] for name in ("hash", "block_time", "victim", "lookalike", "asset", "pair")},
        "amount": pl.String(),
    }
)

_BAITS = {
    "dust": "a payment of dust",
    "zero": "a transfer of nothing",
    "counterfeit": "a counterfeit token",
    "token": "a token of no known worth",
}


def detect(facts: Facts, context: Context) -> pl.DataFrame:
    """Return a finding for each planted look-alike. One that was then paid is urgent."""
    if _plainly_unalike(facts):
        return STEPS.to_frame()
    moves = moves_of(facts, context.chain).lazy()
    coverage = pl.concat([facts[kind].select("address", "since", "complete") for kind in ("coverage", "fact_coverage")])
    held = coverage["address"].unique()
    whole = coverage.filter(col("since").is_null(), "complete")["address"].unique()
    plants = find_plants(moves, held=held, whole=whole)
    if plants.is_empty():
        return STEPS.to_frame()
    plants = _without_established(plants, moves, held)
    return poisoning_steps(plants, payments_to(plants.lazy(), moves), context, held)


def _plainly_unalike(facts: Facts) -> bool:
    """Return whether these are a few facts in which no two addresses are alike, as in most single accounts."""
    frames = [facts[kind] for kind in NEEDS if kind in facts]
    if sum(frame.height for frame in frames) > 5000:
        return False
    sides = ("from_address", "to_address", "owner", "receiver")
    addresses = {one for frame in frames for side in sides if side in frame for one in frame[side].to_list() if one}
    splits = range(FEWEST_MATCHING - 2)
    return all(len({(one[: 2 + n], one[n - FEWEST_MATCHING :]) for one in addresses}) == len(addresses) for n in splits)


def payments_to(plants: pl.LazyFrame, moves: pl.LazyFrame) -> pl.DataFrame:
    """Return the PAYMENTS of the plants' victims to their look-alikes, whenever they were made."""
    size = col("size")
    paid = moves.filter((size >= SMALLEST_PAYMENT) | size.is_null() & col("signed").fill_null(True))
    paid = paid.with_columns(pair=pair_id("from", "to")).join(plants.select("pair", "imitated_asset"), on="pair")
    # A token of no known worth, in a transaction of an unknown sender, is real only if it is the one that was imitated.
    real = paid.filter(size.is_not_null() | col("signed") | (col("asset") == col("imitated_asset")))
    return conform(real.rename({"from_address": "victim", "to_address": "lookalike"}), PAYMENTS).unique().collect()


def poisoning_steps(
    plants: pl.DataFrame, payments: pl.DataFrame, context: Context, held: Sequence[str] | pl.Series = ()
) -> pl.DataFrame:
    """Return the STEPS of evidence against the look-alikes: their baits, and the payments that were lost to them."""
    innocent = [*context.services, *major_tokens(context.chain)]
    plants = plants.filter(~col("lookalike").is_in(innocent))
    # Once a look-alike has been paid, the real counterparty may seem to imitate it.
    mirrored = plants.group_by("victim", lookalike="imitated", imitated="lookalike").agg(
        mirrored=col("block_time").min()
    )
    plants = plants.join(mirrored, on=["victim", "lookalike", "imitated"], how="left")
    plants = plants.filter((col("mirrored") > col("block_time")).fill_null(True))
    likeness = pl.format("{} (the first {} and last {} characters match)", "imitated", "first_digits", "last_digits")
    planted = plants.filter(col("bait") != "unseen").with_columns(
        shows=pl.format("imitates {}, and was planted by {}", likeness, col("bait").replace(_BAITS)),
        score=pl.when("proven").then(0.9).otherwise(0.7),
        urgent=False,
    )
    since_bait = col("block_time") - col("planted")
    lost = (
        payments.join(plants.drop("hash", "asset").rename({"block_time": "planted"}), on=["victim", "lookalike"])
        .filter(
            (since_bait > timedelta(0)) | (col("bait") == "unseen") & (since_bait == timedelta(0)),
            (since_bait <= LOSS_WINDOW) | col("victim").is_in(pl.Series(held, dtype=pl.String).implode()),
        )
        .sort("planted", "imitated")
        .unique(["hash", "block_time", "victim", "lookalike", "asset", "amount"], keep="first")
    )
    amounts = [
        show_amount(amount, asset, context.chain) if amount else "tokens"
        for amount, asset in lost.select("amount", "asset").rows()
    ]
    lost = lost.with_columns(
        shows=pl.format("was paid {} that seems meant for {}", pl.Series(amounts, dtype=pl.String), likeness),
        score=pl.when(col("bait") == "unseen").then(0.8).otherwise(0.99),
        urgent=True,
    )
    named = {"address": col("lookalike"), "counterparty": col("imitated"), "role": pl.lit("lookalike")}
    return pl.concat(conform(steps.with_columns(**named), STEPS) for steps in (planted, lost))


def _without_established(plants: pl.DataFrame, moves: pl.LazyFrame, held: pl.Series) -> pl.DataFrame:
    """Drop the plants of an address that its own history shows in real use before: it was imitated in reverse."""
    accused = plants.lazy().filter(col("lookalike").is_in(held.implode()))
    first = accused.group_by(from_address="lookalike").agg(accused=col("block_time").min())
    spent = moves.filter(col("size") >= DUST).join(first, on="from_address").filter(col("block_time") < col("accused"))
    established = (
        spent.group_by(lookalike="from_address").agg(col("block_time").n_unique()).filter(col("block_time") >= 3)
    )
    return plants.join(established.collect(), on="lookalike", how="anti")


def _signed(steps: pl.DataFrame) -> pl.DataFrame:
    return steps.with_columns(sign=pl.when("urgent").then(pl.lit("lookalike_paid")).otherwise(pl.lit("planted")))


def _in_window(window: Window) -> pl.DataFrame:
    plants = find_plants(window.moves, (window.first, window.last))
    return _signed(poisoning_steps(plants, payments_to(plants.lazy(), window.moves), Context(window.chain)))


DETECTOR = Detector(
    KIND,
    [Sign("planted", "", minor=True), Sign("lookalike_paid", "")],
    judge,
    observe_accounts=lambda unit: _signed(detect(unit.facts, Context(unit.chain))).with_columns(account="victim"),
    observe_window=_in_window,
    lookback=LOOKBACK,
    details=DETAILS,
    needs=NEEDS,
    counterparty_is="imitated",
)
