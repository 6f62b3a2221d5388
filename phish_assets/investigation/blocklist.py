"""The accounts to block, chosen by source and kind, in the forms that other tools read."""

import json
from collections.abc import Sequence

import polars as pl
from polars import col

from phish_assets.chain.facts import ANALYST, conform
from phish_assets.clock import today
from phish_assets.detectors import registry
from phish_assets.detectors.finding import NO_FINDINGS
from phish_assets.engine.answers import assess_store
from phish_assets.engine.choosing import chosen_model
from phish_assets.errors import PhishError
from phish_assets.frames import among
from phish_assets.investigation.decisions import with_links
from phish_assets.sources.files import SANCTION
from phish_assets.store.home import Home
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import named_query, query

FINDINGS = "findings"  # the source of flagged accounts that nobody has reviewed
EVERY_SOURCE = "all"  # the analyst and every list, but no unreviewed finding
MOST_HASHES = 10  # for each finding
_TEXT = pl.String()
_ENTRIES = pl.Schema({"address": _TEXT, "source": _TEXT, "why": _TEXT, "since": pl.Date(), "note": _TEXT})
# GraphSense's own terms for how far a tag can be trusted, and for networks.
_CONFIDENCE = {"confirmed": "forensic", "sanctioned": "authority_data", "phishing": "web_crawl", "flagged": "heuristic"}
_NETWORKS = {1: "ETH", 10: "OP", 56: "BSC", 137: "MATIC", 42161: "ARB"}
_EVIDENCE = ("why", "kinds", "signs", "reasons", "transactions")


def block_list(
    home: Home, sources: Sequence[str] = (), kinds: Sequence[str] = (), with_evidence: bool = True
) -> pl.DataFrame:
    """Return a row for each address and chosen source. By default those are the accounts that an analyst confirmed.

    The evidence is that of the findings as they are now. Without it, the store is judged only if the choice needs that.
    """
    chosen = [name.removeprefix("list:") for name in sources] or [ANALYST]
    _check_choice("kind", kinds, registry.kinds())
    standings, findings = load_standings(home), NO_FINDINGS
    confirmed = standings.rows.filter(analyst_label="phishing").select(
        "address", "note", source=pl.lit(ANALYST), why=pl.lit("confirmed"), since="labelled_on"
    )
    listed = query(home, named_query("blocklist"), sanctioned=SANCTION)
    entries = _from_sources(pl.concat(conform(rows, _ENTRIES) for rows in (confirmed, listed)), chosen)
    # New evidence can end a dismissal, and only a judgement shows that.
    is_in_doubt = entries.select(among("address", standings.dismissals["address"]).any()).item()
    if FINDINGS in chosen or (entries.height and (with_evidence or kinds or is_in_doubt)):
        asked = None if FINDINGS in chosen else entries["address"].unique().to_list()
        assessment = with_links(assess_store(home, today(), asked, chosen_model(home)), home)
        standings, findings = assessment.standings, assessment.findings
    if FINDINGS in chosen:
        flagged = findings.remove(kind=registry.LINKED).select("address").unique()
        flagged = flagged.with_columns(source=pl.lit(FINDINGS), why=pl.lit("flagged"), since=today())
        entries = pl.concat([entries, conform(flagged, _ENTRIES)])
    rows = _with_findings(entries.remove(among("address", standings.cleared)), findings)
    return rows.filter(col("kinds").list.set_intersection(list(kinds)).list.len() > 0) if kinds else rows


def _from_sources(entries: pl.DataFrame, chosen: list[str]) -> pl.DataFrame:
    source = col("source").str.strip_prefix("list:")
    # A list in an imported folder has the source folder/file, and either part names it.
    spellings = pl.concat_list(source, source.str.split("/")).list.unique()
    named = entries.select(spellings.explode().drop_nulls()).to_series()
    _check_choice("source", chosen, sorted({ANALYST, FINDINGS, EVERY_SOURCE, *named}))
    # A file that happens to be called analyst.txt is still only a list.
    lists = [name for name in chosen if name not in (ANALYST, FINDINGS, EVERY_SOURCE)]
    is_chosen = source.is_in(chosen) | spellings.list.eval(among(pl.element(), lists)).list.any()
    return entries if EVERY_SOURCE in chosen else entries.filter(is_chosen)


def _check_choice(what: str, names: Sequence[str], choices: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in choices]:
        raise PhishError(f"There is no {what} called {unknown[0]} to block by. Choose from {', '.join(choices)}.")


def _with_findings(entries: pl.DataFrame, findings: pl.DataFrame) -> pl.DataFrame:
    own = findings.filter(among("address", entries["address"])).sort("kind")
    found = own.group_by("address").agg(
        kinds="kind",
        reasons=col("reasons").str.join("; "),
        transactions=col("transactions").list.head(MOST_HASHES).explode().drop_nulls().unique(maintain_order=True),
        signs=col("signs").explode().drop_nulls(),
    )
    rows = entries.join(found, "address", "left").with_columns(col("kinds", "transactions", "signs").fill_null([]))
    shown = ["address", "source", "why", "since", "kinds", "note", "reasons", "transactions", "signs"]
    return rows.select(shown).sort("address", "source", "why")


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
            "context": json.dumps({name: row[name] for name in _EVIDENCE if row[name]}),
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
