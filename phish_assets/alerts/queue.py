"""A night's alerts, ranked and sorted into what needs review and what does not."""

import re
from dataclasses import dataclass, replace
from datetime import date, timedelta

import polars as pl

from phish_assets.detectors import registry
from phish_assets.detectors.standings import under_labels
from phish_assets.errors import PhishError
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query

ALERT_ID = re.compile(r"A-[0-9a-f]{10}", re.IGNORECASE)
CAMPAIGN_ID = re.compile(r"C-[0-9a-f]+", re.IGNORECASE)
ACTIVE_WITHIN = timedelta(days=30)  # a scam that is still running matters more than a surer one that is over
PIECE = pl.coalesce("campaign", "address")  # a campaign's alerts are one piece of work

col = pl.col
_status, _standing = col("status"), col("standing")
_flagged, _unreviewed = _status != "cleared", _standing.is_in(["find", "listed_normal"])
_to_review = _unreviewed & ~col("planted")
_taken_by_a_list = col("newly_listed") & _standing.is_in(["listed", "service"]) & ~col("planted")

# The parts of a night that `phish alerts --show`, the report and the desk choose from.
VIEWS = {
    "open": _flagged & _to_review,
    "new": (_status == "new") & _to_review,
    "changed": ((_status == "changed") & _to_review) | (_flagged & _taken_by_a_list),
    "cleared": ~_flagged & (_to_review | _taken_by_a_list),
    **{standing: _flagged & (_standing == standing) for standing in ("unsure", "confirmed", "dismissed", "listed")},
    "services": _flagged & (_standing == "service"),
    "planted": _flagged & _unreviewed & col("planted"),
    "all": _status.is_not_null(),
}


@dataclass(frozen=True)
class Queue:
    """`raised` has the columns of the SQL view `alerts`. `alerts` is that in the order of review, with the `rank` of
    each open alert; `merit` is its place if campaigns were not kept together."""

    night: date
    lists_as_of: date
    raised: pl.DataFrame
    alerts: pl.DataFrame

    @classmethod
    def of(cls, home: Home, night: date | None = None) -> "Queue":
        """Return a night with the lists that it knew, or by default the newest night with the lists of now."""
        nights = alert_nights(home)
        if not nights or (night and night not in nights):
            what, option = (f"{night} has not", f" --date {night}") if night else ("No night has", "")
            raise PhishError(
                f"{what} been run, or it was pruned, so there are no alerts. Start with `phish run{option}`."
            )
        night, lists_as_of = night or nights[-1], night or date.max
        raised = query(home, "FROM alerts_on($night, lists_as_of := $lists)", night=night, lists=lists_as_of)
        dismissed = query(home, "SELECT address FROM analyst_labels WHERE label = 'normal'")["address"]
        return cls(night, lists_as_of, raised, _ranked(raised, night, dismissed))

    def with_labels(self, labels: pl.DataFrame) -> "Queue":
        """Return this night under other rows of `analyst_labels`, without a visit to the store."""
        dismissed = labels.filter(label="normal")["address"]
        return replace(self, alerts=_ranked(under_labels(self.raised, labels), self.night, dismissed))

    def of_kind(self, kind: str) -> "Queue":
        """Return only the alerts that have a finding of this kind. They keep their ranks."""
        if kind not in (kinds := registry.kinds()):
            raise PhishError(f"There is no kind {kind}. Choose among {', '.join(kinds)}.")
        return replace(self, alerts=self.alerts.filter(col("kinds").list.contains(kind)))

    def members(self, campaign: str, labelled: bool) -> list[str]:
        """Return the addresses of a campaign's alerts that have a label, or else of those that wait for one."""
        members = self.alerts.filter(col("campaign").str.to_lowercase() == campaign.lower())
        chosen = members.filter(col("analyst_label").is_not_null() if labelled else VIEWS["open"] | VIEWS["unsure"])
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
            f"known services, {count['planted']:,} planted look-alikes, {count['unsure']:,} unsure, "
            f"{count['confirmed']:,} confirmed, {count['dismissed']:,} dismissed{contested}."
        )


def alert_nights(home: Home) -> list[date]:
    """Return the dates whose alerts have been raised, oldest first."""
    return query(home, "SELECT crawl_date FROM alert_nights ORDER BY 1")["crawl_date"].to_list()


def _ranked(alerts: pl.DataFrame, night: date, dismissed: pl.Series) -> pl.DataFrame:
    """Withdraw the links whose causes were all dismissed, and put each campaign's alerts behind its leading one."""
    withdrawn = col("causes").list.eval(pl.element().is_in(dismissed.implode())).list.all().fill_null(False)
    is_open = VIEWS["open"]
    by_merit = alerts.with_columns(
        status=pl.when(withdrawn).then(pl.lit("cleared")).otherwise(_status),
        change=pl.when(withdrawn).then(pl.lit("the account that it is tied to was dismissed")).otherwise("change"),
    ).sort(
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
    """Return the first alert of each campaign, with the others' addresses as `siblings`, and every lone alert."""
    others = alerts.group_by(PIECE.alias("piece"), maintain_order=True).agg(siblings=col("address").slice(1))
    return alerts.filter(PIECE.is_first_distinct()).with_columns(others["siblings"])


def addresses_of_alerts(home: Home, ids: list[str]) -> dict[str, str]:
    """Return the address behind each id, whichever night raised it."""
    known = "SELECT alert_id(address) AS id, address FROM (SELECT DISTINCT address FROM flagged_accounts)"
    wanted = "SELECT typed, address FROM (SELECT unnest($ids::VARCHAR[]) AS typed)"
    found = dict(query(home, f"{wanted} JOIN ({known}) ON upper(id) = upper(typed)", ids=ids).iter_rows())
    if unknown := [id for id in ids if id not in found]:
        raise PhishError(f"There is no alert {unknown[0]}. `phish alerts --show all` lists the newest night's.")
    return found
