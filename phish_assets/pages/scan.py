"""A scan of exports, as the desk shows it."""

from typing import Any

import polars as pl

from phish_assets.alerts.victims import judged_approvals, shown_approvals
from phish_assets.chain.facts import conform
from phish_assets.chain.grants import GRANTS, grants
from phish_assets.investigation.losses import UNEXPLAINED
from phish_assets.investigation.scan import Scan
from phish_assets.pages.findings import shown_findings
from phish_assets.pages.links import Links

_SPENDING = ("caller", "contract", "spender")  # the roles that use an approval


def scan_values(scan: Scan, links: Links) -> dict[str, Any]:
    """Return what `scan.html` is given: plain data, with the `tables` that `phish scan --show` prints."""
    chain, newest_first = scan.standings.chain, scan.losses.reverse()
    steps = scan.steps.drop_nulls("score").sort("score", "role")
    approved = grants(scan.facts).select(victim="owner", address="spender", is_approved=True).unique()
    roles = steps.join(approved, on=["victim", "address"], how="left", maintain_order="left").select(
        "hash", "address", pl.when("is_approved").then(pl.lit("spender")).otherwise("role")
    )
    role_of = {(hash, address): role for hash, address, role in roles.iter_rows()}
    losses = [loss | {"parties": _parties(loss, role_of)} for loss in newest_first.iter_rows(named=True)]
    approvals = judged_approvals(conform(scan.open_approvals, GRANTS), scan.tokens, scan.standings, chain)
    minor_last = scan.findings.sort(pl.col("minor"), maintain_order=True)
    return {
        "accounts": scan.accounts,
        "blocks": scan.blocks,
        "messages": scan.messages,
        "caveats": list(scan.caveats),
        "totals": scan.totals,
        "losses": [loss for loss in losses if loss["kind"] != UNEXPLAINED],
        "unexplained": [loss for loss in losses if loss["kind"] == UNEXPLAINED],
        "findings": shown_findings(minor_last, chain, links, scan.tokens, most=None),
        "approvals": shown_approvals(approvals, links),
        "tables": {
            "losses": scan.losses,
            "findings": scan.findings.drop("evidence"),
            "approvals": scan.open_approvals,
        },
    }


def _parties(loss: dict[str, Any], role_of: dict[tuple[str, str], str | None]) -> list[tuple[str, str]]:
    """Return each party to a loss with its part: who lost it, who moved it, and who got it."""
    receiver = loss["receiver"]
    takers = {address: role_of.get((loss["hash"], address)) for address in loss["taken_by"]}
    # A look-alike's counterparty is the address that it imitates, which got nothing.
    if receiver not in takers and "lookalike" in takers.values():
        receiver = next(iter(takers))
    moved_by = [
        (address, "spender" if role in _SPENDING else role or "accomplice")
        for address, role in takers.items()
        if address != receiver
    ]
    moved_it_too = takers.get(receiver) in _SPENDING
    got = [(receiver, "spender and receiver" if moved_it_too else "receiver")] if receiver else []
    return [(loss["victim"], "victim"), *moved_by, *got]
