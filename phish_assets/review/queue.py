"""A night's alerts, ranked and sorted into what needs review and what does not."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from phish_assets.errors import PhishError
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query

_status, _standing = pl.col("status"), pl.col("standing")
_flagged, _to_review = _status != "cleared", _standing.is_in(["find", "listed_normal"])

# The parts of a night that `phish alerts --show` and the report choose from.
VIEWS = {
    "open": _flagged & _to_review,
    **{status: (_status == status) & _to_review for status in ("new", "changed", "cleared")},
    **{standing: _flagged & (_standing == standing) for standing in ("listed", "confirmed", "dismissed")},
    "services": _flagged & (_standing == "service"),
    "all": pl.lit(True),
}


@dataclass(frozen=True)
class Queue:
    """`alerts` has the columns of the SQL view of that name, and the `rank` of each open alert."""

    night: date
    lists_as_of: date
    alerts: pl.DataFrame

    @classmethod
    def of(cls, home: Home, night: date | None = None) -> "Queue":
        """A night with the lists that it knew, or by default the newest night with the lists of now."""
        nights = query(home, "SELECT crawl_date FROM alert_nights ORDER BY 1")["crawl_date"].to_list()
        if not nights or (night and night not in nights):
            what, option = (f"{night} has not", f" --date {night}") if night else ("No night has", "")
            raise PhishError(
                f"{what} been run, or it was pruned, so there are no alerts. Start with `phish run{option}`."
            )
        night, lists_as_of = night or nights[-1], night or date.max
        alerts = query(home, "FROM alerts_on($night, lists_as_of := $lists)", night=night, lists=lists_as_of)
        is_open = VIEWS["open"]
        ranked = alerts.sort(
            ~is_open, _standing == "listed_normal", -pl.col("score"), "address", nulls_last=True
        ).with_columns(rank=pl.when(is_open).then(pl.int_range(1, pl.len() + 1)))
        return cls(night, lists_as_of, ranked)

    def view(self, name: str, budget: int | None = None) -> pl.DataFrame:
        return self.alerts.filter(VIEWS[name]).slice(0, budget)

    @property
    def counts(self) -> dict[str, int]:
        return {name: self.view(name).height for name in VIEWS if name != "all"}

    @property
    def contested(self) -> pl.DataFrame:
        """Alerts that the analyst dismissed although a list calls the account phishing."""
        return self.view("dismissed").filter(list_label="phishing")

    def summary(self, budget: int) -> str:
        count = self.counts
        cut = f", of which the budget admits {budget:,}" if count["open"] > budget else ""
        contested = f" ({self.contested.height:,} of them on a phishing list)" if self.contested.height else ""
        return (
            f"{self.night}: {count['open']:,} to review{cut}. {count['new']:,} new, {count['changed']:,} changed, "
            f"{count['cleared']:,} cleared. Kept apart: {count['listed']:,} already listed, {count['services']:,} "
            f"known services, {count['confirmed']:,} confirmed, {count['dismissed']:,} dismissed{contested}."
        )


def addresses_of_alerts(home: Home, ids: list[str]) -> dict[str, str]:
    """The address behind each id, whichever night raised it."""
    known = "SELECT alert_id(address) AS id, address FROM (SELECT DISTINCT address FROM flagged_accounts)"
    wanted = "SELECT typed, address FROM (SELECT unnest($ids::VARCHAR[]) AS typed)"
    found = dict(query(home, f"{wanted} JOIN ({known}) ON upper(id) = upper(typed)", ids=ids).iter_rows())
    if unknown := [id for id in ids if id not in found]:
        raise PhishError(f"There is no alert {unknown[0]}. `phish alerts --show all` lists the newest night's.")
    return found
