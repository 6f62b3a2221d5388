"""Findings and their steps, as an analyst reads them."""

from datetime import date
from typing import Any

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import TIME, conform
from phish_assets.chain.tokens import coin_of, known_asset, relative_size, show_amount
from phish_assets.detectors.finding import FINDINGS, steps_of
from phish_assets.investigation.ledger import Ledger
from phish_assets.pages.links import Links
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query
from phish_assets.wording import counted

PAYMENT_SCAM, POISONING, LINKED = "payment_scam", "address_poisoning", "linked"
_TEXTS = ("address", "kind", "hash", "shows", "victim", "counterparty", "asset", "amount")
STEPS = pl.Schema({**dict.fromkeys(_TEXTS, pl.String()), "block_time": TIME})  # as far as they are shown
MOST_STEPS = 20  # of one finding, on a page

_COUNTERPARTY_IS = {POISONING: "imitated", LINKED: "tied to"}
col = pl.col
# Such a finding is shown by the model's themes and the payments behind them. Any other is shown by its steps.
is_by_themes = (col("kind") == PAYMENT_SCAM) & (col("role").fill_null("receiver") == "receiver")


def findings_on(home: Home, night: date, addresses: list[str] | None = None, victim: str | None = None) -> pl.DataFrame:
    """Return a night's findings: all, or those against some addresses, or those that name a victim."""
    sql = """
        FROM findings WHERE crawl_date = $night
        AND ($addresses IS NULL OR address IN (SELECT unnest($addresses::VARCHAR[])))
        AND ($victim IS NULL OR list_contains(victims, $victim::VARCHAR))
    """
    return conform(query(home, sql, night=night, addresses=addresses, victim=victim), FINDINGS)


def gravest_first(steps: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    """Return the steps with the largest losses first, then those of unknown worth, and then the newest."""
    size = relative_size(col("asset"), col("amount"), chain)
    by = [size, col("amount").is_not_null(), "block_time"]
    return steps.sort(by, descending=True, nulls_last=True, maintain_order=True)


def shown_steps(
    steps: pl.DataFrame, chain: Chain, links: Links, tokens: pl.DataFrame | None = None
) -> list[dict[str, Any]]:
    """Return each step with what the victim `lost`, in words. `tokens` has the symbols that sources gave."""
    said = {} if tokens is None else {token: rest for token, *rest in tokens["token", "symbol", "decimals"].iter_rows()}
    return [
        {name: step[name] for name in _TEXTS}
        | {
            "time": step["block_time"],
            "counterparty_is": _COUNTERPARTY_IS.get(step["kind"], "receiver"),
            "lost": step["amount"] and show_amount(step["amount"], step["asset"], chain, *said.get(step["asset"], ())),
            "url": links.transaction(step["hash"]),
        }
        for step in steps.iter_rows(named=True)
    ]


def shown_findings(
    findings: pl.DataFrame, chain: Chain, links: Links, tokens: pl.DataFrame | None = None, most: int = MOST_STEPS
) -> list[dict[str, Any]]:
    """Return each finding with its gravest `steps`, and how many it has in all."""
    steps = gravest_first(steps_of(findings).drop_nulls("shows"), chain).filter(
        pl.int_range(pl.len()).over("address", "kind") < most
    )
    grouped: dict[tuple[str, str], list[dict[str, Any]]] = {}
    alike = steps.with_row_index().sort(col("index").min().over("address", "kind", "shows"), "index")
    for step in shown_steps(alike, chain, links, tokens):
        grouped.setdefault((step["address"], step["kind"]), []).append(step)
    rows = findings.select(pl.exclude("evidence", "victims", "transactions"), step_count=col("evidence").list.len())
    return [row | {"steps": grouped.get((row["address"], row["kind"]), [])} for row in rows.iter_rows(named=True)]


def losses(steps: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    """Return for each `address` its victims' `losses` in words, and their rough `worth` in the chain's coin."""
    lost = steps.drop_nulls("amount").unique(["address", "hash", "victim", "counterparty", "asset", "amount"])
    totals = (
        lost.group_by("address", "asset")
        .agg("amount", size=relative_size(col("asset"), col("amount"), chain).sum())
        .sort("size", "asset", descending=True)
        .group_by("address")
        .agg(col("asset", "amount").first(), col("size").sum(), assets=pl.len())
    )

    def in_words(asset: str | None, amounts: list[str], assets: int) -> str:
        if not known_asset(asset, chain):
            return counted(assets, "token") + (" or NFT" if assets == 1 else " or NFTs")
        others = f" and {counted(assets - 1, 'other asset')}" if assets > 1 else ""
        return show_amount(sum(map(int, amounts)), asset, chain) + others

    words = pl.Series([in_words(*row) for row in totals["asset", "amount", "assets"].iter_rows()], dtype=pl.String)
    return totals.select("address", losses=words, worth=(col("size") * coin_of(chain).substantial).round_sig_figs(9))


def stored_tokens(home: Home, findings: pl.DataFrame) -> pl.DataFrame | None:
    """Return what the store knows of the tokens in these findings' evidence."""
    tokens = steps_of(findings)["asset"].drop_nulls().unique()
    return Ledger.of_store(home).tokens(tokens) if len(tokens) and home.warehouse.exists() else None
