"""The transactions behind each reason, and the counterparties that an analyst would want to hear of.

Evidence is looked up when an alert is shown, so the store does not keep a copy of it for every night.
"""

from datetime import date
from typing import Any

import polars as pl

from phish_assets.detectors.themes import THEMES_BY_NAME, with_peak
from phish_assets.detectors.words import counted, eth
from phish_assets.features.payments import inward, outward, payments, value
from phish_assets.review.links import Links
from phish_assets.review.queue import Queue
from phish_assets.store.dataset import Dataset
from phish_assets.store.histories import read_dataset
from phish_assets.store.home import Home
from phish_assets.store.warehouse import named_query, query

col = pl.col

# For a reason that is about an absence, such as "it has sent no ETH".
_FALLBACK = ("largest transfer", pl.lit(True), value)


def with_evidence(home: Home, queue: Queue, alerts: pl.DataFrame, links: Links) -> list[dict[str, Any]]:
    """Each of these alerts with its `url`, `evidence` and `flagged_counterparties`, and its `reasons` as a list
    that ends with the named accounts that it dealt with."""
    dataset = read_dataset(home, queue.night, alerts["address"].to_list())
    paid = named_payments(home, dataset, queue.night, queue.lists_as_of)
    shown = evidence(paid, alerts.select("address", "themes"), links)
    suspects, named = flagged_counterparties(paid, links), name_remarks(paid)
    return [
        alert
        | {
            "url": links.account(address := alert["address"]),
            "reasons": [*alert["reasons"].split("; "), *named.get(address, [])],
            "evidence": shown.get(address, []),
            "flagged_counterparties": suspects.get(address, []),
        }
        for alert in alerts.iter_rows(named=True)
    ]


def named_payments(home: Home, dataset: Dataset, night: date | None, lists_as_of: date) -> pl.DataFrame:
    """`payments` with the owner's `address`, the `hash`, the time `at`, and the `counterparty`, its `name` and our
    `suspicion` of it. A home without a store knows no names, and stays without one."""
    paid = payments(dataset)
    paid = paid.hstack(
        dataset.histories[paid["row"]].select(
            "hash",
            at=pl.from_epoch("time"),
            counterparty=pl.when("received").then("sender").otherwise(pl.coalesce("receiver", "created_address")),
        )
    ).with_columns(address=dataset.accounts["address"].gather(paid["owner"]))
    if not home.warehouse.exists():
        return paid.with_columns(name=pl.lit(None, pl.String), suspicion=pl.lit(None, pl.String))
    peers = paid["counterparty"].drop_nulls().unique().to_list()
    known = query(home, named_query("counterparty_standings"), addresses=peers, night=night, lists_as_of=lists_as_of)
    return paid.join(known, left_on="counterparty", right_on="address", how="left", maintain_order="left")


def evidence(paid: pl.DataFrame, themes: pl.DataFrame, links: Links) -> dict[str, list[dict[str, Any]]]:
    """By address, the payments that show each of its `themes`, in the order of those. Each stands once."""
    paid = with_peak(paid)
    picks = pl.concat(
        paid.with_columns(theme=pl.lit(name), shows=pl.lit(shows), spare=pl.lit(rule is _FALLBACK), fit=fit)
        .filter(eligible)
        .filter(pl.int_range(pl.len()).over("owner") == col("fit").arg_max().over("owner"))
        .drop("fit")
        for name, theme in THEMES_BY_NAME.items()
        for rule in [*theme.shown_by, _FALLBACK]
        for shows, eligible, fit in [rule]
    ).filter(col("spare") == col("spare").all().over("owner", "theme"))
    wanted = themes.explode("themes").rename({"themes": "theme"})
    chosen = wanted.join(picks, on=["address", "theme"], maintain_order="left_right")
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
        eth=value,
    )
    return _by_address(rows.with_columns(url=pl.Series(map(links.transaction, rows["hash"]), dtype=pl.String)))


def flagged_counterparties(paid: pl.DataFrame, links: Links) -> dict[str, list[dict[str, Any]]]:
    """By address, the suspects that it dealt with, by amount."""
    dealings = (
        paid.drop_nulls("suspicion")
        .group_by("address", "counterparty", "suspicion", "name")
        .agg(eth_in=(value * inward).sum().round(6), eth_out=(value * outward).sum().round(6))
        .sort(-(col("eth_in") + col("eth_out")), "counterparty")
    )
    urls = pl.Series(map(links.account, dealings["counterparty"]), dtype=pl.String)
    return _by_address(dealings.with_columns(url=urls))


def name_remarks(paid: pl.DataFrame) -> dict[str, list[str]]:
    """By address, how much came from accounts that a list names, and how much went to them."""
    by_name = paid.drop_nulls("name").group_by("address", "inward", "name").agg(value.sum())
    sides = (
        by_name.sort(outward, -value, "name")
        .group_by("address", "inward", maintain_order=True)
        .agg(value.sum(), col("name").first(), others=pl.len() - 1)
    )

    def remark(side: dict[str, Any]) -> str:
        others = f" and {counted(side['others'], 'other named account')}" if side["others"] else ""
        return f"{eth(side['value'])} {'came from' if side['inward'] else 'went to'} {side['name']}{others}"

    return {address: [*map(remark, both)] for address, both in _by_address(sides).items()}


def _by_address(rows: pl.DataFrame) -> dict[str, list[dict[str, Any]]]:
    grouped: dict[str, list[dict[str, Any]]] = {}
    for row in rows.iter_rows(named=True):
        grouped.setdefault(row.pop("address"), []).append(row)
    return grouped
