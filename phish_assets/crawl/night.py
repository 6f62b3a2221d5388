"""One night's crawl of account histories, in the order in which the day's calls are best spent."""

from collections.abc import Callable
from datetime import date

import polars as pl

from phish_assets.crawl import ACTIONS
from phish_assets.crawl.checkpoints import CONFIRMED_AFTER, PENDING, Checkpoint, State
from phish_assets.crawl.context import CrawlContext, connect
from phish_assets.crawl.health import CrawlReport
from phish_assets.crawl.histories import Histories
from phish_assets.crawl.sampling import sample_normal_accounts
from phish_assets.sources.live.failures import OutOfCalls, SourceError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.load import load
from phish_assets.store.locks import locked
from phish_assets.store.warehouse import named_query, query

# See due_accounts.sql.
_LAST_URGENT_TIER = 2  # watched accounts, new labels, new candidates
_CALL_DATA_TIER = 6  # histories that are current, but lack call data

_SCANNED_SINCE_THE_LAST_CRAWL = """
SELECT coalesce(sum(blocks_scanned), 0)::BIGINT, coalesce(sum(candidates_found), 0)::BIGINT FROM scan_runs
WHERE crawl_date = $day AND finished_at > ALL (SELECT finished_at FROM crawls)
"""


def crawl(home: Home, day: date, settings: LiveSettings, tell: Callable[[str], None] = lambda _: None) -> CrawlReport:
    """Fetch what is due and sample normal accounts, and return the report.

    What a later night can make up for goes into its `problems`. A refusal or an outage raises, after all that was
    fetched has landed.
    """
    with locked(home, "crawl"), connect(home, day, settings) as context:
        load(home, day)  # an imported account is followed once its coverage is loaded
        report, histories = CrawlReport(), Histories(context)
        report.blocks_scanned, report.candidates_found = query(home, _SCANNED_SINCE_THE_LAST_CRAWL, day=day).row(0)
        try:
            _crawl(context, histories, report, tell)
        except OutOfCalls as error:
            context.note("Nothing was fetched", error)
        except BaseException as error:
            context.problems.append(str(error) if isinstance(error, SourceError) else "The crawl was interrupted.")
            raise
        finally:
            cut_short = histories.accounts(State.cut_short)
            behind = cut_short | histories.accounts(State.failed) | histories.accounts(State.unfinished)
            report.accounts_fetched = len(histories.accounts(State.whole) - behind)
            report.accounts_cut_short = len(cut_short)
            report.transactions_fetched = histories.rows["transactions"]
            report.transfers_fetched = histories.rows.total() - report.transactions_fetched
            report.save(context)
        return report


def _crawl(context: CrawlContext, histories: Histories, report: CrawlReport, tell: Callable[[str], None]) -> None:
    report.finalized_block, report.finalized_time = context.finalized
    due = _due(context)
    urgent = due.filter(pl.col("tier") <= _LAST_URGENT_TIER)
    tell(f"Fetching {urgent['address'].n_unique():,} watched or new accounts, up to block {report.finalized_block:,}.")
    histories.fetch(Checkpoint.from_rows(urgent))

    if context.settings.normal_samples_per_night and (context.node or context.explorer.has_proxy):
        tell("Sampling normal accounts.")
        report.normals_sampled = sample_normal_accounts(context)
        due = _due(context) if report.normals_sampled else due
    elif context.settings.normal_samples_per_night:
        context.problems.append(
            "This explorer serves no blocks, so no normal account was sampled. Set PHISH_RPC_URL to a working node, or "
            "set PHISH_NORMAL_SAMPLES_PER_NIGHT to 0."
        )

    rest = [point for point in Checkpoint.from_rows(due) if point.key not in histories.reached]
    needed = set(due.filter(pl.col("tier") != _CALL_DATA_TIER).select("address", "kind").rows())
    tell(f"Fetching {len({point.address for point in rest}):,} more accounts.")
    histories.fetch([point for point in rest if point.key in needed])
    histories.fetch([point for point in rest if point.key not in needed])  # only with calls that nothing else wants

    waiting = histories.accounts(State.unfinished) | {address for address, _ in needed - histories.reached.keys()}
    failed = [point for point in histories.reached.values() if point.state == State.failed]
    report.accounts_left = len(waiting | histories.accounts(State.failed))
    if waiting:
        pending = {PENDING} & {point.problem for point in histories.reached.values()}
        causes = filter(None, [*histories.given_up.values(), *pending, context.explorer.endpoint.stopped])
        context.problems.append(f"{len(waiting):,} accounts are left for the next night. {' '.join(map(str, causes))}")
    if failed:
        context.problems.append(
            f"{len(histories.accounts(State.failed)):,} accounts failed and will be tried again, such as "
            f"{failed[0].address}, for its {failed[0].rows_name}. {failed[0].problem}"
        )


def _due(context: CrawlContext) -> pl.DataFrame:
    most = context.settings.max_account_transactions
    limits = {"finalized_block": context.finalized.number, "max_transactions": most, "kinds": list(ACTIONS)}
    limits["confirmed_after"] = context.home.chain.blocks_in(CONFIRMED_AFTER)
    return query(context.home, named_query("due_accounts"), day=context.day, **limits)
