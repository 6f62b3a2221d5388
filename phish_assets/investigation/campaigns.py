"""Groups of accounts that links join. A campaign is one piece of work, however many accounts it has."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
from polars import col

from phish_assets.clock import today
from phish_assets.engine.answers import assess_store
from phish_assets.engine.assessment import Assessment
from phish_assets.engine.choosing import chosen_model, night_model
from phish_assets.engine.policy import load_policy
from phish_assets.errors import PhishError
from phish_assets.investigation.links import firm_links, gas_funders, in_coin, linked_findings, shared_transactions
from phish_assets.investigation.network import Network
from phish_assets.models.package import Model
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query, replace_date

_HELD_SINCE = "SELECT address, min(crawl_date) AS held FROM coverage_facts WHERE crawl_date <= $day GROUP BY address"


@dataclass(frozen=True)
class Campaigns:
    """`members` has each `address` with its `campaign` and its kinds of `link`. `links` has each tie with its
    transactions, and `findings` the `linked` findings that follow from them."""

    members: pl.DataFrame
    links: pl.DataFrame
    findings: pl.DataFrame


def find_campaigns(home: Home, day: date | None = None, assessment: Assessment | None = None) -> Campaigns:
    """Return the campaigns around the accounts that are listed, confirmed or flagged by a date, or by now.

    The store is judged for that, unless its `assessment` is at hand.
    """
    assessment = assessment or assess_store(home, day or today(), None, _model_of(home, day))
    network, findings = Network.of(assessment, home, day), assessment.judgement.findings
    firm = firm_links(network, network.suspects["address"], findings)
    links = pl.concat([firm, gas_funders(network), shared_transactions(network, findings)])
    members = _grouped(links, query(home, _HELD_SINCE, day=day or today()))
    described = links.join(members, "address", suffix="_of_member").select(
        "campaign",
        "address",
        "peer",
        "link",
        "via",
        worth=in_coin(col("usd").replace(0, None), home.chain).round_sig_figs(6),
        transactions=col("steps").list.eval(pl.element().struct["hash"].drop_nulls().unique(maintain_order=True)),
    )
    linked = linked_findings(network, firm, load_policy(home, day))
    return Campaigns(members, described.sort(pl.exclude("worth", "transactions")), linked)


def _model_of(home: Home, day: date | None) -> Model:
    with suppress(PhishError):  # a date that was never run has no champion of its own
        if day:
            return night_model(home, day)
    return chosen_model(home)


def store_campaigns(home: Home, day: date, campaigns: Campaigns) -> None:
    replace_date(
        home, day, campaigns=campaigns.members, campaign_links=campaigns.links, linked_findings=campaigns.findings
    )


def _grouped(links: pl.DataFrame, held_since: pl.DataFrame) -> pl.DataFrame:
    """Return the members of each connected group.

    A campaign is named after the link that could be known first. So it keeps its id as it grows, two that merge keep
    the older id, and the id does not depend on which nights were run.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = pl.concat([links.select("address", "link"), links.select(address="peer", link="link")])
    members = ends.group_by("address").agg(col("link").unique().sort().str.join(", ")).sort("address")
    first, second = (members["address"].search_sorted(links[end]).to_numpy() for end in ("address", "peer"))
    _, groups = connected_components(coo_array((np.ones(len(first)), (first, second)), (members.height,) * 2), False)
    held = [col(end).replace_strict(*held_since, default=None, return_dtype=pl.Date) for end in ("address", "peer")]
    # A shared address outlasts any one pair of its users.
    origin = pl.coalesce("via", pl.when(link="payment").then("address"), pl.min_horizontal("address", "peer"))
    dated = links.select(
        "since", known=pl.max_horizontal(*held, col("since").dt.date()), origin=origin, group=pl.Series(groups[first])
    )
    founding = (
        dated.sort("known", "since", "origin", nulls_last=True).unique("group", keep="first").sort("origin", "group")
    )
    # One address can be the origin of two campaigns, as the funder of one and the cash-out of the other.
    names = founding.select(pl.format("{} {}", "origin", pl.int_range(pl.len()).over("origin"))).to_series()
    ids = pl.Series([f"C-{hashlib.sha256(name.encode()).hexdigest()[:8]}" for name in names], dtype=pl.String)
    named = members.with_columns(group=pl.Series(groups)).join(founding.select("group", campaign=ids), "group")
    return named.select("campaign", "address", "link").sort(-pl.len().over("campaign").cast(int), "campaign", "address")
