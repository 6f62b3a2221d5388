"""Brings a few named accounts up to date, between nights."""

import logging
from collections.abc import Sequence
from datetime import timedelta

from phish_assets.clock import now, today
from phish_assets.crawl.checkpoints import Checkpoint, State
from phish_assets.crawl.context import connect
from phish_assets.crawl.histories import Histories
from phish_assets.sources.files import parse_address
from phish_assets.sources.live.failures import ConfigurationError, SourceError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.load import load
from phish_assets.store.warehouse import named_query, query

STALE_AFTER = timedelta(minutes=15)  # about the time that a block takes to finalize

_log = logging.getLogger(__name__)


def refresh(
    home: Home, addresses: Sequence[str], settings: LiveSettings, most_calls: int, kinds: Sequence[str]
) -> tuple[dict[str, str], int]:
    """Return the accounts that are still behind, each with the cause, and how many calls were made."""
    day, most = today(), settings.max_account_transactions
    load(home, day)
    asked = {"addresses": [*map(parse_address, addresses)], "kinds": list(kinds), "fresh_since": now() - STALE_AFTER}
    stale = Checkpoint.from_rows(query(home, named_query("stale_accounts"), max_transactions=most, **asked))
    if not stale:
        return {}, 0
    with connect(home, day, settings) as context:
        histories, failure = Histories(context), None
        context.explorer.meter.allowed = most_calls
        try:
            histories.fetch(stale)
        except ConfigurationError:
            raise
        except SourceError as error:
            failure = error
        finally:
            load(home, day)
    behind: dict[str, str] = {}
    for point in stale:
        reached = histories.reached.get(point.key, Checkpoint(point.address))
        if reached.state in (State.failed, State.unfinished):
            cause = reached.problem or failure or histories.why_stopped(point.kind)
            subject = "" if point.kind == "transactions" else f"Its {point.rows_name} could not be fetched. "
            behind.setdefault(point.address, f"{subject}{cause}")
    for problem in context.problems:
        _log.warning("%s", problem)
    if behind:
        warning = "%d of the histories could not be brought up to date, such as %s. %s"
        _log.warning(warning, len(behind), *min(behind.items()))
    return behind, context.explorer.meter.made
