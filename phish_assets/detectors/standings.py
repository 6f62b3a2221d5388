"""What lists and analysts say of each address. `store.standings` reads it, and everything else asks this."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl
from polars import col

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.facts import conform
from phish_assets.frames import among

_TEXTS = ["address", "name", "lists", "listed_by", "note", "author", "known_label", "analyst_label", "list_label"]
STANDINGS = pl.Schema(
    dict.fromkeys([*_TEXTS, "listing", "standing"], pl.String())
    | {"sanctioned": pl.Boolean(), "service": pl.Boolean(), "labelled_on": pl.Date()}
)

_sanctioned, _service = col("sanctioned").fill_null(False), col("service").fill_null(False)
_confirmed, _dismissed = (col("analyst_label").eq_missing(label) for label in ("phishing", "normal"))
# Guilt starts here, and is withdrawn here. A service that a list accuses is in doubt, and passes on no guilt.
is_phishing = _confirmed | (col("listed_by").is_not_null() & ~_dismissed & ~_service)
is_blocked = _sanctioned | is_phishing
is_cleared = (_dismissed | _service) & ~is_blocked


@dataclass(frozen=True, eq=False)
class Standings:
    """`rows` has one row of STANDINGS for each address. `flagged` are the accounts with a finding, for pages."""

    rows: pl.DataFrame = field(default_factory=STANDINGS.to_frame)
    chain: Chain = MAINNET
    flagged: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))

    @classmethod
    def of(cls, listed: Iterable[str] = (), services: Iterable[str] = (), chain: Chain = MAINNET) -> "Standings":
        """Return the standings that one list of phishing addresses and one of services give."""
        labels = pl.DataFrame({"address": list(listed)}, {"address": pl.String}).with_columns(label=pl.lit("phishing"))
        names = pl.DataFrame({"address": list(services)}, {"address": pl.String})
        return cls(chain=chain).with_lists(labels, names.with_columns(name=pl.lit("a service"), service=True))

    @cached_property
    def listed(self) -> pl.Series:
        """The addresses that are on a phishing list or confirmed, unless they are dismissed or known services."""
        return self.rows.filter(is_phishing)["address"]

    @cached_property
    def blocked(self) -> pl.Series:
        """The listed addresses, and the sanctioned ones."""
        return self.rows.filter(is_blocked)["address"]

    @cached_property
    def services(self) -> pl.Series:
        """The exchanges and other businesses that a list names, unless they are blocked."""
        return self.rows.filter(_service, ~is_blocked)["address"]

    @cached_property
    def cleared(self) -> pl.Series:
        """The services, and the addresses that an analyst dismissed."""
        return self.rows.filter(is_cleared)["address"]

    def about(self, addresses: Iterable[str]) -> pl.DataFrame:
        """Return a row for each address, also if nothing is said of it."""
        wanted = pl.Series("address", addresses, pl.String).drop_nulls().unique(maintain_order=True)
        said = self.rows.filter(among("address", wanted))
        rows = wanted.to_frame().join(said, on="address", how="left", maintain_order="left")
        return rows.with_columns(col("listing", "standing").fill_null("find"))

    def suspicions(self, addresses: Iterable[str]) -> pl.DataFrame:
        """Return each `address` with its `name`, and our `suspicion` of it if we have one."""
        suspicion = pl.coalesce(
            pl.when(_sanctioned).then(pl.lit("sanctioned")),
            pl.when(_confirmed).then(pl.lit("confirmed phishing")),
            pl.when(is_phishing).then(pl.lit("on a phishing list")),
            pl.when(among("address", self.flagged), ~is_cleared).then(pl.lit("flagged")),
        )
        return self.about(addresses).select("address", "name", suspicion=suspicion)

    def with_findings(self, findings: pl.DataFrame) -> "Standings":
        """Return these with the accused of some findings counted as flagged."""
        return replace(self, flagged=pl.concat([self.flagged, findings["address"]]))

    def with_lists(self, labels: pl.DataFrame, names: pl.DataFrame) -> "Standings":
        """Return these with the labels and names that came among a command's files."""
        if labels.is_empty() and names.is_empty():
            return self
        accused = pl.when(label="phishing").then(pl.lit("in the files given"))
        stated = labels.select("address", list_label="label", listed_by=accused)
        named = names.with_columns(sanctioned=col("name") == "Sanctioned")
        said = pl.concat(conform(rows, STANDINGS) for rows in (self.rows, stated, named)).group_by("address")
        flags = ["service", "sanctioned"]
        rows = said.agg(
            pl.exclude(*flags, "list_label").first(ignore_nulls=True), col(flags).any(), col("list_label").max()
        )
        listing = pl.coalesce(
            pl.when(list_label="phishing").then(pl.lit("listed")),
            pl.when("service").then(pl.lit("service")),
            pl.when(list_label="normal").then(pl.lit("listed_normal")),
            pl.lit("find"),
        )
        return replace(self, rows=conform(_with_standing(rows.with_columns(listing=listing)), STANDINGS))

    def with_labels(self, labels: pl.DataFrame) -> "Standings":
        """Return these under other rows of `analyst_labels`, without a visit to the store."""
        addresses = pl.concat([labels["address"], self.rows.drop_nulls("analyst_label")["address"]])
        changed = under_labels(self.about(addresses), labels).select(STANDINGS.names())
        return replace(self, rows=pl.concat([self.rows.remove(among("address", addresses)), changed]))


def under_labels(standings: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """Return rows that have the columns of STANDINGS, as they are under these labels."""
    labels = labels.rename({"label": "analyst_label"})
    unlabelled = standings.drop(labels.drop("address").columns)
    return _with_standing(unlabelled.join(labels, on="address", how="left", maintain_order="left"))


def _with_standing(rows: pl.DataFrame) -> pl.DataFrame:
    mine = col("analyst_label")
    unsure = pl.when(mine == "unsure", col("listing") != "listed").then(mine)
    decided = mine.replace_strict({"phishing": "confirmed", "normal": "dismissed"}, default=None)
    return rows.with_columns(
        standing=pl.coalesce(decided, unsure, "listing"),
        known_label=pl.coalesce(pl.when(mine != "unsure").then(mine), "list_label"),
    )
