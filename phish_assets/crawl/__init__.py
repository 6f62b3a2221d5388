"""Keeps the store current from live sources: what to ask for, in which order, and how far we got."""

from collections.abc import Sequence

from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home


def top_up(home: Home, addresses: Sequence[str]) -> None:
    """With an explorer set, fetch, land and load those of the accounts that the store lacks or holds stale.

    Raises `PhishError` if the key is refused or an account is left without any history. One that is merely left
    stale is logged as a warning, since it can still be scored.
    """
    settings = LiveSettings()
    if settings.has_explorer and not home.is_simulated:
        from phish_assets.crawl.on_demand import refresh

        refresh(home, addresses, settings)
