"""Reads what lists and analysts say."""

from datetime import date
from functools import lru_cache

import polars as pl

from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.standings import Standings
from phish_assets.store.conflicts import require_chain
from phish_assets.store.home import Home
from phish_assets.store.records import LABELS
from phish_assets.store.warehouse import named_query, query, reading, revision

_LISTS = "SELECT batch FROM loaded_facts WHERE part IN ('labels', 'names') AND left(batch, 10)::DATE <= $day ORDER BY 1"
_NIGHT = "(SELECT max(crawl_date) FROM alert_nights WHERE crawl_date <= $day)"
_FLAGGED = f"SELECT address FROM flagged_accounts WHERE crawl_date = {_NIGHT}"
_TIES = f"SELECT address, unnest(evidence).counterparty AS peer FROM linked_findings WHERE crawl_date = {_NIGHT}"


def load_standings(home: Home, day: date | None = None, facts: Facts | None = None) -> Standings:
    """Return the lists known by `day` and those among the `facts`, under the analysts' labels of now.

    A correction must not wait for a run. A home without a store stays without one.
    """
    standings = _lists(home, day or date.max, home.chain.id, revision(home)).with_labels(LABELS.whole(home))
    return standings.with_lists(facts["labels"], facts["names"]) if facts else standings


@lru_cache(maxsize=4)
def _lists(home: Home, day: date, chain_id: int, revision: object) -> Standings:
    if not home.warehouse.exists():
        return Standings(chain=home.chain)
    with reading(home):
        require_chain(home)
        listings = _listings(home, tuple(query(home, _LISTS, day=day)["batch"]))
        flagged, ties = (query(home, sql, day=day) for sql in (_FLAGGED, _TIES))
    return Standings.of_lists(listings, home.chain, flagged["address"], ties)


@lru_cache(maxsize=2)  # a night writes to the store many times, and to its lists once
def _listings(home: Home, batches: tuple[str, ...]) -> pl.DataFrame:
    """Return what these batches say, which are all the lists that were loaded by the date of the last."""
    return query(home, named_query("listings"), day=date.fromisoformat(batches[-1][:10]) if batches else date.min)
