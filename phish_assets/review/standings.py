"""What lists, analysts and the newest night say of each address. It is read once, and then asked often."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import conform
from phish_assets.detectors.finding import Context
from phish_assets.investigation.standings import STANDINGS
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query, reading

_TEXTS = ["address", "name", "lists", "listed_by", "note", "author", "known_label", "analyst_label", "list_label"]
_ROWS = pl.Schema(
    dict.fromkeys([*_TEXTS, "listing", "standing"], pl.String())
    | {"sanctioned": pl.Boolean(), "service": pl.Boolean(), "labelled_on": pl.Date()}
)
_FLAGGED = """
SELECT address FROM flagged_accounts
WHERE crawl_date = (SELECT max(crawl_date) FROM alert_nights WHERE crawl_date <= $day)
"""
col = pl.col


@dataclass(frozen=True)
class Standings:
    """`rows` are those of the SQL macro `standings_on`."""

    rows: pl.DataFrame
    flagged: pl.Series

    @classmethod
    def of(cls, home: Home, night: date | None = None) -> "Standings":
        """Return them as a night knew the lists, or as they are now. A home without a store stays without one."""
        if not home.warehouse.exists():
            return cls(_ROWS.to_frame(), pl.Series(dtype=pl.String))
        with reading(home):
            rows = query(home, "FROM standings_on($day)", day=night or date.max)
            return cls(conform(rows, _ROWS), query(home, _FLAGGED, day=night or date.max)["address"])

    def with_labels(self, labels: pl.DataFrame) -> "Standings":
        """Return these under other rows of `analyst_labels`, without a visit to the store."""
        addresses = pl.concat([labels["address"], self.rows.drop_nulls("analyst_label")["address"]])
        changed = under_labels(self.about(addresses), labels).select(_ROWS.names())
        return replace(self, rows=pl.concat([self.rows.remove(col("address").is_in(addresses.implode())), changed]))

    def about(self, addresses: Iterable[str]) -> pl.DataFrame:
        """Return a row for each address, also if nothing is said of it."""
        wanted = pl.Series("address", addresses, pl.String).drop_nulls().unique(maintain_order=True)
        said = self.rows.filter(col("address").is_in(wanted.implode()))
        rows = wanted.to_frame().join(said, on="address", how="left", maintain_order="left")
        return rows.with_columns(col("listing", "standing").fill_null("find"))

    def suspicions(self, addresses: Iterable[str]) -> pl.DataFrame:
        """Return each `address` with its `name`, and our `suspicion` of it if we have one."""
        standing = col("standing")
        is_flagged = col("address").is_in(self.flagged.implode()) & ~standing.is_in(["dismissed", "service"])
        suspicion = pl.coalesce(
            pl.when("sanctioned").then(pl.lit("sanctioned")),
            standing.replace_strict({"confirmed": "confirmed phishing", "listed": "on a phishing list"}, default=None),
            pl.when(is_flagged).then(pl.lit("flagged")),
        )
        return self.about(addresses).select("address", "name", suspicion=suspicion)

    def with_findings(self, findings: pl.DataFrame) -> "Standings":
        """Return these with the accused of some findings counted as flagged."""
        return replace(self, flagged=pl.concat([self.flagged, findings["address"]]))

    def for_detectors(self, chain: Chain) -> Context:
        listed = frozenset(self.rows.filter(known_label="phishing")["address"].to_list())
        return Context(chain, frozenset(self.rows.filter("service")["address"].to_list()) - listed, listed)

    def for_decisions(self) -> pl.DataFrame:
        flags = col("service", "sanctioned").fill_null(False)
        return conform(self.rows.with_columns(flags, analyst="analyst_label"), STANDINGS)


def under_labels(standings: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """Return rows that have the columns of `standings_on`, as that macro gives them under these labels."""
    mine, labels = col("analyst_label"), labels.rename({"label": "analyst_label"})
    joined = standings.drop(labels.drop("address").columns).join(
        labels, on="address", how="left", maintain_order="left"
    )
    unsure = pl.when(mine == "unsure", col("listing") != "listed").then(mine)
    decided = mine.replace_strict({"phishing": "confirmed", "normal": "dismissed"}, default=None)
    return joined.with_columns(
        standing=pl.coalesce(decided, unsure, "listing"),
        known_label=pl.coalesce(pl.when(mine != "unsure").then(mine), "list_label"),
    )
