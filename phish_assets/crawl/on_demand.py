"""Brings a few named accounts up to date, between nights."""

import logging
from collections.abc import Sequence
from datetime import timedelta

from phish_assets.clock import now, today
from phish_assets.crawl.checkpoints import Checkpoint, State
from phish_assets.crawl.context import connect
from phish_assets.crawl.histories import Histories
from phish_assets.errors import PhishError
from phish_assets.sources.files import parse_address
from phish_assets.sources.live.failures import SourceError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.histories import held_accounts
from phish_assets.store.home import Home
from phish_assets.store.load import load
from phish_assets.store.warehouse import named_query, query

STALE_AFTER = timedelta(minutes=15)  # about the time that a block takes to finalize


def refresh(home: Home, addresses: Sequence[str], settings: LiveSettings) -> dict[str, str]:
    """Return the accounts that are still behind, each with the cause."""
    day, most = today(), settings.max_account_transactions
    load(home, day)
    asked = {"addresses": [*map(parse_address, addresses)], "fresh_since": now() - STALE_AFTER}
    accounts = Checkpoint.from_rows(query(home, named_query("stale_accounts"), max_transactions=most, **asked))
    if not accounts:
        return {}
    with connect(home, day, settings) as context:
        histories = Histories(context)
        try:
            histories.fetch(accounts)
        except SourceError as error:
            context.note("Nothing more was fetched", error)
        finally:
            load(home, day)
    stop = str(context.explorer.endpoint.stopped or "".join(context.problems[-1:]))
    reached = [histories.reached.get(point.address, point) for point in accounts]
    behind = {p.address: p.problem or stop for p in reached if p.state in (State.failed, State.unfinished)}
    for address in sorted(behind.keys() - set(held_accounts(home, day, list(behind))["address"])):
        raise PhishError(f"Could not fetch {address}. {behind[address]}")
    if behind:
        warning = "%d of the histories could not be brought up to date, such as %s. %s"
        logging.getLogger(__name__).warning(warning, len(behind), *min(behind.items()))
    return behind
