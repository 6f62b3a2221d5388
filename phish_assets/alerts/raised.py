"""A night's alerts as it raised them, and the newest night's as they stand now.

What a list, a label, an import or a kept scan caused goes with it at once, and does not wait for the next night.
"""

from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import polars as pl
from polars import col

from phish_assets.alerts.flagging import alerts_of, basis, takings
from phish_assets.alerts.victims import watch_hits_on
from phish_assets.chain.facts import conform
from phish_assets.clock import today
from phish_assets.detectors.finding import steps_of
from phish_assets.detectors.registry import LINKED
from phish_assets.detectors.standings import Standings, is_blocked, is_cleared
from phish_assets.errors import PhishError
from phish_assets.frames import among
from phish_assets.pages.findings import findings_on, is_by_themes
from phish_assets.store.histories import read_dataset
from phish_assets.store.home import Home
from phish_assets.store.records import LABELS, WATCHLIST
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import query, reading, revision

_TAKEN_BACK = "what it rested on has been taken back or dismissed"


class NoNight(PhishError):
    """The night that was asked for, or any at all, has not been run."""


@dataclass(frozen=True)
class Raised:
    """`alerts` has the columns of the SQL macro `alerts_on`. The `findings` were judged under the `standings`."""

    night: date
    nights: list[date]  # all that were run, oldest first
    alerts: pl.DataFrame
    findings: pl.DataFrame
    standings: Standings
    basis: str | None
    watch_hits: pl.DataFrame  # with the night on which each was `first_seen`


class _Remembered(NamedTuple):
    stamp: object
    stored: Raised
    raised: Raised


_NEWEST: dict[Home, _Remembered] = {}


def alert_nights(home: Home) -> list[date]:
    """Return the dates whose alerts have been raised, oldest first."""
    return query(home, "SELECT crawl_date FROM alert_nights ORDER BY 1")["crawl_date"].to_list()


def raised_on(home: Home, night: date | None) -> Raised:
    """Return what a night raised, or else the newest."""
    return _raised_on(home, night, _stamp(home))


@lru_cache(maxsize=4)
def _raised_on(home: Home, night: date | None, stamp: object) -> Raised:
    with reading(home):
        nights = alert_nights(home)
        if not nights or (night and night not in nights):
            what, option = (f"{night} has not", f" --date {night}") if night else ("No night has", "")
            raise NoNight(f"{what} been run, or it was pruned, so there are no alerts. Start with `phish run{option}`.")
        night = night or nights[-1]
        digest, labels = query(home, "SELECT basis, labels FROM alert_nights WHERE crawl_date = $day", day=night).row(0)
        alerts = query(home, "FROM alerts_on($night) ORDER BY address", night=night)
        standings = load_standings(home, night).with_labels(LABELS.whole(home).head(labels or 0))
        return Raised(night, nights, alerts, findings_on(home, night), standings, digest, watch_hits_on(home, night))


def raised_now(home: Home) -> Raised:
    """Return the newest night's alerts under today's evidence and standings. Only a night raises further ones."""
    stamp, standings, last = _stamp(home), load_standings(home), _NEWEST.get(home)
    if last and last.stamp == stamp:
        stored, raised = last.stored, last.raised
    else:
        stored, present = raised_on(home, None), basis(home, today())
        if last and last.raised.basis == present and last.stored.alerts.equals(stored.alerts):
            raised = replace(last.raised, night=stored.night, nights=stored.nights, watch_hits=stored.watch_hits)
        elif stored.basis == present:
            raised = stored
        else:
            raised = _judged_again(home, replace(stored, basis=present), standings, with_links=True, with_takings=True)
    if raised.standings is not standings:
        raised = _under_labels(home, raised, standings)
    _NEWEST[home] = _Remembered(stamp, stored, raised)
    return raised


def _stamp(home: Home) -> object:
    return revision(home), WATCHLIST.whole(home).height, home.detectors


