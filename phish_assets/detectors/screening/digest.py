"""Boils a piece of blocks down to the little that is needed once its neighbours are known."""

import polars as pl
from polars import col

from phish_assets.chain.moves import moves_of
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors import address_poisoning
from phish_assets.detectors.approvals import preludes
from phish_assets.detectors.finding import Context, steps_of
from phish_assets.detectors.registry import detect_all

Digest = dict[str, pl.DataFrame]


def digest(facts: Facts, context: Context) -> Digest:
    """Return what the facts of some whole blocks add to a screening. It is a pure function, fit to run on Dask.

    `steps` are the evidence of the detectors that judge a block by itself. `moves` and `preludes` are for those that
    look further back, `grants` are the approvals given, `blocks` counts transactions, and `span` has the times.
    Accounts' own histories lack nothing that a neighbour could add, so they are judged here in full.
    """
    times = pl.concat(rows.select("block_time") for rows in (facts["calls"], *facts.values()) if "block_time" in rows)
    are_histories = not accounts_of(facts).is_empty()
    blocks = Facts() if are_histories else facts
    return {
        "span": times.select(first=col("block_time").min(), last=col("block_time").max()),
        "steps": steps_of(detect_all(facts, context, without=[] if are_histories else [address_poisoning.KIND])),
        "moves": moves_of(blocks, context.chain),
        "preludes": preludes(blocks),
        "grants": _grants(blocks),
        "blocks": _blocks(blocks),
    }


def accounts_of(facts: Facts) -> pl.Series:
    """Return the accounts whose own history the facts hold. Whole blocks have none."""
    return pl.concat([facts["coverage"]["address"], facts["fact_coverage"]["address"]]).unique()


def _blocks(facts: Facts) -> pl.DataFrame:
    """Return each block in the facts, with how many of its `transactions` they hold."""
    counted = (
        facts[kind].group_by("block_number").agg(transactions=pl.len() * (kind == "transactions"))
        for kind in ("transactions", "token_transfers", "approvals", "internal_transfers")
    )
    blocks = pl.concat(counted).drop_nulls("block_number").group_by("block_number")
    return blocks.agg(col("transactions").sum().cast(pl.Int32))


def _grants(facts: Facts) -> pl.DataFrame:
    columns = ("hash", "block_time", "owner", "token", "amount")
    asked = facts["call_actions"].filter(
        col("action").is_in(["approve", "approve_all", "permit"]), col("failed").ne_missing(True)
    )
    both = pl.concat([facts["approvals"].select(*columns, "spender"), asked.select(*columns, spender="receiver")])
    return both.filter(col("amount") != "0")
