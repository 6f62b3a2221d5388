"""Findings and their steps, as an analyst reads them."""

from datetime import date
from typing import Any

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import TIME, conform
from phish_assets.chain.token_facts import TOKENS
from phish_assets.chain.tokens import coin_of, known_asset, show_amount, usd_value
from phish_assets.detectors.finding import FINDINGS, steps_of
from phish_assets.detectors.payment_scam import KIND as PAYMENT_SCAM
from phish_assets.detectors.registry import LINKED, detectors
from phish_assets.investigation.ledger import Ledger
from phish_assets.investigation.losses import amounts_in_words, total_losses
from phish_assets.pages.links import Links
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query
from phish_assets.wording import counted

_TEXTS = ("address", "kind", "hash", "shows", "victim", "counterparty", "asset", "amount")
STEPS = pl.Schema({**dict.fromkeys(_TEXTS, pl.String()), "block_time": TIME})  # as far as they are shown
MOST_STEPS = 20  # of one finding, on a page

col = pl.col
# Such a finding is shown by the model's themes and the payments behind them. Any other is shown by its steps.
is_by_themes = (col("kind") == PAYMENT_SCAM) & (col("role").fill_null("receiver") == "receiver")


def findings_on(home: Home, night: date) -> pl.DataFrame:
    return conform(query(home, "FROM findings WHERE crawl_date = $night", night=night), FINDINGS)


def gravest_first(steps: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    """Return the steps with the largest losses first, then those of unknown worth, and then the newest."""
    size = usd_value(col("asset"), col("amount"), chain)
    by = [size, col("amount").is_not_null(), "block_time"]
    return steps.sort(by, descending=True, nulls_last=True, maintain_order=True)


def counterparty_roles() -> dict[str, str]:
    """Return by kind how a page names a step's counterparty."""
    return {kind: detector.counterparty_is for kind, detector in detectors().items()} | {LINKED: "tied to"}


def shown_steps(
    steps: pl.DataFrame, chain: Chain, links: Links, tokens: pl.DataFrame | None = None
) -> list[dict[str, Any]]:
    """Return each step with what the victim `lost`, in words. `tokens` has the symbols that sources gave."""
    said = {} if tokens is None else {token: rest for token, *rest in tokens["token", "symbol", "decimals"].iter_rows()}
    roles = counterparty_roles()
    return [
        {name: step[name] for name in _TEXTS}
        | {
            "time": step["block_time"],
            "counterparty_is": roles.get(step["kind"], "receiver"),
            "lost": step["amount"] and show_amount(step["amount"], step["asset"], chain, *said.get(step["asset"], ())),
            "url": links.transaction(step["hash"]),
        }
        for step in steps.iter_rows(named=True)
    ]


def shown_findings(
    findings: pl.DataFrame,
    chain: Chain,
    links: Links,
    tokens: pl.DataFrame | None = None,
    most: int | None = MOST_STEPS,
) -> list[dict[str, Any]]:
    """Return each finding with its `most` gravest `steps`, or every one, and how many it has in all."""
    steps = gravest_first(steps_of(findings).drop_nulls("shows"), chain)
    steps = steps.filter(pl.int_range(pl.len()).over("address", "kind") < most) if most else steps
    grouped: dict[tuple[str, str], list[dict[str, Any]]] = {}
    alike = steps.with_row_index().sort(col("index").min().over("address", "kind", "shows"), "index")
    for step in shown_steps(alike, chain, links, tokens):
        grouped.setdefault((step["address"], step["kind"]), []).append(step)
    rows = findings.select(pl.exclude("evidence", "victims", "transactions"), step_count=col("evidence").list.len())
    return [row | {"steps": grouped.get((row["address"], row["kind"]), [])} for row in rows.iter_rows(named=True)]


def losses_by_address(steps: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    """Return for each `address` its victims' `losses` in words, and their rough `worth` in the chain's coin."""
    by_asset = total_losses(steps, chain, ["address"])
    totals = by_asset.group_by("address").agg(col("asset", "amount").first(), col("usd").sum(), assets=pl.len())

    def in_words(asset: str | None, amount: str, assets: int) -> str:
        if not known_asset(asset, chain):
            return counted(assets, "token") + (" or NFT" if assets == 1 else " or NFTs")
        others = f" and {counted(assets - 1, 'other asset')}" if assets > 1 else ""
        return show_amount(amount, asset, chain) + others

    words = pl.Series([in_words(*row) for row in totals["asset", "amount", "assets"].iter_rows()], dtype=pl.String)
    one_coin = usd_value(pl.lit(None, pl.String), pl.lit(10.0 ** coin_of(chain).decimals), chain)
    return totals.select("address", losses=words, worth=(col("usd") / one_coin).round_sig_figs(9))


def evidence_totals(steps: pl.DataFrame, tokens: pl.DataFrame, chain: Chain) -> dict[str, Any]:
    """Return what steps add up to: each asset `lost` in words, the `victims`, the `transactions` and their span."""
    counts = steps.select(
        victims=col("victim").drop_nulls().n_unique(),
        transactions=pl.struct("hash", "block_time").n_unique(),
        first=col("block_time").min(),
        last=col("block_time").max(),
    )
    return counts.row(0, named=True) | {"lost": amounts_in_words(total_losses(steps, chain), tokens, chain).to_list()}


def stored_tokens(home: Home, findings: pl.DataFrame) -> pl.DataFrame:
    """Return what the store knows of the tokens in these findings' evidence."""
    tokens = steps_of(findings)["asset"].drop_nulls().unique()
    return (
        conform(Ledger.of_store(home).tokens(tokens), TOKENS)
        if len(tokens) and home.warehouse.exists()
        else TOKENS.to_frame()
    )