def _under_labels(home: Home, raised: Raised, standings: Standings) -> Raised:
    """Judge again only what the labels since can have changed: links take seconds, and most labels touch none."""
    labelled = pl.concat(each.rows.drop_nulls("labelled_on")["address"] for each in (raised.standings, standings))
    before, after = (_guilt(each, labelled) for each in (raised.standings, standings))
    changed = pl.concat([before, after]).filter(pl.struct(pl.all()).is_unique())["address"]
    if changed.is_empty():
        return replace(raised, standings=standings)
    findings = raised.findings
    by_steps = findings.remove(is_by_themes)
    named = pl.concat([by_steps["address"], *steps_of(by_steps)["counterparty", "victim"]])
    # Links start at suspects and pass no cleared account, so they may change with either set.
    was_no_suspect = ~changed.is_in(findings.remove("minor").remove(kind=LINKED)["address"].implode())
    was_cleared = changed.is_in(raised.standings.cleared.implode())
    moves_links = (was_no_suspect | was_cleared | changed.is_in(_tied(findings).implode())).any()
    if moves_links or changed.is_in(named.drop_nulls().implode()).any():
        return _judged_again(home, raised, standings, with_links=moves_links, with_takings=False)
    return replace(raised, standings=standings)


def _guilt(standings: Standings, addresses: pl.Series) -> pl.DataFrame:
    rows = standings.about(addresses).filter(is_blocked | is_cleared)
    return rows.select("address", blocked=is_blocked, confirmed=col("standing") == "confirmed")


def _tied(findings: pl.DataFrame) -> pl.Series:
    return pl.concat(steps_of(findings.filter(kind=LINKED))["address", "counterparty"].get_columns())


def _judged_again(home: Home, raised: Raised, standings: Standings, *, with_links: bool, with_takings: bool) -> Raised:
    from phish_assets.engine.answers import assess_store
    from phish_assets.engine.choosing import chosen_model
    from phish_assets.investigation import decisions

    addresses, before = raised.alerts["address"], raised.findings
    assessment = assess_store(home, today(), addresses.to_list(), chosen_model(home))
    direct = assessment.findings.filter(among("address", addresses))
    lapsed = before.remove(kind=LINKED).join(direct, on="address", how="anti")["address"]
    if with_links or lapsed.is_in(_tied(before).implode()).any():
        found = decisions.with_links(assessment, home).findings.filter(among("address", addresses))
    else:
        found = pl.concat([direct, before.filter(kind=LINKED)])
    said = ["address", "kind", "score", "reasons", "urgent", "transactions"]
    differing = pl.concat([before[said], found[said]]).filter(pl.len().over(said) == 1)["address"].unique()
    alerts, held = raised.alerts, raised.alerts["address", "eth_received", "senders", "last_active"]
    if len(differing):
        if with_takings:
            dataset = read_dataset(home, today(), differing.to_list())
            held = dataset.accounts.select("address").hstack(takings(dataset))
        renewed = found.filter(among("address", differing))
        alerts = _renewed(
            alerts, alerts_of(renewed, held, alerts.filter("hits_watched")["address"], home.chain), differing
        )
    return replace(raised, alerts=alerts, findings=found, standings=standings)


def _renewed(alerts: pl.DataFrame, fresh: pl.DataFrame, differing: pl.Series) -> pl.DataFrame:
    """Return the alerts with `fresh` figures for the `differing` addresses. One that has none has cleared."""
    is_differing = among("address", differing)
    is_back = col("status") == "cleared"
    renewed = alerts.drop(fresh.drop("address").columns).join(fresh, on="address")
    renewed = renewed.with_columns(
        status=col("status").replace("cleared", "unchanged"), change=pl.when(~is_back).then("change")
    )
    gone = alerts.filter(is_differing).join(fresh, on="address", how="anti")
    gone = gone.with_columns(
        status=pl.lit("cleared"), change=pl.lit(_TAKEN_BACK), reasons=pl.lit("no detector reports it any more")
    ).drop("score", "victims", "losses", "campaign")
    rows = [alerts.remove(is_differing), renewed, gone.with_columns(urgent=False, hits_watched=False)]
    return pl.concat(conform(each, alerts.schema) for each in rows)
