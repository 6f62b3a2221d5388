"""Keeps the store current from live sources: what to ask for, in which order, and how far we got."""

from collections.abc import Sequence

from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home


def top_up(home: Home, addresses: Sequence[str]) -> None:
    """With an explorer set, fetch, land and load those of the accounts that the store lacks or holds stale.

    Raises `PhishError` if one could not be brought up to date. What was fetched is loaded even then.
    """
    settings = LiveSettings()
    if settings.has_explorer and not home.is_simulated:
        from phish_assets.store.crawl.on_demand import refresh

        refresh(home, addresses, settings)
