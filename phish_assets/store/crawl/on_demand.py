"""Brings a few named accounts up to date, between nights."""

from collections.abc import Sequence
from datetime import timedelta

from phish_assets.errors import PhishError
from phish_assets.settings import today
from phish_assets.sources.files import parse_address
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.crawl.checkpoints import Checkpoint, State
from phish_assets.store.crawl.histories import Histories
from phish_assets.store.crawl.ledger import now
from phish_assets.store.crawl.services import connect
from phish_assets.store.home import Home
from phish_assets.store.load import load
from phish_assets.store.warehouse import named_query, query

STALE_AFTER = timedelta(minutes=15)  # about the time that a block takes to finalize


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
    with connect(home, day, settings) as services:
        histories = Histories(services)
        try:
            histories.fetch(Checkpoint.all_in(stale))
        finally:
            load(home, day)
    for address in stale["address"]:
        point = histories.reached.get(address, Checkpoint(address))
        if point.state in (State.failed, State.unfinished):
            raise PhishError(f"Could not fetch {address}. {point.problem or services.explorer.endpoint.stopped}")
