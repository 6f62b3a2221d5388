"""A seeded simulated chain that grows day by day. Its figures say nothing about real accounts.

Each day a cohort of accounts is born. An account's whole life follows from the seed and its birthday, so any
span of days can be generated on its own, in any order, with the same result.
"""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel

from phish_assets.chain.facts import COVERAGE, LABELS, TIME, TRANSACTIONS, conform
from phish_assets.chain.token_facts import TOKEN_TRANSFERS
from phish_assets.sources.simulated_lives import COIN_ROLES, SAMPLED_ROLES, TOKEN_ROLES, Event, Life, made_up_hex
from phish_assets.sources.simulated_scenes import USDC, Stage, play

LONGEST_LIFE = 60  # days after its birth, or after it was sampled, in which an account may act
_DOLLARS_PER_ETH = 2500
_KINDS = {"phishing": "payment_scam"}  # of a cohort's labels


class _Member(NamedTuple):
    life: Life
    role: str
    born: float
    label: str | None
    reported: float  # the day on which a list gives the label


class SimulatedChain(BaseModel, frozen=True):
    """The first crawl, on `first_date`, brings the `backlog_days` before it; each later one brings a day.

    Beside each day's new accounts that are paid in ETH, there may be old ones that were sampled as normal on that
    day, and new ones that are paid in tokens. No list names the latter until `token_labels_after` days after
    `first_date`.
    """

    first_date: date
    seed: int = 7
    backlog_days: int = 75
    accounts_per_day: int = 12
    sampled_per_day: int = 0
    token_accounts_per_day: int = 0
    token_labels_after: int = 1

    def crawl(self, crawl_date: date) -> dict[str, pl.DataFrame]:
        """Return the facts that a crawl at the start of that date newly finds."""
        end = (crawl_date - self.first_date).days + self.backlog_days
        start = 0 if crawl_date == self.first_date else end - 1
        rows: list[dict[str, Any]] = []
        labels: list[dict[str, Any]] = []
        # The day on which the token labels arrive reaches back to every cohort.
        oldest = 0 if start == self._token_labels_day else max(0, start - LONGEST_LIFE - 1)
        for birthday in range(oldest, end):
            for life, _, born, label, reported in self._cohort(birthday):
                if label and start <= reported < end:
                    labels.append({"address": life.address, "label": label, "kind": _KINDS.get(label)})
                for number, event in enumerate(life.events):
                    is_new = event.day < LONGEST_LIFE and start <= born + max(event.day, 0) < end
                    if is_new and event.kind != "internal":  # an explorer's list of transactions leaves these out
                        rows.append(self._row(life.address, number, born, event))
        found = pl.DataFrame(rows, schema={"account": pl.String, **TRANSACTIONS})
        transactions, transfers = _with_tokens_apart(found)
        stage = self.scenes(crawl_date)
        facts, until = stage.facts(), pl.lit(self._moment(end) - timedelta(seconds=1), TIME)
        held = pl.DataFrame({"address": [*found["account"].unique(maintain_order=True), *stage.cast]})
        coverage = conform(held.with_columns(until=until, complete=True), COVERAGE)
        with_tokens = coverage.filter(pl.col("address").is_in([*found.filter(kind="token")["account"], *stage.cast]))
        kinds = pl.DataFrame({"kind": ["token_transfers", "internal_transfers", "approvals", "calls"]})
        return facts | {
            "transactions": pl.concat([transactions, facts["transactions"]], how="diagonal"),
            "token_transfers": pl.concat([conform(transfers, TOKEN_TRANSFERS), facts["token_transfers"]]),
            "coverage": coverage,
            "fact_coverage": kinds.join(with_tokens, how="cross"),
            "labels": conform(pl.DataFrame(labels), LABELS),
            "case_labels": pl.DataFrame({"address": [*stage.culprits], "kind": [*stage.culprits.values()]}),
        }

    def scenes(self, crawl_date: date) -> Stage:
        """Return the scenes of the day before that date. No list names their culprits, so they stay finds."""
        day = (crawl_date - self.first_date).days + self.backlog_days - 1
        return play(self.seed, day, self._moment(day))

    def roles(self, crawl_date: date) -> pl.DataFrame:
        """Return the true `role` of each `address` that was born or sampled before that date."""
        days = range((crawl_date - self.first_date).days + self.backlog_days)
        rows = [(member.life.address, member.role) for birthday in days for member in self._cohort(birthday)]
        return pl.DataFrame(rows, {"address": pl.String, "role": pl.String}, orient="row")

    @property
    def _token_labels_day(self) -> int:
        return self.backlog_days + self.token_labels_after - 1

    def _cohort(self, birthday: int) -> Iterator[_Member]:
        random = np.random.default_rng([self.seed, birthday])
        for roles, count, first_report in (
            (COIN_ROLES, self.accounts_per_day, 0),
            (SAMPLED_ROLES, self.sampled_per_day, 0),
            (TOKEN_ROLES, self.token_accounts_per_day, self._token_labels_day),
        ):
            for choice in random.choice(len(roles), count, p=[share for share, _ in roles.values()]):
                life, role = Life("0x" + random.bytes(20).hex(), random), list(roles)[choice]
                role(life)
                born, label = birthday + random.random(), "phishing" if roles[role][1] else "normal"
                # Accounts that no list ever names are the ones that the detector is there to find.
                is_named = random.random() < 0.9
                reported = max(born + random.uniform(2, 8), first_report)
                yield _Member(life, role.__name__, born, label if is_named else None, reported)

    def _moment(self, day: float) -> datetime:
        start = datetime.combine(self.first_date - timedelta(days=self.backlog_days), time.min)
        return start + timedelta(seconds=int(day * 86_400) // 12 * 12)

    def _row(self, account: str, number: int, born: float, event: Event) -> dict[str, Any]:
        digest, day = made_up_hex(f"{account} {number}", 64), born + event.day
        return {
            "account": account,
            "hash": digest,
            "block_number": int(day * 7200) if day >= 0 else None,  # blocks are numbered from the backlog on
            "block_time": self._moment(day),
            "from_address": event.sender,
            "to_address": event.receiver,
            "created_address": None if event.receiver else digest[:42],
            "value_wei": round(event.eth * 1e9) * 10**9,
            "value_exact": True,
            "fee_wei": (21_000 if event.kind == "transfer" else 90_000) * (5 + int(digest[-1], 16)) * 10**9,
            "kind": event.kind,
            "failed": event.kind == "call" and digest[-2] == "0",
        }


def _with_tokens_apart(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the transactions and the token transfers. Only its sender has the call that makes a transfer."""
    tokens, wei = rows.filter(kind="token"), pl.col("value_wei")
    calls = tokens.filter(from_address=pl.col("account")).with_columns(
        to_address=pl.lit(USDC), value_wei=wei - wei, kind=pl.lit("call")
    )
    units = (wei.cast(pl.Float64) / 1e12 * _DOLLARS_PER_ETH).round().cast(pl.Int64)
    transfers = tokens.with_columns(
        token=pl.lit(USDC), standard=pl.lit("erc20"), amount=units, amount_exact=True, log_index=0, occurrence=1
    )
    return pl.concat([rows.remove(kind="token"), calls]), transfers
