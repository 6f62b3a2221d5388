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
    with locked(home, "crawl"), connect(home, day, settings) as context:
        load(home, day)
        report, histories, node = CrawlReport(), Histories(context), context.node
        try:
            _crawl(context, histories, report, tell)
        except OutOfCalls as error:
            context.note("Nothing was fetched", error)
        except BaseException as error:
            context.problems.append(str(error) if isinstance(error, SourceError) else "The crawl was interrupted.")
            raise
        finally:
            report.explorer_calls, report.node_calls = context.explorer.meter.made, node.meter.made if node else 0
            report.accounts_fetched = len(histories.in_state(State.whole))
            report.accounts_cut_short = len(histories.in_state(State.cut_short))
            report.transactions_fetched = histories.transactions
            report.problems = " ".join(context.problems) or None
            report.save(home, day)
        return report


def _crawl(context: CrawlContext, histories: Histories, report: CrawlReport, tell: Callable[[str], None]) -> None:
    report.finalized_block, report.finalized_time = context.finalized.number, context.finalized.time
    urgent = _due(context).filter(pl.col("tier") <= _LAST_URGENT_TIER)
    tell(f"Fetching {urgent.height:,} watched or new accounts, up to block {context.finalized.number:,}.")
    histories.fetch(Checkpoint.from_rows(urgent))

    active: Collection[str] = ()
    if context.node or context.explorer.has_proxy:
        tell("Sampling normal accounts.")
        report.normals_sampled = sample_normal_accounts(context)
        tell("Scanning blocks.")
        report.blocks_scanned, report.candidates_found, active = discover(context)
    elif context.settings.candidates_per_night or context.settings.normal_samples_per_night:
        context.problems.append(
            "This explorer serves no blocks, so nothing was sampled or discovered. Set PHISH_RPC_URL to a working "
            "node, or set PHISH_CANDIDATES_PER_NIGHT and PHISH_NORMAL_SAMPLES_PER_NIGHT to 0."
        )

    rest = [point for point in Checkpoint.from_rows(_due(context, active)) if point.address not in histories.reached]
    tell(f"Fetching {len(rest):,} more accounts.")
    histories.fetch(rest)

    waiting = len(histories.in_state(State.unfinished)) + sum(point.address not in histories.reached for point in rest)
    failed = histories.in_state(State.failed)
    report.accounts_left = waiting + len(failed)
    if waiting:
        context.problems.append(
            f"{waiting:,} accounts are left for the next night. {context.explorer.endpoint.stopped}"
        )
    if failed:
        context.problems.append(
            f"{len(failed):,} accounts failed and will be tried again, such as {failed[0].address}. {failed[0].problem}"
        )


def _due(context: CrawlContext, seen_active: Collection[str] = ()) -> pl.DataFrame:
    limits = {
        "finalized_block": context.finalized.number,
        "max_transactions": context.settings.max_account_transactions,
    }
    return query(context.home, named_query("due_accounts"), day=context.day, seen_active=list(seen_active), **limits)
