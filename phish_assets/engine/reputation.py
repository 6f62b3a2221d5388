"""What the home's blocks and histories show of each spender and contract, kept as one table of bounded size."""

from datetime import date

import polars as pl
from polars import col

from phish_assets.chain.facts import conform
from phish_assets.detectors.approval_theft import DETECTOR
from phish_assets.detectors.approval_theft.reputation import DEALINGS, REPUTATION, reputations
from phish_assets.engine.stored import observe_store
from phish_assets.models.package import Model
from phish_assets.store.home import Home
from phish_assets.store.snapshots import Map
from phish_assets.store.warehouse import large_query, query, replace_table

MOST_ADDRESSES = 100_000
_KEPT = """
    SELECT sign, address, role, victim, counterparty, block_time, amount FROM kept_evidence_on($day) WHERE kind = $kind
"""
_IS_STORED = "SELECT EXISTS (FROM information_schema.tables WHERE table_name = 'reputation')"


def update_reputation(home: Home, day: date, model: Model, map: Map = map) -> pl.DataFrame:
    """Store and return the REPUTATION of the addresses with the most users. An age outlives the evidence of it."""
    held = conform(observe_store(home, day, model, map).evidence.filter(kind=DETECTOR.kind), DEALINGS)
    screened = conform(large_query(home, _KEPT, DEALINGS, day=day, kind=DETECTOR.kind), DEALINGS)
    before = load_reputation(home).select("address", known_since="first_seen")
    rows = (
        reputations(pl.concat([held, screened]))
        .join(before, on="address", how="left")
        .with_columns(first_seen=pl.min_horizontal("first_seen", "known_since"))
        .sort(-pl.max_horizontal("approvers", "repaid", "unpaid"), "address")
        .head(MOST_ADDRESSES)
        .select(*REPUTATION)
    )
    replace_table(home, "reputation", day, rows)
    return rows


def load_reputation(home: Home) -> pl.DataFrame:
    """Return the REPUTATION that the last night stored. It is empty before the first."""
    if not home.warehouse.exists() or not query(home, _IS_STORED).item():
        return REPUTATION.to_frame()
    return conform(query(home, "FROM reputation"), REPUTATION)


def established_spenders(home: Home) -> frozenset[str]:
    """Return the spenders and contracts whose users are known to get something back."""
    return frozenset(load_reputation(home).filter(col("established"))["address"])
