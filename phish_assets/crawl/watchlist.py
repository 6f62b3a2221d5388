"""The accounts that the analyst wants fetched first, every night."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from phish_assets.clock import now
from phish_assets.store.home import Home
from phish_assets.store.records import WATCHLIST
from phish_assets.store.warehouse import query

_WATCHLIST = """
SELECT address, watched.crawl_date AS watched_since, held.until AS history_until, held.complete
FROM watchlist_on($day) AS watched LEFT JOIN coverage_on($day) AS held USING (address)
ORDER BY address
"""


def watchlist(home: Home, day: date) -> pl.DataFrame:
    """Return the watched accounts, each with how far its history is held. It only reads."""
    return query(home, _WATCHLIST, day=day)


def watched_addresses(home: Home) -> set[str]:
    """Return who is watched now, without a visit to the warehouse."""
    return set(WATCHLIST.whole(home).sort("stated_at").unique("address", keep="last").filter("watched")["address"])


def set_watched(home: Home, day: date, addresses: Sequence[str], watched: bool) -> int:
    """Add accounts to the watchlist, or take them off it. Return how many that changed."""
    current = watched_addresses(home)
    changed = pl.DataFrame({"address": sorted(set(addresses) - current if watched else set(addresses) & current)})
    WATCHLIST.append(home, changed.with_columns(watched=watched, stated_at=now(), crawl_date=day))
    return changed.height
