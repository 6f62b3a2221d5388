"""Normal accounts, drawn as the T2A2vec paper draws them: random senders on the days of phishing activity.

Each phishing account gets one normal account from one of its own days, so the date says nothing of the label.
"""

import random
from collections.abc import Callable
from datetime import date, datetime, time

import polars as pl

from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.clock import now
from phish_assets.crawl.context import CrawlContext
from phish_assets.sources.live.endpoint import Answer, Item
from phish_assets.sources.live.failures import BadRequest, ConfigurationError, SourceError
from phish_assets.sources.live.rpc import RpcClient
from phish_assets.store.load import load
from phish_assets.store.recording import record
from phish_assets.store.warehouse import named_query, query

SAMPLED = "sampled"  # the source name of these labels
_BLOCKS_TRIED = 8
_CALLS_SET_ASIDE = 18  # per draw: twice what one costs with its history, so that half of the day's calls are left

_SAMPLES = pl.Schema(
    {"phishing_address": pl.String(), "active_day": pl.Date(), "address": pl.String(), "block_number": pl.Int64()}
)
_LISTED = """
SELECT address FROM followed_accounts_on($day) UNION SELECT address FROM known_accounts_on($day)
UNION SELECT address FROM candidates UNION SELECT address FROM samples_facts
"""
Sample = tuple[str, date, str | None, int | None]


def sample_normal_accounts(context: CrawlContext) -> int:
    """Label tonight's sample as normal, and return its size."""
    home, day = context.home, context.day
    drawn_today = query(home, "SELECT count(*) FROM samples_facts WHERE crawl_date = $day", day=day).item()
    affordable = context.explorer.meter.left() // _CALLS_SET_ASIDE
    wanted = min(context.settings.normal_samples_per_night - drawn_today, affordable)
    if wanted <= 0 or not context.block_sources or context.explorer.endpoint.stopped:
        return 0
    load(home, day)
    unmatched = query(home, named_query("unmatched_phishing"), day=day, wanted=wanted)
    sampler = _Sampler(context, {ZERO_ADDRESS, *query(home, _LISTED, day=day)["address"]})
    with context.explorer.endpoint.map_concurrently(sampler.draw, unmatched.rows()) as draws:
        samples = pl.DataFrame(list(filter(None, draws)), _SAMPLES, orient="row")
    labels = samples.drop_nulls("address").select(
        "address", label=pl.lit("normal"), note=pl.format("sent in block {}", "block_number"), stated_at=now()
    )
    record(home, SAMPLED, day, {"samples": samples, "labels": labels})
    if sampler.failure:
        context.note(f"{unmatched.height - samples.height:,} normal accounts are still to be sampled", sampler.failure)
    return labels.height


class _Sampler:
    def __init__(self, context: CrawlContext, taken: set[str]) -> None:
        self.failure: SourceError | None = None
        self._context = context
        self._taken: dict[str, object] = dict.fromkeys(taken)

    def draw(self, match: tuple[str, date]) -> Sample | None:
        """Return the draw, or None if a call failed. The account then waits for another night."""
        # Pruned history is a matter of one day. Any other failure would meet every draw.
        if self.failure and not isinstance(self.failure, BadRequest):
            return None
        try:
            return *match, *self._sender_on(match[1], random.Random(match[0]))
        except SourceError as error:
            self.failure = error
            return None

    def _sender_on(self, day: date, chance: random.Random) -> tuple[str | None, int | None]:
        explorer, finalized = self._context.explorer, self._context.finalized
        first = explorer.block_at(datetime.combine(day, time.min), "after")
        end = datetime.combine(day, time.max)
        last = finalized.number if end >= finalized.time else min(finalized.number, explorer.block_at(end, "before"))
        numbers = range(first, last + 1)
        for number in chance.sample(numbers, min(_BLOCKS_TRIED, len(numbers))):
            # A sender with a higher nonce would only be cut short.
            most = self._context.settings.max_account_transactions
            [block] = self._ask(RpcClient.blocks, [number])
            small = (sent for sent in block.transactions if int(sent.nonce or "0", 16) < most)
            senders = sorted({sent.from_address.lower() for sent in small})
            for sender in chance.sample(senders, len(senders)):
                claim = object()  # setdefault is atomic, so two threads never draw the same sender
                if self._taken.setdefault(sender, claim) is claim and not self._ask(RpcClient.is_contract, sender):
                    return sender, number
        return None, None

    def _ask(self, question: Callable[[RpcClient, Item], Answer], about: Item) -> Answer:
        """Return the first source's answer. Many nodes have dropped, or refuse, old blocks that an explorer has."""
        *first, last = self._context.block_sources or [self._context.node or self._context.explorer]
        for source in first:
            try:
                return question(source, about)
            except ConfigurationError:
                raise
            except SourceError:
                continue
        return question(last, about)
