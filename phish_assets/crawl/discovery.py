"""Finds, in scanned blocks, the unlabelled accounts that are worth a look, and the followed ones that have news."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, compress, zip_longest
from pathlib import Path
from typing import NamedTuple

import polars as pl

from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.chain.token_facts import Facts
from phish_assets.crawl.context import CrawlContext
from phish_assets.files import publish_folder, scratch_folder
from phish_assets.frames import among
from phish_assets.sources.live.failures import SourceError
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query, reading

DISCOVERY = "discovery"  # the source name of candidates

# In senders. Whom a phishing account pays is often its owner's next account; who pays one is mostly a victim.
_WEIGHT_OF_A_PHISHING_SENDER = 10
_WEIGHT_OF_A_PHISHING_RECEIVER = 2
_PRIORITY_OF_A_SUSPECT = 1_000_000  # of the best, so that suspects are fetched first and in the detectors' order
_LOOKS_PER_CANDIDATE = 3  # bounds the calls that contracts can waste
_WAITING = "head/leads"
_MOST_WAITING = 72  # hand-overs, which are hourly: a home may never run a night
_KIND_OF_STANDARD = {"erc721": "nft_transfers", "erc1155": "erc1155_transfers"}
# A transaction may move coins and tokens in ways that its block does not show.
_KINDS_OF_A_TRANSACTION = ["transactions", "internal_transfers", "token_transfers"]

_PHISHING = "SELECT address FROM labeled_accounts_on($day) WHERE label = 'phishing'"
_FOLLOWED = "SELECT address FROM followed_accounts_on($day)"
_RULED_OUT = f"""
{_FOLLOWED}
UNION SELECT address FROM known_accounts_on($day) WHERE service
UNION SELECT address FROM checkpoints WHERE state = 'cut_short'
"""


class Leads(NamedTuple):
    """What discovery needs of some blocks."""

    payments: pl.DataFrame  # who sent coins to whom: in a plain transfer, or in any way if one of them is phishing
    oversized: pl.DataFrame  # senders whose nonce shows that they would be cut short
    sightings: pl.DataFrame  # of followed accounts

    def save(self, folder: Path) -> None:
        for name, rows in self._asdict().items():
            rows.write_parquet(folder / f"{name}.parquet", statistics=False)

    @classmethod
    def load(cls, *folders: Path) -> "Leads":
        paths = ([folder / f"{name}.parquet" for folder in folders] for name in cls._fields)
        return cls(*(pl.read_parquet(each, glob=False, hive_partitioning=False).unique() for each in paths))


def leave_leads(home: Home, name: str, leads: Leads, suspects: Sequence[str]) -> None:
    """Leave the leads of blocks that were screened between nights for the next night's discovery."""
    with scratch_folder(home.root / _WAITING) as scratch:
        (draft := scratch / name).mkdir()
        leads.save(draft)
        (draft / "suspects.txt").write_text("\n".join(suspects))
        publish_folder(draft, home.root / _WAITING / name)
    for folder in waiting_leads(home)[:-_MOST_WAITING]:
        remove_folder(folder)


def waiting_leads(home: Home) -> list[Path]:
    return sorted((home.root / _WAITING).glob("[0-9]*"))


def load_suspects(folder: Path) -> Sequence[str]:
    return (folder / "suspects.txt").read_text().split()


def remove_folder(folder: Path) -> None:
    """Delete a folder so that a kill leaves all of it or nothing."""
    with scratch_folder(folder.parent) as scratch, suppress(FileNotFoundError):
        folder.rename(scratch / folder.name)


def lead_finder(context: CrawlContext) -> Callable[[Facts], Leads]:
    """Return the function from a piece's facts to its leads. It can be sent to a worker."""
    with reading(context.home):
        followed, phishing = (query(context.home, sql, day=context.day)["address"] for sql in (_FOLLOWED, _PHISHING))
    return partial(_leads, followed, phishing, context.settings.max_account_transactions)


