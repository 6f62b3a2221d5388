"""One night's crawl, in the order in which the day's calls are best spent."""

from collections.abc import Callable, Collection
from datetime import date

import polars as pl

from phish_assets.crawl.checkpoints import Checkpoint, State
from phish_assets.crawl.context import CrawlContext, connect
from phish_assets.crawl.discovery import discover
from phish_assets.crawl.health import CrawlReport
from phish_assets.crawl.histories import Histories
from phish_assets.crawl.sampling import sample_normal_accounts
from phish_assets.sources.live.failures import OutOfCalls, SourceError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.load import load
from phish_assets.store.locks import locked
from phish_assets.store.warehouse import named_query, query

_LAST_URGENT_TIER = 2  # see due_accounts.sql: watched accounts, new labels, new candidates


def crawl(home: Home, day: date, settings: LiveSettings, tell: Callable[[str], None] = lambda _: None) -> CrawlReport:
    """Fetch what is due, sample and discover. What a later night can make up for goes into the report's
    `problems`; a refusal or an outage raises, after all that was fetched has landed.
    """
    with locked(home, "crawl"), connect(home, day, settings) as services:
        load(home, day)
        report, histories, node = CrawlReport(), Histories(services), services.node
        try:
            _crawl(services, histories, report, tell)
        except OutOfCalls as error:
            services.note("Nothing was fetched", error)
        except BaseException as error:
            services.problems.append(str(error) if isinstance(error, SourceError) else "The crawl was interrupted.")
            raise
        finally:
            report.explorer_calls, report.node_calls = services.explorer.meter.made, node.meter.made if node else 0
            report.accounts_fetched = len(histories.in_state(State.whole))
            report.accounts_cut_short = len(histories.in_state(State.cut_short))
            report.transactions_fetched = histories.transactions
            report.problems = " ".join(services.problems) or None
            report.save(home, day)
        return report


def _crawl(services: CrawlContext, histories: Histories, report: CrawlReport, tell: Callable[[str], None]) -> None:
    report.finalized_block, report.finalized_time = services.finalized.number, services.finalized.time
    urgent = _due(services).filter(pl.col("tier") <= _LAST_URGENT_TIER)
    tell(f"Fetching {urgent.height:,} watched or new accounts, up to block {services.finalized.number:,}.")
    histories.fetch(Checkpoint.all_in(urgent))

    active: Collection[str] = ()
    if services.node or services.explorer.has_proxy:
        tell("Sampling normal accounts.")
        report.normals_sampled = sample_normal_accounts(services)
        tell("Scanning blocks.")
        found = discover(services)
        report.blocks_scanned, report.candidates_found, active = found.blocks, found.candidates, found.active
    elif services.settings.candidates_per_night or services.settings.normal_samples_per_night:
        services.problems.append(
            "This explorer serves no blocks, so nothing was sampled or discovered. Set PHISH_RPC_URL to a working "
            "node, or set PHISH_CANDIDATES_PER_NIGHT and PHISH_NORMAL_SAMPLES_PER_NIGHT to 0."
        )

    rest = [point for point in Checkpoint.all_in(_due(services, active)) if point.address not in histories.reached]
    tell(f"Fetching {len(rest):,} more accounts.")
    histories.fetch(rest)

    waiting = len(histories.in_state(State.unfinished)) + sum(point.address not in histories.reached for point in rest)
    failed = histories.in_state(State.failed)
    report.accounts_left = waiting + len(failed)
    if waiting:
        services.problems.append(
            f"{waiting:,} accounts are left for the next night. {services.explorer.endpoint.stopped}"
        )
    if failed:
        services.problems.append(
            f"{len(failed):,} accounts failed and will be tried again, such as {failed[0].address}. {failed[0].problem}"
        )


def _due(services: CrawlContext, seen_active: Collection[str] = ()) -> pl.DataFrame:
    return query(
        services.home,
        named_query("due_accounts"),
        day=services.day,
        finalized_block=services.finalized.number,
        max_transactions=services.settings.max_account_transactions,
        seen_active=list(seen_active),
    )
