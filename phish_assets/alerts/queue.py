"""A night's alerts, ranked and sorted into what needs review and what does not."""

import re
from dataclasses import dataclass, replace
from datetime import date, timedelta

import polars as pl

from phish_assets.alerts.raised import Raised, alert_nights, raised_now, raised_on
from phish_assets.detectors import registry
from phish_assets.detectors.dismissals import reopened_by
from phish_assets.detectors.standings import Standings
from phish_assets.errors import PhishError
from phish_assets.store.home import Home
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import query, user_query

ALERT_ID = re.compile(r"A-[0-9a-f]{10}", re.IGNORECASE)
CAMPAIGN_ID = re.compile(r"C-[0-9a-f]+", re.IGNORECASE)
ACTIVE_WITHIN = timedelta(days=30)  # a scam that is still running matters more than a surer one that is over
RECENT = timedelta(days=7)  # how long an attack on a watched account stays at the top
PIECE = pl.coalesce("campaign", "address")  # a campaign's alerts are one piece of work

col = pl.col
_status, _standing = col("status"), col("standing")
_flagged, _reopened = _status != "cleared", col("reopened").is_not_null()
_unreviewed = _standing.is_in(["find", "listed_normal"]) | _reopened
_NOW_LISTED = {
    "listed": "now on a phishing list",
    "listed_normal": "now listed as normal",
    "service": "now a known service",
}
_to_review = _unreviewed & ~col("planted")
_taken_by_a_list = col("newly_listed") & _standing.is_in(["listed", "service"]) & ~col("planted")

# The parts of a night that `phish alerts --show`, the report and the desk choose from.
VIEWS = {
    "open": _flagged & _to_review,
    "new": (_status == "new") & _to_review,
    "changed": ((_status == "changed") & _to_review) | (_flagged & _taken_by_a_list),
    "cleared": ~_flagged & (_to_review | _taken_by_a_list),
    **{
        standing: _flagged & (_standing == standing) & ~_reopened
        for standing in ("unsure", "confirmed", "dismissed", "listed")
    },
    "services": _flagged & (_standing == "service") & ~_reopened,
    "planted": _flagged & _unreviewed & col("planted"),
    "all": _status.is_not_null(),
}
# What a label for a whole campaign applies to. It overrides nobody's dismissal, not even a reopened one.
WAITING = (VIEWS["open"] | VIEWS["unsure"]) & ~_reopened


@dataclass(frozen=True)
class Queue:
    """`alerts` are the `raised` ones with their standings, in the order of review. Each open one has a `rank`, and
    `merit` is its place if campaigns were not kept together. `grounds` has the reasons of each of its findings."""

    raised: Raised
    standings: Standings
    alerts: pl.DataFrame

    @classmethod
    def of(cls, home: Home, night: date | None = None) -> "Queue":
        """Return a night with the lists that it knew, or by default the newest night's alerts as they stand now."""
        if night:
            return cls.under(raised_on(home, night), load_standings(home, night))
        raised = raised_now(home)
        return cls.under(raised, raised.standings)

    @classmethod
    def under(cls, raised: Raised, standings: Standings) -> "Queue":
        standings = reopened_by(standings, raised.findings).with_findings(raised.findings)
        grounds = raised.findings.sort(-col("score"), "kind").group_by("address").agg(grounds="reasons")
        alerts = raised.alerts.hstack(standings.about(raised.alerts["address"]).drop("address"))
        alerts = alerts.join(grounds, on="address", how="left")
        alerts = alerts.with_columns(col("grounds").fill_null(pl.concat_list("reasons")))
        return cls(raised, standings, _ranked(_with_list_changes(alerts), raised.night))

    @property
    def night(self) -> date:
        return self.raised.night

    def watch_hits(self, recent: bool = False) -> pl.DataFrame:
        """Return the attacks on watched accounts whose suspect still is one, all or those of the last days."""
        hits = self.raised.watch_hits
        hits = hits.filter(col("first_seen") > self.night - RECENT) if recent else hits
        suspects = self.standings.suspicions(hits["address"]).drop_nulls("suspicion")
        return hits.join(suspects, on="address", how="semi", maintain_order="left")

    def of_kind(self, kind: str) -> "Queue":
        """Return only the alerts that have a finding of this kind. They keep their ranks."""
        if kind not in (kinds := registry.kinds()):
            raise PhishError(f"There is no kind {kind}. Choose among {', '.join(kinds)}.")
        return replace(self, alerts=self.alerts.filter(col("kinds").list.contains(kind)))

    def members(self, campaign: str, labelled: bool) -> list[str]:
        """Return the addresses of a campaign's alerts that have a label, or else of those that wait for one."""
        members = self.alerts.filter(col("campaign").str.to_lowercase() == campaign.lower())
        chosen = members.filter(col("analyst_label").is_not_null() if labelled else WAITING)
        if chosen.is_empty():
            raise PhishError(f"Campaign {campaign} has no {'labelled' if labelled else 'open'} alert on {self.night}.")
        return chosen["address"].to_list()

    def view(self, name: str, budget: int | None = None) -> pl.DataFrame:
        """Return a part of the night. A budget goes first to each campaign's leading alert, and then to the others."""
        alerts = self.alerts.filter(VIEWS[name])
        if budget is None:
            return alerts
        by_turn = alerts.with_row_index("place").sort(~PIECE.is_first_distinct(), "place")
        return by_turn.head(budget).sort("place").drop("place")

    @property
    def counts(self) -> dict[str, int]:
        sums = {name: condition.sum() for name, condition in VIEWS.items() if name != "all"}
        return self.alerts.select(**sums).row(0, named=True)

    @property
    def contested(self) -> pl.DataFrame:
        """The alerts that an analyst dismissed although a list calls the account phishing."""
        return self.view("dismissed").filter(list_label="phishing")

    def summary(self, budget: int) -> str:
        count = self.counts
        cut = f", of which the budget admits {budget:,}" if count["open"] > budget else ""
        contested = f" ({self.contested.height:,} of them on a phishing list)" if self.contested.height else ""
        return (
            f"{self.night}: {count['open']:,} to review{cut}. {count['new']:,} new, {count['changed']:,} changed, "
            f"{count['cleared']:,} cleared. Kept apart: {count['listed']:,} already listed, {count['services']:,} "
            f"known services, {count['planted']:,} planted, {count['unsure']:,} unsure, "
            f"{count['confirmed']:,} confirmed, {count['dismissed']:,} dismissed{contested}."
        )


