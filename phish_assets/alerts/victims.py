"""Accounts as victims: whom they called and approved, and the attacks on those that are watched."""

from datetime import date
from typing import Any

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import conform
from phish_assets.chain.grants import GRANTS, grants, open_approvals
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import show_symbol
from phish_assets.detectors.finding import steps_of
from phish_assets.detectors.payment_scam import KIND as PAYMENT_SCAM
from phish_assets.detectors.standings import Standings
from phish_assets.investigation.losses import allowances
from phish_assets.pages.findings import STEPS, gravest_first
from phish_assets.pages.links import Links
from phish_assets.store.facts import read_facts
from phish_assets.store.home import Home
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import query

col = pl.col

_SCREENED_APPROVALS = """
FROM watched_approvals WHERE crawl_date <= $night AND owner IN (SELECT address FROM watchlist_on($night))
QUALIFY row_number() OVER (PARTITION BY owner, token, spender ORDER BY block_time DESC) = 1 AND amount <> '0'
"""
_HITS = """
SELECT *, min(crawl_date) OVER (PARTITION BY address, kind, victim, hash) AS first_seen
FROM watch_hits WHERE crawl_date <= $night AND victim IN (SELECT address FROM watchlist)
QUALIFY crawl_date = $night
"""


def calls_to_suspects(facts: Facts, address: str, standings: Standings) -> pl.DataFrame:
    """Return, as steps, the account's transactions without value to flagged or listed accounts.

    They move no coin, so no payment shows them, and yet one may have signed everything away.
    """
    sent = facts["transactions"].filter(col("failed").ne_missing(True), from_address=address, value_wei=0)
    sent = sent.remove(to_address=address).unique(["hash", "block_time", "to_address"])
    suspects = standings.suspicions(sent["to_address"]).drop_nulls("suspicion")
    methods = facts["calls"].select("hash", method=pl.coalesce("method", "selector")).unique("hash")
    calls = sent.join(suspects, left_on="to_address", right_on="address").join(methods, on="hash", how="left")
    shows = [
        f"is {suspicion}, and was called without value" + (f' ("{show_symbol(method)}")' if method else "")
        for suspicion, method in calls["suspicion", "method"].iter_rows()
    ]
    steps = calls.with_columns(address="to_address", victim="from_address", kind=pl.lit("call"))
    return conform(steps.with_columns(shows=pl.Series(shows, dtype=pl.String)), STEPS)


def judged_approvals(approvals: pl.DataFrame, tokens: pl.DataFrame, standings: Standings, chain: Chain) -> pl.DataFrame:
    """Return approvals with what each `allows`, its spender's `name` and our `suspicion` of it, the suspects' first."""
    worded = approvals.with_columns(allows=allowances(approvals, tokens.unique("token"), chain))
    known = standings.suspicions(approvals["spender"])
    joined = worded.join(known, left_on="spender", right_on="address", how="left", maintain_order="left")
    return joined.sort(col("suspicion").is_null(), maintain_order=True)


def shown_approvals(judged: pl.DataFrame, links: Links) -> list[dict[str, Any]]:
    rows = judged.select(
        "owner", "spender", "name", "suspicion", "allows", "token", "amount", "hash", time="block_time"
    )
    return [row | {"url": links.transaction(row["hash"])} for row in rows.iter_rows(named=True)]


def find_watch_hits(home: Home, night: date, findings: pl.DataFrame) -> pl.DataFrame:
    """Return the steps in which a watched account was poisoned, robbed, or approved a flagged or listed spender."""
    watched = query(home, "SELECT address FROM watchlist_on($night)", night=night)["address"].to_list()
    if not watched:
        return STEPS.to_frame()
    attacks = steps_of(findings.remove(kind=PAYMENT_SCAM)).filter(col("victim").is_in(watched))
    facts = read_facts(home, night, watched)
    # Screened blocks show an approval before its owner's history is fetched, and also if that never is.
    screened = conform(query(home, _SCREENED_APPROVALS, night=night), GRANTS).join(grants(facts), "hash", "anti")
    granted = pl.concat([open_approvals(facts, watched, home.chain), screened])
    standings = load_standings(home, night).with_findings(findings)
    risky = judged_approvals(granted, facts["tokens"], standings, home.chain).drop_nulls("suspicion")
    shows = pl.format("is {}, and was allowed to take {}", "suspicion", "allows")
    approvals = risky.select(
        "hash", "block_time", address="spender", victim="owner", kind=pl.lit("approval"), shows=shows
    )
    return pl.concat([conform(attacks, STEPS), conform(approvals, STEPS)])


def watch_hits_on(home: Home, night: date) -> pl.DataFrame:
    """Return a night's attacks on watched accounts, the gravest first, each with the night when it was `first_seen`."""
    hits = query(home, _HITS, night=night).sort("address", "kind", "victim", "hash")
    return gravest_first(conform(hits, pl.Schema([*STEPS.items(), ("first_seen", pl.Date())])), home.chain)


def each_loss_once(steps: pl.DataFrame) -> pl.DataFrame:
    """Return one step of each loss, and all others. One theft accuses its caller, its contract and its receivers."""
    loss = pl.struct("block_time", "hash", "victim", "counterparty", "asset", "amount")
    return steps.filter(col("amount").is_null() | loss.is_first_distinct())
