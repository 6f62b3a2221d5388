"""Normal accounts, drawn as the T2A2vec paper draws them: random senders on the days of phishing activity.

Each phishing account gets one normal account from one of its own days, so the date says nothing of the label.
"""

import random
import threading
from collections.abc import Sequence
from datetime import date, datetime, time

import polars as pl

from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.clock import now
from phish_assets.crawl.context import CrawlContext
from phish_assets.sources.live.failures import BadRequest, SourceError, TransientError
from phish_assets.sources.live.rpc import Block, RpcClient
from phish_assets.store.load import load
from phish_assets.store.recording import record
from phish_assets.store.warehouse import named_query, query

SAMPLED = "sampled"  # the source name of these labels
_BLOCKS_TRIED = 8
_CALLS_SET_ASIDE = 10  # per draw: twice what one costs, so that sampling leaves half of the day's calls

_SAMPLES = pl.Schema(
    {"phishing_address": pl.String(), "active_day": pl.Date(), "address": pl.String(), "block_number": pl.Int64()}
)
_LISTED = """
SELECT address FROM followed_accounts_on($day) UNION SELECT address FROM known_accounts_on($day)
UNION SELECT address FROM candidates UNION SELECT address FROM samples_facts
"""
Sample = tuple[str, date, str | None, int | None]


def sample_normal_accounts(services: CrawlContext) -> int:
    """Label tonight's sample as normal. Returns its size."""
    home, day = services.home, services.day
    drawn_today = query(home, "SELECT count(*) FROM samples_facts WHERE crawl_date = $day", day=day).item()
    affordable = services.explorer.meter.left() // _CALLS_SET_ASIDE
    wanted = min(services.settings.normal_samples_per_night - drawn_today, affordable)
    if wanted <= 0 or not services.chains or services.explorer.endpoint.stopped:
        return 0
    load(home, day)
    unmatched = query(home, named_query("unmatched_phishing"), day=day, wanted=wanted)
    sampler = _Sampler(services, {ZERO_ADDRESS, *query(home, _LISTED, day=day)["address"]})
    with services.explorer.endpoint.map_concurrently(sampler.draw, unmatched.rows()) as draws:
        samples = pl.DataFrame(list(filter(None, draws)), _SAMPLES, orient="row")
    labels = samples.drop_nulls("address").select(
        "address", label=pl.lit("normal"), note=pl.format("sent in block {}", "block_number"), stated_at=now()
    )
    record(home, SAMPLED, day, {"samples": samples, "labels": labels})
    if sampler.failure:
        services.note(f"{unmatched.height - samples.height:,} normal accounts are still to be sampled", sampler.failure)
    return labels.height


class _Sampler:
    def __init__(self, services: CrawlContext, taken: set[str]) -> None:
        self.failure: SourceError | None = None
        self._services = services
        self._chains = services.chains
        self._taken = taken
        self._claiming = threading.Lock()

    def draw(self, match: tuple[str, date]) -> Sample | None:
        """None if a call failed; the account then waits for another night."""
        # Pruned history is a matter of one day. Any other failure would meet every draw.
        if self.failure and not isinstance(self.failure, BadRequest):
            return None
        try:
            return *match, *self._sender_on(match[1], random.Random(match[0]))
        except SourceError as error:
            self.failure = error
            return None

    def _sender_on(self, day: date, chance: random.Random) -> tuple[str | None, int | None]:
        explorer, finalized = self._services.explorer, self._services.finalized
        first = explorer.block_at(datetime.combine(day, time.min), "after")
        end = datetime.combine(day, time.max)
        last = finalized.number if end >= finalized.time else min(finalized.number, explorer.block_at(end, "before"))
        numbers = range(first, last + 1)
        for number in chance.sample(numbers, min(_BLOCKS_TRIED, len(numbers))):
            block = _read_block(self._chains, number)
            # A sender with a higher nonce would only be cut short.
            most = self._services.settings.max_account_transactions
            senders = sorted({sent.sender for sent in block.transactions if sent.nonce < most})
            for sender in chance.sample(senders, len(senders)):
                if self._claim(sender) and not self._chains[0].is_contract(sender):
                    return sender, number
        return None, None

    def _claim(self, address: str) -> bool:
        with self._claiming:
            free = address not in self._taken
            self._taken.add(address)
            return free


def _read_block(chains: Sequence[RpcClient], number: int) -> Block:
    """Many nodes have dropped the old blocks that an explorer still has, and answer with an error or null."""
    try:
        return chains[0].blocks([number])[0]
    except (BadRequest, TransientError):
        if len(chains) == 1:
            raise
    return _read_block(chains[1:], number)