def discover(
    context: CrawlContext, leads: Sequence[Leads], suspects: Sequence[Sequence[str]]
) -> dict[str, pl.DataFrame]:
    """Return the `sightings`, and the `candidates` for which the night has room. `suspects` are rankings."""
    home, day, settings = context.home, context.day, context.settings
    payments, oversized, sightings = (pl.concat(frames) for frames in zip(*leads, strict=True))
    with reading(home):
        found_today = query(home, "SELECT count(*) FROM candidates WHERE crawl_date = $day", day=day).item()
        ruled_out = {ZERO_ADDRESS, *oversized["address"], *query(home, _RULED_OUT, day=day)["address"]}
        phishing = query(home, _PHISHING, day=day)["address"]
    wanted = max(0, settings.candidates_per_night - found_today)
    best_first = pl.Series("address", chain.from_iterable(zip_longest(*suspects)), pl.String).drop_nulls()
    named = best_first.unique(maintain_order=True).to_frame().filter(~among("address", ruled_out))
    dealings = _dealings(payments.unique(), phishing)
    ranked = _rank(dealings, {*ruled_out, *named["address"]}, settings.candidate_min_senders)
    # Neither crowds the other out: each has half of the room, and whatever the other leaves.
    wallets = _best_wallets(context, ranked, wanted - min(named.height, (wanted + 1) // 2)).with_columns(suspect=False)
    accused = (
        named.head(wanted - wallets.height)
        .join(dealings, on="address", how="left", maintain_order="left")
        .fill_null(0)
        .with_columns(priority=_PRIORITY_OF_A_SUSPECT - pl.int_range(pl.len()), suspect=True)
    )
    return {
        "candidates": pl.concat([accused, wallets], how="vertical_relaxed"),
        "sightings": sightings.group_by("address", "kind").max().sort("address", "kind"),
    }


def _leads(followed: pl.Series, phishing: pl.Series, max_transactions: int, facts: Facts) -> Leads:
    sent = facts["transactions"].lazy().rename({"from_address": "sender", "to_address": "receiver"})
    # Transactions without value cost a stranger nearly nothing, so they prove no dealings.
    payments = sent.filter(
        pl.col("value_wei") > 0,
        ~pl.col("failed").fill_null(False),
        pl.col("sender") != pl.col("receiver"),
        (pl.col("kind") == "transfer") | among("sender", phishing) | among("receiver", phishing),
    )
    oversized = sent.filter(pl.col("nonce") >= max_transactions).select(address="sender")

    def sighted(rows: pl.DataFrame, kind: pl.Expr) -> pl.LazyFrame:
        parties = [rows.lazy().select("block_number", address=end, kind=kind) for end in ("from_address", "to_address")]
        return pl.concat(parties).filter(among("address", followed))

    token_kind = pl.col("standard").replace_strict(_KIND_OF_STANDARD, default="token_transfers")
    implied = pl.LazyFrame({"kind": _KINDS_OF_A_TRANSACTION})
    in_transactions = sighted(facts["transactions"], pl.lit(None)).drop("kind").join(implied, how="cross")
    sightings = pl.concat([in_transactions, sighted(facts["token_transfers"], token_kind)])
    return Leads(
        *pl.collect_all(rows.unique() for rows in (payments.select("sender", "receiver"), oversized, sightings))
    )


def _dealings(payments: pl.DataFrame, phishing: pl.Series) -> pl.DataFrame:
    """Return, for each account in distinct payments, how many paid it, and how many phishing accounts it dealt with."""
    paid = payments.group_by(address="receiver").agg(senders=pl.len(), phishing_senders=among("sender", phishing).sum())
    paying = payments.filter(among("receiver", phishing)).group_by(address="sender").len("phishing_receivers")
    return paid.join(paying, on="address", how="full", coalesce=True).fill_null(0)


def _rank(dealings: pl.DataFrame, ruled_out: Collection[str], min_senders: int) -> pl.DataFrame:
    """Return the accounts that many paid or that dealt with phishing accounts, best first."""
    with_phishing = (
        pl.col("phishing_senders") * _WEIGHT_OF_A_PHISHING_SENDER
        + pl.col("phishing_receivers") * _WEIGHT_OF_A_PHISHING_RECEIVER
    )
    return (
        dealings.filter((pl.col("senders") >= min_senders) | (with_phishing > 0), ~among("address", ruled_out))
        .with_columns(priority=pl.col("senders") + with_phishing)
        .sort("priority", "address", descending=[True, False])
    )


def _best_wallets(context: CrawlContext, ranked: pl.DataFrame, wanted: int) -> pl.DataFrame:
    """Return the first accounts that are not contracts, which many senders pay for reasons of their own."""
    contracts: list[str] = []
    unasked = ranked["address"].head(wanted * _LOOKS_PER_CANDIDATE).to_list()
    looked_at, missing = len(unasked), wanted
    for source in context.block_sources:
        # If the calls fail, better to fetch a contract in vain than to lose what the scan found.
        with suppress(SourceError):
            while unasked and missing:
                with source.endpoint.map_concurrently(source.is_contract, unasked[:missing]) as answers:
                    found = list(compress(unasked, answers))
                contracts, unasked, missing = contracts + found, unasked[missing:], len(found)
    return ranked.head(looked_at).filter(~among("address", contracts)).head(wanted)
