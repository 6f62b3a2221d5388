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
from phish_assets.detectors.dismissals import reopened_by
from phish_assets.detectors.finding import steps_of
from phish_assets.detectors.payment_scam import KIND as PAYMENT_SCAM
from phish_assets.detectors.registry import LINKED
from phish_assets.detectors.standings import Standings, is_blocked, is_cleared
from phish_assets.engine.answers import assess_store, with_kept
from phish_assets.engine.choosing import chosen_model
from phish_assets.engine.judging import judge, suspects_in
from phish_assets.engine.policy import Policy, load_policy
from phish_assets.engine.recall import evidence_around
from phish_assets.engine.stored import observe_store
from phish_assets.errors import PhishError
from phish_assets.frames import among
from phish_assets.investigation.decisions import links_to, with_links
from phish_assets.investigation.network import Network
from phish_assets.investigation.payment_graph import PaymentGraph
from phish_assets.pages.findings import findings_on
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
    """`alerts` has the columns of the SQL macro `alerts_on`. The `findings` were judged under the `standings`.

    `direct` has the findings other than links, also of addresses that have no alert yet.
    """

    night: date
    nights: list[date]  # all that were run, oldest first
    alerts: pl.DataFrame
    findings: pl.DataFrame
    direct: pl.DataFrame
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
        findings, hits = findings_on(home, night), watch_hits_on(home, night)
        return Raised(night, nights, alerts, findings, findings.remove(kind=LINKED), standings, digest, hits)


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
            raised = _under_new_facts(home, replace(stored, basis=present), standings)
    if raised.standings is not standings:
        raised = _under_labels(home, raised, standings)
    _NEWEST[home] = _Remembered(stamp, stored, raised)
    return raised


def _stamp(home: Home) -> object:
    return revision(home), WATCHLIST.whole(home).height, home.detectors


def _under_new_facts(home: Home, raised: Raised, standings: Standings) -> Raised:
    addresses = raised.alerts["address"]
    assessment = with_links(assess_store(home, today(), addresses.to_list(), chosen_model(home)), home)
    found = assessment.findings.filter(among("address", addresses))
    differing = _differing(raised.findings, found)["address"].unique()
    dataset = read_dataset(home, today(), differing.to_list())
    held = dataset.accounts.select("address").hstack(takings(dataset))
    alerts = _renewed(home, raised.alerts, found, differing, held)
    return replace(raised, alerts=alerts, findings=found, direct=assessment.judgement.findings, standings=standings)


def _under_labels(home: Home, raised: Raised, standings: Standings) -> Raised:
    """Judge again only what the labels since can have changed, since all of it takes seconds."""
    labelled = pl.concat(each.rows.drop_nulls("labelled_on")["address"] for each in (raised.standings, standings))
    before, after = (_guilt(each, labelled) for each in (raised.standings, standings))
    changed = pl.concat([before, after]).filter(pl.struct(pl.all()).is_unique())["address"].unique()
    if changed.is_empty():
        return replace(raised, standings=standings)
    addresses = raised.alerts["address"]
    evidence = with_kept(home, today(), observe_store(home, today(), chosen_model(home)).evidence, addresses)
    direct, news = _direct_findings(raised.direct, evidence, changed, standings, load_policy(home, today()))
    linked, suspects = raised.findings.filter(kind=LINKED), suspects_in(direct, evidence)
    # A label on one who was a suspect already can reword a link or end it, but makes none.
    were_suspects = changed.is_in(suspects.implode()) & ~changed.is_in(raised.standings.cleared.implode())
    in_doubt = linked["address"] if were_suspects.all() and news.is_empty() else addresses
    moved = pl.concat([changed, news["address"], news["victims"].explode().drop_nulls()])
    if len(in_doubt) and len(in_doubt := PaymentGraph.of_store(home).within_reach(moved, in_doubt)):
        anew = links_to(in_doubt, Network(home, reopened_by(standings, direct), suspects), direct)
        news = pl.concat([news, _differing(linked.filter(among("address", in_doubt)), anew)])
        linked = pl.concat([linked.remove(among("address", in_doubt)), anew])
    if news.is_empty():
        return replace(raised, standings=standings)
    found = pl.concat([direct.filter(among("address", addresses)), linked])
    held = raised.alerts["address", "eth_received", "senders", "last_active"]
    alerts = _renewed(home, raised.alerts, found, news["address"], held)
    return replace(raised, alerts=alerts, findings=found, direct=direct, standings=standings)


def _guilt(standings: Standings, addresses: pl.Series) -> pl.DataFrame:
    rows = standings.rows.filter(among("address", addresses)).filter(is_blocked | is_cleared)
    return rows.select("address", blocked=is_blocked, confirmed=col("standing") == "confirmed")


def _direct_findings(
    before: pl.DataFrame, evidence: pl.DataFrame, changed: pl.Series, standings: Standings, policy: Policy
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the findings other than links once some addresses' standings have `changed`, and those that differ.

    Only the evidence that names one of them is judged, unless that changes who is accused.
    """
    names_one = pl.any_horizontal(among(party, changed) for party in ("address", "victim", "counterparty"))
    in_details = evidence.remove(kind=PAYMENT_SCAM).filter(col("details").str.contains_any(changed.to_list()))
    # Kept evidence may have been read only because one of them was listed.
    earlier = steps_of(before.remove(kind=PAYMENT_SCAM)).filter(names_one)
    concerned = pl.concat([changed, *(rows["address"] for rows in (evidence.filter(names_one), in_details, earlier))])
    is_concerned = among("address", concerned)
    around, _ = evidence_around(evidence, pl.concat([concerned, evidence.filter(is_concerned)["victim"]]))
    old, new = before.filter(is_concerned), judge(around, standings, policy).findings.filter(is_concerned)
    if set(old["address", "kind"].rows()) != set(new["address", "kind"].rows()):
        after = judge(evidence, standings, policy).findings
        return after, _differing(before, after)
    news = _differing(old, new)
    return pl.concat([before.remove(is_concerned), new]) if news.height else before, news


def _differing(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """Return the findings of either frame that the other does not have just so."""
    both = pl.concat([before, after])
    return both.filter(both.drop("version").hash_rows().is_unique())


def _renewed(
    home: Home, alerts: pl.DataFrame, findings: pl.DataFrame, differing: pl.Series, held: pl.DataFrame
) -> pl.DataFrame:
    """Return the alerts with fresh figures for the `differing` addresses. One that has no finding has cleared."""
    if differing.is_empty():
        return alerts
    is_differing = among("address", differing)
    fresh = alerts_of(findings.filter(is_differing), held, alerts.filter("hits_watched")["address"], home.chain)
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
