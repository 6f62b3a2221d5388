"""Reads what lists and analysts say."""

from datetime import date

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.standings import STANDINGS, Standings
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query, reading

_FLAGGED = """
SELECT address FROM flagged_accounts
WHERE crawl_date = (SELECT max(crawl_date) FROM alert_nights WHERE crawl_date <= $day)
"""


def load_standings(home: Home, day: date | None = None, facts: Facts | None = None) -> Standings:
    """Return the lists known by `day` and those among the `facts`, under the analysts' labels of now.

    A correction must not wait for a run. A home without a store stays without one.
    """
    standings = Standings(chain=home.chain)
    if home.warehouse.exists():
        with reading(home):
            rows = conform(query(home, "FROM standings_on($day)", day=day or date.max), STANDINGS)
            standings = Standings(rows, home.chain, query(home, _FLAGGED, day=day or date.max)["address"])
    return standings.with_lists(facts["labels"], facts["names"]) if facts else standings
