"""The payments around some accounts, read from a ledger as they are needed."""

from functools import cached_property

import polars as pl

from phish_assets.chain.facts import GENESIS, ZERO_ADDRESS
from phish_assets.detectors.standings import Standings, is_blocked, is_cleared
from phish_assets.frames import among
from phish_assets.investigation.ledger import PAIRS, Ledger

# Sizes are multiples of roughly 100 US dollars, which is 0.04 ETH.
DUST = 0.025
SUBSTANCE = 6.25  # anyone can send less than this to anyone, so it proves nothing about its receiver
MOST_PAYEES = 40  # an account that pays more is a hub

col = pl.col


class Network:
    """`pairs` has every dealing above dust of the accounts loaded so far."""

    def __init__(self, ledger: Ledger, standings: Standings, flagged: pl.Series) -> None:
        self.ledger, self.standings, self._flagged = ledger, standings, flagged
        self.pairs = PAIRS.to_frame()
        self._loaded = pl.Series(dtype=pl.String)

    @cached_property
    def suspects(self) -> pl.DataFrame:
        return _suspects_among(self.standings.rows, self._flagged)

    @cached_property
    def cleared(self) -> pl.Series:
        return pl.concat([self.standings.cleared, pl.Series([ZERO_ADDRESS, GENESIS])])

    def is_suspect(self, column: str) -> pl.Expr:
        return among(column, self.suspects["address"])

    def load(self, *addresses: pl.Series) -> None:
        new = pl.concat(addresses).unique()
        new = new.filter(~new.is_in(self._loaded.implode()))
        if len(new):
            known = among("payer", self._loaded) | among("payee", self._loaded)
            self.pairs = pl.concat([self.pairs, self.ledger.pairs(new, DUST).remove(known)])
            self._loaded = pl.concat([self._loaded, new])

    def profiles(self, *addresses: pl.Series) -> pl.DataFrame:
        """Return for each `address` what it was seen to receive and pay, by how many, and whether it is a `hub`.

        An exchange pays so many accounts that it shows as a hub, also when no list names it.
        """
        wanted = pl.concat(addresses).unique().alias("address")
        self.load(wanted)
        # Small payments are not counted, or a scam could pose as a hub for a few cents.
        counts, from_suspect = col("size") >= 1, self.is_suspect("payer")
        received = self.pairs.filter(among("payee", wanted)).group_by(address="payee")
        paid = self.pairs.filter(among("payer", wanted)).group_by(address="payer")
        received_totals = received.agg(
            received=col("size").sum(),
            suspect_payers=(counts & from_suspect).sum(),
            other_payers=(counts & ~from_suspect).sum(),
            used_for=col("since").filter(counts).max() - col("since").filter(counts).min(),
        )
        paid_totals = paid.agg(paid=col("size").sum(), payees=counts.sum())
        totals = wanted.to_frame().join(received_totals, "address", "left").join(paid_totals, "address", "left")
        hub = (col("payees") > MOST_PAYEES) | among("address", self.cleared)
        return totals.with_columns(pl.exclude("address", "used_for").fill_null(0)).with_columns(hub=hub)


def _suspects_among(standings: pl.DataFrame, flagged: pl.Series) -> pl.DataFrame:
    """Return each `address` from which guilt may travel one step, and the `cause`, in words."""
    cause = (
        pl.when(analyst_label="phishing")
        .then(pl.lit("confirmed as phishing"))
        .when("sanctioned")
        .then(pl.lit("sanctioned"))
        .otherwise(pl.lit("on a phishing list"))
    )
    blocked = standings.filter(is_blocked).select("address", cause=cause, blocked=True)
    spoken_for = standings.filter(is_blocked | is_cleared)
    found = flagged.unique().to_frame("address").join(spoken_for, on="address", how="anti")
    return pl.concat([blocked, found.with_columns(cause=pl.lit("flagged"), blocked=pl.repeat(False, pl.len()))])
