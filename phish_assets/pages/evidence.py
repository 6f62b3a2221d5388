"""The transactions behind each reason, and the counterparties that an analyst would want to hear of.

Payments are looked up when an alert is shown, so the store does not keep a copy of them for every night.
"""

from collections.abc import Iterator
from typing import Any

import polars as pl

from phish_assets.alerts.queue import Queue
from phish_assets.detectors.payment_scam import THEMES_BY_NAME, with_peak
from phish_assets.detectors.standings import Standings
from phish_assets.features.payments import inward, outward, payments, value
from phish_assets.frames import among
from phish_assets.investigation.exposure import MIXER
from phish_assets.pages.findings import is_by_themes, shown_findings, stored_tokens
from phish_assets.pages.links import Links
from phish_assets.store.dataset import Dataset
from phish_assets.store.histories import read_dataset
from phish_assets.store.home import Home
from phish_assets.store.warehouse import reading
from phish_assets.wording import counted, eth

STEPS_PER_KIND = 4  # of an alert; the account's page has more
col = pl.col

# For a reason that is about an absence, such as "it has sent no ETH".
_FALLBACK = ("largest transfer", pl.lit(True), value)


def with_evidence(home: Home, queue: Queue, alerts: pl.DataFrame, links: Links) -> list[dict[str, Any]]:
    """Return each alert with its `url`, its payments in `evidence`, its other findings' `steps`, its
    `flagged_counterparties`, and its `grounds`, which end with where its money came from and went."""
    addresses = alerts["address"].to_list()
    with reading(home):
        dataset = read_dataset(home, queue.night, addresses)
        paid = named_payments(dataset, queue.standings)
        findings = queue.raised.findings.filter(among("address", addresses)).remove(is_by_themes)
        tokens = stored_tokens(home, findings)
    shown = evidence(paid, alerts.select("address", "themes"), links)
    suspects, named, steps = (
        flagged_counterparties(paid, links),
        name_remarks(paid, home.chain.coin),
        dict[str, list[Any]](),
    )
    for finding in shown_findings(findings, home.chain, links, tokens, STEPS_PER_KIND):
        steps.setdefault(finding["address"], []).extend(finding["steps"])
    return [
        alert
        | {
            "url": links.account(address := alert["address"]),
            "grounds": [*alert["grounds"], *named.get(address, [])],
            "evidence": shown.get(address, []),
            "steps": steps.get(address, []),
            "flagged_counterparties": suspects.get(address, []),
        }
        for alert in alerts.iter_rows(named=True)
    ]


def named_payments(dataset: Dataset, standings: Standings) -> pl.DataFrame:
    """Return coin `payments` with the owner's `address`, `hash`, the time `at`, the unrounded amount in `eth`, and the
    `counterparty`, its `name` and our `suspicion` of it."""
    paid = payments(dataset).filter(col("asset").is_null())
    paid = paid.hstack(
        dataset.histories[paid["row"]].select(
            "hash",
            at=pl.from_epoch("time"),
            eth=value.round_sig_figs(15),
            counterparty=pl.when("received").then("sender").otherwise(pl.coalesce("receiver", "created_address")),
        )
    ).with_columns(address=dataset.accounts["address"].gather(paid["owner"]))
    known = standings.suspicions(paid["counterparty"])
    return paid.join(known, left_on="counterparty", right_on="address", how="left", maintain_order="left")


def evidence(paid: pl.DataFrame, themes: pl.DataFrame, links: Links) -> dict[str, list[dict[str, Any]]]:
    """Return by address the payments that show each of its `themes`, in the order of those. Each stands once."""
    wanted = themes.explode("themes").drop_nulls("themes").rename({"themes": "theme"})
    if wanted.is_empty():
        return {}
    candidates = with_peak(paid).lazy()
    picks = pl.concat(
        candidates.with_columns(theme=pl.lit(name), shows=pl.lit(shows), spare=pl.lit(rule is _FALLBACK), fit=fit)
        .filter(eligible)
        .filter(pl.int_range(pl.len()).over("owner") == col("fit").arg_max().over("owner"))
        .drop("fit")
        for name in wanted["theme"].unique()
        for rule in [*THEMES_BY_NAME[name].shown_by, _FALLBACK]
        for shows, eligible, fit in [rule]
    ).filter(col("spare") == col("spare").all().over("owner", "theme"))
    chosen = wanted.join(picks.collect(engine="in-memory"), on=["address", "theme"], maintain_order="left_right")
    merged = chosen.with_columns(
        themes=col("theme").unique(maintain_order=True).over("row", mapping_strategy="join"),
        shows=col("shows").unique(maintain_order=True).str.join(", ").over("row"),
    )
    rows = merged.unique("row", keep="first", maintain_order=True).select(
        "address",
        "themes",
        "shows",
        "hash",
        "counterparty",
        "name",
        time="at",
        direction=pl.when(inward).then(pl.lit("in")).otherwise(pl.lit("out")),
        eth="eth",
    )
    return _by_address(rows.with_columns(url=pl.Series(map(links.transaction, rows["hash"]), dtype=pl.String)))


def flagged_counterparties(paid: pl.DataFrame, links: Links) -> dict[str, list[dict[str, Any]]]:
    """Return by address the suspects that it dealt with, by amount."""
    dealings = (
        paid.drop_nulls("suspicion")
        .group_by("address", "counterparty", "suspicion", "name")
        .agg(eth_in=(value * inward).sum().round(6), eth_out=(value * outward).sum().round(6))
        .sort(-(col("eth_in") + col("eth_out")), "counterparty")
    )
    urls = pl.Series(map(links.account, dealings["counterparty"]), dtype=pl.String)
    return _by_address(dealings.with_columns(url=urls))


def name_remarks(paid: pl.DataFrame, coin: str) -> dict[str, list[str]]:
    """Return by address what went to accounts that a list names, and what came from them.

    A name must not draw the eye from where most went, so the largest recipient comes first, and mixers stand apart.
    """
    party = pl.coalesce("name", "counterparty", pl.lit("a new contract"))
    totals = paid.group_by("address", "inward", "name", party=party).agg(value.sum()).sort(-value, "party")

    def together(parties: list[dict[str, Any]], others: str) -> str:
        more = f" and {counted(len(parties) - 1, others)}" if parties[1:] else ""
        verb = "came from" if parties[0]["inward"] else "went to"
        return f"{eth(sum(one['value'] for one in parties), coin)} {verb} {parties[0]['party']}{more}"

    def remarks(parties: list[dict[str, Any]]) -> Iterator[str]:
        recipients = [one for one in parties if not one["inward"]]
        named = [one for one in recipients if one["name"]]
        mixers = [one for one in named if MIXER.search(one["name"])]
        if named and recipients[0] not in mixers:
            yield together(recipients[:1], "") + (", its largest recipient" if recipients[1:] else "")
        if mixers:
            yield together(mixers, "other mixer") + ("" if mixers[1:] else ", a mixer")
        senders = [one for one in parties if one["inward"] and one["name"]]
        for rest in ([one for one in named if one not in mixers and one is not recipients[0]], senders):
            if rest:
                yield together(rest, "other named account")

    return {address: [*remarks(parties)] for address, parties in _by_address(totals).items()}


def _by_address(rows: pl.DataFrame) -> dict[str, list[dict[str, Any]]]:
    grouped: dict[str, list[dict[str, Any]]] = {}
    for row in rows.iter_rows(named=True):
        grouped.setdefault(row.pop("address"), []).append(row)
    return grouped
