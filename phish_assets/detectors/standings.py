"""What lists and analysts say of each address. `store.standings` reads it, and everything else asks this."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl
from polars import col

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.facts import TIME, conform
from phish_assets.frames import among

_OF_LISTS = ["name", "lists", "listed_by", "normal_by", "list_label", "list_kind"]
_OF_ANALYSTS = ["analyst_label", "analyst_kind", "note", "author", "reopened"]  # the last says what ended a dismissal
STANDINGS = pl.Schema(
    dict.fromkeys(
        ["address", *_OF_LISTS, *_OF_ANALYSTS, "known_label", "label_kind", "listing", "standing"], pl.String()
    )
    | {"sanctioned": pl.Boolean(), "service": pl.Boolean(), "labelled_on": pl.Date()}
)
_ACCUSATIONS = pl.Schema({"address": pl.String(), "listed_in": pl.List(pl.String), "listed_on": pl.Date()})
_DISMISSALS = pl.Schema({"address": pl.String(), "known": pl.List(pl.String), "stated_at": TIME})
_TIES = pl.Schema({"address": pl.String(), "peer": pl.String()})

_sanctioned, _service = col("sanctioned").fill_null(False), col("service").fill_null(False)
_confirmed, _dismissed = (col("analyst_label").eq_missing(label) for label in ("phishing", "normal"))
# Guilt starts here, and is withdrawn here. A service that a list accuses is in doubt, and passes on no guilt.
is_phishing = _confirmed | (col("listed_by").is_not_null() & ~_dismissed & ~_service)
is_blocked = _sanctioned | is_phishing
is_cleared = (_dismissed | _service) & ~is_blocked


@dataclass(frozen=True, eq=False)
class Standings:
    """`rows` has one row of STANDINGS for each address. `flagged` are the accounts with a finding, for pages.

    `ties` has the suspect behind each account that the last night flagged by a link. `accusations` has the stored
    phishing lists of each address, and `dismissals` what was known when each one that stands was given.
    """

    rows: pl.DataFrame = field(default_factory=STANDINGS.to_frame)
    chain: Chain = MAINNET
    flagged: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    ties: pl.DataFrame = field(default_factory=_TIES.to_frame)
    accusations: pl.DataFrame = field(default_factory=_ACCUSATIONS.to_frame)
    dismissals: pl.DataFrame = field(default_factory=_DISMISSALS.to_frame)
    _labelled: list[tuple[pl.DataFrame, "Standings"]] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def of_lists(cls, listings: pl.DataFrame, chain: Chain, flagged: pl.Series, ties: pl.DataFrame) -> "Standings":
        """Return the standings that the rows of `listings.sql` give, before any analyst has spoken."""
        accusations = conform(listings.drop_nulls("listed_in"), _ACCUSATIONS)
        return cls(_with_standing(listings), chain, flagged, conform(ties, _TIES), accusations)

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
        """Return these with the accused of all present findings as the flagged, in place of the last night's."""
        tied = self.ties.filter(among("peer", pl.concat([findings["address"], self.blocked])))
        return replace(self, flagged=pl.concat([findings["address"], tied["address"]]))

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
        return replace(self, rows=_with_standing(rows))

    def with_labels(self, history: pl.DataFrame) -> "Standings":
        """Return these under another history of labels. A dismissal does not cover a list that came after it."""
        for seen, labelled in self._labelled[:1]:
            if seen is history:
                return labelled
        labels = current_labels(history).join(self.accusations, on="address", how="left", maintain_order="left")
        unknown_lists = col("listed_in").list.set_difference("known").list.len() > 0
        is_later = pl.when(col("known").is_null()).then(col("listed_on") > col("labelled_on")).otherwise(unknown_lists)
        lapsed = ((col("label") == "normal") & is_later).fill_null(False)
        labels = labels.with_columns(
            analyst_label=pl.when(~lapsed).then("label"),
            analyst_kind="kind",
            reopened=pl.when(lapsed).then(pl.lit("a later listing")),
        )
        said = ["labelled_on", *_OF_ANALYSTS]
        addresses = pl.concat([labels["address"], self.rows.drop_nulls("labelled_on")["address"]])
        changed = self.about(addresses).drop(said).join(labels["address", *said], on="address", how="left")
        labelled = self._with_rows(changed, conform(labels.filter(analyst_label="normal"), _DISMISSALS))
        self._labelled[:] = [(history, labelled)]
        return labelled

    def without_labels(self, addresses: Iterable[str]) -> "Standings":
        """Return these as if no list or analyst had labelled some addresses. Their names stay."""
        is_erased = among("address", pl.Series(addresses, dtype=pl.String))
        kept = self.rows.filter(is_erased).select("address", "name", "service", "sanctioned")
        return self._with_rows(kept, self.dismissals.remove(is_erased))

    def reopening(self, addresses: pl.Series, cause: str) -> "Standings":
        """Return these without the dismissals of some addresses."""
        if addresses.is_empty():
            return self
        changed = self.about(addresses).with_columns(analyst_label=None, reopened=pl.lit(cause))
        return self._with_rows(changed, self.dismissals.remove(among("address", addresses)))

    def _with_rows(self, changed: pl.DataFrame, dismissals: pl.DataFrame) -> "Standings":
        others = self.rows.remove(among("address", changed["address"])) if changed.height else self.rows
        return replace(self, rows=pl.concat([others, _with_standing(changed)]), dismissals=dismissals)


def current_labels(history: pl.DataFrame) -> pl.DataFrame:
    """Return each address's newest statement, with the day that it was `labelled_on`, unless it takes a label back."""
    newest = history.sort("stated_at", "label").unique("address", keep="last", maintain_order=True)
    return newest.drop_nulls("label").with_columns(labelled_on=col("stated_at").dt.date())


def _with_standing(rows: pl.DataFrame) -> pl.DataFrame:
    listing = pl.coalesce(
        pl.when(list_label="phishing").then(pl.lit("listed")),
        pl.when("service").then(pl.lit("service")),
        pl.when(list_label="normal").then(pl.lit("listed_normal")),
        pl.lit("find"),
    )
    mine = col("analyst_label")
    unsure = pl.when(mine == "unsure", listing != "listed").then(mine)
    decided = mine.replace_strict({"phishing": "confirmed", "normal": "dismissed"}, default=None)
    return conform(rows, STANDINGS).with_columns(
        listing=listing,
        standing=pl.coalesce(decided, unsure, listing),
        known_label=pl.coalesce(pl.when(mine != "unsure").then(mine), "list_label"),
        label_kind=pl.coalesce("analyst_kind", "list_kind"),
    )
