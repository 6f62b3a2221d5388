"""The accounts to block, chosen by source and kind, in the forms that other tools read."""

import json
from collections.abc import Sequence

import polars as pl

from phish_assets.chain.facts import ANALYST
from phish_assets.errors import PhishError
from phish_assets.sources.files.label_lists import SANCTION
from phish_assets.store.home import Home
from phish_assets.store.warehouse import named_query, query

KINDS = ("payment_scam", "approval_theft", "payable_lure", "address_poisoning", "hostile_delegation", "linked")
FINDINGS = "findings"  # the source of flagged accounts that nobody has reviewed
EVERY_SOURCE = "all"  # the analyst and every list, but no unreviewed finding
MOST_HASHES = 10  # for each finding
# GraphSense's own terms for how far a tag can be trusted.
_CONFIDENCE = {"confirmed": "forensic", "sanctioned": "authority_data", "phishing": "web_crawl", "flagged": "heuristic"}
_NETWORKS = {1: "ETH"}


def block_list(home: Home, sources: Sequence[str] = (), kinds: Sequence[str] = ()) -> pl.DataFrame:
    """Return a row for each address and chosen source. By default those are the accounts that an analyst confirmed."""
    rows = query(home, named_query("blocklist"), sanctioned=SANCTION, most_hashes=MOST_HASHES)
    source = pl.col("source").str.strip_prefix("list:")
    # A list in an imported folder has the source folder/file, and either part names it.
    spellings = pl.concat_list(source, source.str.split("/")).list.unique()
    known = sorted({ANALYST, FINDINGS, EVERY_SOURCE, *rows.select(spellings.explode().drop_nulls()).to_series()})
    chosen = [name.removeprefix("list:") for name in sources] or [ANALYST]
    for what, names, choices in (("source", chosen, known), ("kind", kinds, KINDS)):
        if unknown := [name for name in names if name not in choices]:
            raise PhishError(f"There is no {what} called {unknown[0]} to block by. Choose from {', '.join(choices)}.")
    # A file that happens to be called analyst.txt is still only a list.
    lists = [name for name in chosen if name not in (ANALYST, FINDINGS, EVERY_SOURCE)]
    is_chosen = source.is_in(chosen) | spellings.list.eval(pl.element().is_in(lists)).list.any()
    rows = rows.filter(is_chosen | (pl.lit(EVERY_SOURCE in chosen) & (source != FINDINGS)))
    return rows.filter(pl.col("kinds").list.set_intersection(list(kinds)).list.len() > 0) if kinds else rows


def as_addresses(rows: pl.DataFrame) -> str:
    return "".join(f"{address}\n" for address in rows["address"].unique().sort())


def as_tagpack(rows: pl.DataFrame, home: Home) -> str:
    """Return a GraphSense TagPack. The analyst's notes are left out, as a pack is made to be passed on."""
    import yaml

    tags = [
        {
            "address": row["address"],
            "label": "sanctioned" if row["why"] == "sanctioned" else ", ".join(row["kinds"]) or "phishing",
            "source": row["source"],
            "confidence": _CONFIDENCE[row["why"]],
            "abuse": "sanction" if row["why"] == "sanctioned" else "phishing",
            "lastmod": row["since"],
            "context": json.dumps({name: row[name] for name in ("reasons", "transactions") if row[name]}),
        }
        for row in rows.iter_rows(named=True)
    ]
    header = {
        "title": "Simulated accounts, not for use" if home.is_simulated else "Accounts to block",
        "creator": "phish_assets",
        "currency": home.chain.coin,
        "network": _NETWORKS.get(home.chain.id, home.chain.name.upper()),
    }
    return yaml.safe_dump(header | {"tags": tags}, sort_keys=False, allow_unicode=True)
