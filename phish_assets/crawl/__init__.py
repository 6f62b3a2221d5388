"""Keeps the store current from live sources: what to ask for, in which order, and how far we got."""

from collections.abc import Sequence

from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home


def top_up(home: Home, addresses: Sequence[str], settings: LiveSettings | None = None) -> dict[str, str]:
    """Fetch those of the accounts that the store lacks or holds stale, and return the cause for each that stays stale.

    Raises `PhishError` if the key is refused or an account is left without any history.
    """
    settings = settings or LiveSettings()
    if not settings.has_explorer or home.is_simulated:
        return {}
    from phish_assets.crawl.on_demand import refresh

    return refresh(home, addresses, settings)
