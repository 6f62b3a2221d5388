"""The payments around some accounts, and what is said of those who take part."""

from contextlib import suppress
from datetime import date
from functools import cached_property

import polars as pl
from polars import col

from phish_assets.chain.facts import GENESIS, TIME, ZERO_ADDRESS
from phish_assets.chain.token_facts import Facts
from phish_assets.code_version import code_version
from phish_assets.detectors.standings import Standings, is_blocked
from phish_assets.engine.assessment import Assessment
from phish_assets.frames import among
from phish_assets.investigation.ledger import Ledger
from phish_assets.investigation.payment_graph import MIN_COUNTED_USD, MOST_PAYEES, PAIRS, PaymentGraph, ids_of
from phish_assets.store.derived_files import UNREADABLE, read_table, write_table
from phish_assets.store.home import Home

MOST_TRANSACTIONS = 5  # that are cited for one pair of accounts
NOBODY = pl.Series([ZERO_ADDRESS, GENESIS])  # they stand for minting and burning
_PAIR, _CITATIONS = ["payer", "payee"], "citations.parquet"
_CITED = pl.Schema(dict.fromkeys([*_PAIR, "version", "hash"], pl.String()) | {"digest": pl.Int64(), "block_time": TIME})


class Network:
    """It knows what the home knew by a date, and what the assessed files hold. Nothing is read until it is needed.

    `pairs` has every dealing above dust of the accounts loaded so far, by address.
    """

    def __init__(
        self, home: Home, standings: Standings, flagged: pl.Series, day: date | None = None, facts: Facts | None = None
    ) -> None:
        self.home, self.day, self.standings = home, day, standings
        self._facts, self._flagged = facts, flagged
        self.pairs = pl.DataFrame(schema={**PAIRS, "payer": pl.String, "payee": pl.String})
        self._loaded = pl.Series(dtype=pl.UInt64)

    @classmethod
    def of(cls, assessment: Assessment, home: Home, day: date | None = None) -> "Network":
        return cls(home, assessment.standings, assessment.judgement.suspects, day, assessment.facts)

    @cached_property
    def graph(self) -> PaymentGraph:
        stored = PaymentGraph.of_store(self.home, self.day)
        return stored if self._facts is None else PaymentGraph.of_facts(self._facts, self.home, stored)

    @cached_property
    def suspects(self) -> pl.DataFrame:
        return _suspects_among(self.standings, self._flagged)

    # These compare ids, since a set of a hundred thousand addresses is slow to build each time.
    def is_suspect(self, column: str) -> pl.Expr:
        return among(col(column).hash(), self._suspect_ids)

    def is_cleared(self, column: str) -> pl.Expr:
        return among(col(column).hash(), self._cleared_ids)

    def is_held(self, column: str) -> pl.Expr:
        return among(col(column).hash(), self.graph.held_ids)

    @cached_property
    def _suspect_ids(self) -> pl.Series:
        return ids_of(self.suspects["address"])

    @cached_property
    def _cleared_ids(self) -> pl.Series:
        return ids_of(pl.concat([self.standings.cleared, NOBODY]))

    def load(self, *addresses: pl.Series) -> None:
        new = ids_of(pl.concat(addresses)).unique()
        if len(new := new.filter(~new.is_in(self._loaded.implode()))):
            found = self.graph.pairs.filter(among("payer", new) | among("payee", new)).filter(col("usd") > 0)
            found = found.remove(among("payer", self._loaded) | among("payee", self._loaded))
            named = found.with_columns(self.graph.addresses(found[end]) for end in ("payer", "payee"))
            self.pairs, self._loaded = pl.concat([self.pairs, named]), pl.concat([self._loaded, new])

    def profiles(self, *addresses: pl.Series) -> pl.DataFrame:
        """Return for each `address` in the graph what it was seen to receive and pay, and whether it is a `hub`.

        An exchange pays so many accounts that it shows as a hub, also when no list names it.
        """
        totals = self.graph.about(ids_of(pl.concat(addresses)).unique())
        return totals.with_columns(hub=(col("payees") > MOST_PAYEES) | self.is_cleared("address"))

    def users(self, addresses: pl.Series) -> pl.DataFrame:
        """Return the profiles of those that are no hub, with how many suspects and others paid each, over how long."""
        profiles = self.profiles(addresses).remove("hub")
        self.load(profiles["address"])
        paid = self.pairs.filter(among("payee", profiles["address"]), col("usd") >= MIN_COUNTED_USD)
        payers = paid.with_columns(suspect=self.is_suspect("payer")).group_by(address="payee")
        counts = payers.agg(suspect_payers=col("suspect").sum(), used_for=col("since").max() - col("since").min())
        users = profiles.join(counts, "address", "left").with_columns(col("suspect_payers").fill_null(0))
        return users.with_columns(other_payers=col("payers") - col("suspect_payers"))

    def largest_transfers(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Return the `hash` and the `block_time` of the largest transfers of each `payer` and `payee` that is loaded.

        Those of the store are kept, so that the facts are read again only for a pair that has changed.
        """
        wanted, path = self.pairs.join(pairs, _PAIR, "semi").select(*_PAIR, "digest"), self.home.datasets / _CITATIONS
        kept = _CITED.to_frame()
        with suppress(*UNREADABLE):
            kept = read_table(path).filter(version=code_version(Network))
        missing = wanted.join(kept, wanted.columns, "anti")
        if missing.height:
            kept = pl.concat([kept.join(missing, _PAIR, "anti"), self._read_largest(missing)])
            if self._facts is None:
                write_table(kept, path)
        return kept.join(wanted, wanted.columns, "semi").select(*_PAIR, "hash", "block_time")

    def _read_largest(self, pairs: pl.DataFrame) -> pl.DataFrame:
        ledgers = [] if self._facts is None else [Ledger.of_facts(self._facts, self.home.chain)]
        ledgers += [Ledger.of_store(self.home, self.day)] if self.home.warehouse.exists() else []
        found = pl.concat(ledger.transfers(pairs["payee"].unique()).join(pairs, _PAIR) for ledger in ledgers)
        ordered = (
            found.drop_nulls("usd")
            .sort(-col("usd"), "block_time", "hash")
            .with_columns(version=pl.lit(code_version(Network)))
        )
        cited = ordered.select(*_CITED).unique(maintain_order=True)
        return cited.filter(pl.int_range(pl.len()).over(_PAIR) < MOST_TRANSACTIONS)


def _suspects_among(standings: Standings, flagged: pl.Series) -> pl.DataFrame:
    """Return each `address` from which guilt may travel one step, and the `cause`, in words."""
    cause = (
        pl.when(analyst_label="phishing")
        .then(pl.lit("confirmed as phishing"))
        .when("sanctioned")
        .then(pl.lit("sanctioned"))
        .otherwise(pl.lit("on a phishing list"))
    )
    blocked = standings.rows.filter(is_blocked).select("address", cause=cause, blocked=True)
    found = flagged.unique().to_frame("address")
    found = found.remove(among("address", pl.concat([standings.blocked, standings.cleared])))
    return pl.concat([blocked, found.with_columns(cause=pl.lit("flagged"), blocked=pl.repeat(False, pl.len()))])
