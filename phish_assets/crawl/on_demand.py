"""Brings a few named accounts up to date, between nights."""

import logging
from collections.abc import Sequence
from datetime import date, timedelta

from phish_assets.clock import now, today
from phish_assets.crawl.checkpoints import Checkpoint, State
from phish_assets.crawl.context import connect
from phish_assets.crawl.histories import Histories
from phish_assets.errors import PhishError
from phish_assets.sources.files import parse_address
from phish_assets.sources.live.failures import ConfigurationError, SourceError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.histories import held_accounts
from phish_assets.store.home import Home
from phish_assets.store.load import load
from phish_assets.store.warehouse import named_query, query

STALE_AFTER = timedelta(minutes=15)  # about the time that a block takes to finalize

_log = logging.getLogger(__name__)


def refresh(home: Home, addresses: Sequence[str], settings: LiveSettings) -> None:
    day = today()
    load(home, day)
    stale = query(
        home,
        named_query("stale_accounts"),
        addresses=[parse_address(address) for address in addresses],
        max_transactions=settings.max_account_transactions,
        fresh_since=now() - STALE_AFTER,
    )
    if stale.is_empty():
        return
    behind = _fetch(home, day, settings, Checkpoint.all_in(stale))
    if not behind:
        return
    held = set(held_accounts(home, day, list(behind))["address"])
    for address, cause in behind.items():
        if address not in held:
            raise PhishError(f"Could not fetch {address}. {cause}")
    address, cause = next(iter(behind.items()))
    _log.warning("%d of the histories could not be brought up to date, such as %s. %s", len(behind), address, cause)


def _fetch(home: Home, day: date, settings: LiveSettings, accounts: list[Checkpoint]) -> dict[str, str]:
    """The accounts that are still behind, each with the cause."""
    with connect(home, day, settings) as services:
        histories = Histories(services)
        try:
            histories.fetch(accounts)
            stop: SourceError | None = services.explorer.endpoint.stopped
        except ConfigurationError:
            raise
        except SourceError as error:
            stop = error
        finally:
            load(home, day)
    reached = [histories.reached.get(point.address, point) for point in accounts]
    behind = [point for point in reached if point.state in (State.failed, State.unfinished)]
    return {point.address: point.problem or str(stop) for point in behind}