def answer_query(home: Home, sql: str) -> pl.DataFrame:
    """Run one statement that someone typed. In it, `alerts` and `alerts_on` have their standings and ranks."""
    views, nights = {}, alert_nights(home) if "alerts" in sql.lower() else []
    if nights:
        views["alerts"] = Queue.of(home).alerts
    if nights and "alerts_on" in sql.lower():
        views["alerts_on"] = pl.concat(Queue.of(home, day).alerts.with_columns(crawl_date=day) for day in nights)
    return user_query(home, sql, views)


def _with_list_changes(alerts: pl.DataFrame) -> pl.DataFrame:
    listing, earlier = col("listing"), col("earlier_listing")
    news = [
        pl.when(listing != earlier).then(listing.replace_strict(_NOW_LISTED, default="no longer on a list")),
        "reopened by " + col("reopened"),
    ]
    change = pl.concat_str("change", *news, separator="; ", ignore_nulls=True).replace("", None)
    return alerts.with_columns(
        change=change,
        status=pl.when(_status == "unchanged", change.is_not_null()).then(pl.lit("changed")).otherwise(_status),
        # It was open, and a list has taken it off the queue.
        newly_listed=earlier.is_in(["find", "listed_normal"]) & listing.is_in(["listed", "service"]),
    )


def _ranked(alerts: pl.DataFrame, night: date) -> pl.DataFrame:
    """Put each campaign's alerts behind its leading one."""
    is_open = VIEWS["open"]
    by_merit = alerts.sort(
        ~is_open,
        ~col("hits_watched"),
        ~col("urgent"),
        _standing == "listed_normal",
        (col("last_active") < night - ACTIVE_WITHIN).fill_null(True),
        -col("score"),
        "address",
        nulls_last=True,
    )
    pieces = by_merit.with_row_index("merit")
    ordered = pieces.sort(col("merit").min().over(is_open, PIECE), "merit")
    return ordered.with_columns(rank=pl.when(is_open).then(pl.int_range(1, pl.len() + 1)))


def pieces_of_work(alerts: pl.DataFrame) -> pl.DataFrame:
    """Return the first alert of each campaign, and every lone alert.

    `siblings` has the addresses of the others, and `waiting` those of them that wait for a label.
    """
    others = alerts.group_by(PIECE.alias("piece"), maintain_order=True).agg(
        siblings=col("address").slice(1), waiting=col("address").slice(1).filter(WAITING.slice(1))
    )
    return alerts.filter(PIECE.is_first_distinct()).with_columns(others["siblings", "waiting"])


def addresses_of_alerts(home: Home, ids: list[str]) -> dict[str, str]:
    """Return the address behind each id, whichever night raised it."""
    known = "SELECT alert_id(address) AS id, address FROM (SELECT DISTINCT address FROM flagged_accounts)"
    wanted = "SELECT typed, address FROM (SELECT unnest($ids::VARCHAR[]) AS typed)"
    found = dict(query(home, f"{wanted} JOIN ({known}) ON upper(id) = upper(typed)", ids=ids).iter_rows())
    if unknown := [id for id in ids if id not in found]:
        raise PhishError(f"There is no alert {unknown[0]}. `phish alerts --show all` lists the newest night's.")
    return found
