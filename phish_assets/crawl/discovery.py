"""Finds unlabelled accounts worth a look in the blocks that were finalized since the last scan."""

from collections.abc import Collection, Set
from contextlib import suppress
from datetime import timedelta
from itertools import compress
from typing import NamedTuple

import polars as pl

from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.crawl.context import CrawlContext
from phish_assets.sources.live.failures import SourceError
from phish_assets.sources.live.rpc import SENT, RpcClient
from phish_assets.store.recording import record
from phish_assets.store.warehouse import query

DISCOVERY = "discovery"  # the source name of candidates
FIRST_SCAN = timedelta(days=1)

# In senders. Whom a phishing account pays is often its owner's next account; who pays one is mostly a victim.
_WEIGHT_OF_A_PHISHING_SENDER = 10
_WEIGHT_OF_A_PHISHING_RECEIVER = 2
_LOOKS_PER_CANDIDATE = 3  # bounds the calls that contracts can waste

_POSITION = """
SELECT (SELECT max(last_block) FROM scans_facts), (SELECT count(*) FROM candidates WHERE crawl_date = $day)
"""
_RULED_OUT = """
SELECT address FROM known_accounts_on($day) WHERE service
UNION SELECT address FROM checkpoints WHERE state = 'cut_short'
"""


class Discovery(NamedTuple):
    blocks: int = 0
    candidates: int = 0
    active: Set[str] = frozenset()  # followed accounts that the blocks show to have something new


def discover(context: CrawlContext) -> Discovery:
    """Land the best candidates together with the scan's position."""
    home, day, settings, last = context.home, context.day, context.settings, context.finalized.number
    position, found_today = query(home, _POSITION, day=day).row(0)
    first_night = max(0, last + 1 - min(home.chain.blocks_in(FIRST_SCAN), settings.scan_limit))
    unscanned = range(first_night if position is None else position + 1, last + 1)
    wanted = settings.candidates_per_night - found_today
    if wanted <= 0 or not unscanned:
        return Discovery()
    if not context.block_sources:
        context.problems.append(f"{len(unscanned):,} blocks are left to scan: no source of blocks could be asked.")
        return Discovery()

    source = context.block_sources[0]
    listed = query(home, "SELECT address FROM labeled_accounts_on($day) WHERE label = 'phishing'", day=day)
    phishing = set(listed["address"])
    followed = set(query(home, "FROM followed_accounts_on($day)", day=day)["address"])
    # The other half of the calls is for the accounts that the scan finds.
    blocks, sent = _read(context, source, unscanned, min(settings.scan_limit, source.meter.left() // 2))
    oversized = sent.filter(pl.col("nonce") >= settings.max_account_transactions)["sender"]
    ruled_out = {ZERO_ADDRESS, *followed, *oversized, *query(home, _RULED_OUT, day=day)["address"]}
    # Transactions without value cost a stranger nearly nothing, so they prove no dealings.
    plain = ~pl.col("has_input") | _among("sender", phishing) | _among("receiver", phishing)
    payments = sent.filter("has_value", plain, pl.col("sender") != pl.col("receiver")).unique(["sender", "receiver"])
    candidates = _best_wallets(source, rank(payments, phishing, ruled_out, settings.candidate_min_senders), wanted)
    if blocks:
        scanned = pl.DataFrame({"first_block": [unscanned[0]], "last_block": [unscanned[blocks - 1]]})
        record(home, DISCOVERY, day, {"scans": scanned, "candidates": candidates})
    return Discovery(blocks, candidates.height, followed & {*sent["sender"], *sent["receiver"]})


def _read(context: CrawlContext, source: RpcClient, numbers: range, most: int) -> tuple[int, pl.DataFrame]:
    """Return how many blocks were read, up to the first that could not be, and their transactions."""
    batches = [numbers[:most][start : start + source.batch_size] for start in range(most)[:: source.batch_size]]
    read, sent, cause = 0, [SENT.to_frame()], "that is more than the day's calls or PHISH_SCAN_BLOCKS_PER_NIGHT allow."
    with source.endpoint.map_concurrently(source.transactions, filter(None, batches)) as answers:
        try:
            for rows, batch in zip(answers, batches, strict=False):
                read, sent = read + len(batch), [*sent, rows]
        except SourceError as error:
            context.note(f"{len(numbers) - read:,} blocks are left to scan", error)
            return read, pl.concat(sent)
    if read < len(numbers):
        context.problems.append(f"{len(numbers) - read:,} blocks are left to scan: {cause}")
    return read, pl.concat(sent)


def rank(payments: pl.DataFrame, phishing: Set[str], ruled_out: Set[str], min_senders: int) -> pl.DataFrame:
    """Return the accounts that many paid or that dealt with phishing accounts, best first."""
    paid = payments.group_by(address="receiver").agg(
        senders=pl.len(), phishing_senders=_among("sender", phishing).sum()
    )
    paying = payments.filter(_among("receiver", phishing)).group_by(address="sender").len("phishing_receivers")
    dealings = (
        pl.col("phishing_senders") * _WEIGHT_OF_A_PHISHING_SENDER
        + pl.col("phishing_receivers") * _WEIGHT_OF_A_PHISHING_RECEIVER
    )
    return (
        paid.join(paying, on="address", how="full", coalesce=True)
        .fill_null(0)
        .filter((pl.col("senders") >= min_senders) | (dealings > 0))
        .filter(~_among("address", ruled_out))
        .with_columns(priority=pl.col("senders") + dealings)
        .sort("priority", "address", descending=[True, False])
    )


def _best_wallets(source: RpcClient, ranked: pl.DataFrame, wanted: int) -> pl.DataFrame:
    """Return the first accounts that are not contracts, which many senders pay for reasons of their own."""
    contracts: list[str] = []
    unasked = ranked["address"].head(wanted * _LOOKS_PER_CANDIDATE).to_list()
    looked_at, missing = len(unasked), wanted
    # If the calls fail, better to fetch a contract in vain than to lose what the scan found.
    with suppress(SourceError):
        while unasked and missing:
            asked, unasked = unasked[:missing], unasked[missing:]
            with source.endpoint.map_concurrently(source.is_contract, asked) as answers:
                found = list(compress(asked, answers))
            contracts, missing = contracts + found, len(found)
    return ranked.head(looked_at).filter(~_among("address", contracts)).head(wanted)


def _among(column: str, addresses: Collection[str]) -> pl.Expr:
    return pl.col(column).is_in(pl.Series(list(addresses), dtype=pl.String).implode())
