"""Assesses the accounts in the store."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors import large, payment_scam
from phish_assets.detectors.assessment import Assessment
from phish_assets.detectors.finding import FINDINGS, Context, combine
from phish_assets.detectors.scoring import chosen_model, only, predicted
from phish_assets.detectors.screening.kept import kept_findings
from phish_assets.errors import PhishError
from phish_assets.models.package import Model
from phish_assets.store.dataset import ACCOUNTS, Dataset
from phish_assets.store.facts import read_facts
from phish_assets.store.histories import held_accounts, read_internal_transfers, read_transactions
from phish_assets.store.home import Home
from phish_assets.store.snapshots import Map, Snapshot, derived_before, take_snapshot
from phish_assets.store.warehouse import query, reading

ACCOUNTS_AT_ONCE = 5_000
MANY_ACCOUNTS = 1_000  # from here on, finding the night's predictions costs less than making them again

_LISTS = """
SELECT address, true AS service FROM known_accounts_on($day) WHERE service
UNION ALL SELECT address, false FROM labeled_accounts_on($day) WHERE label = 'phishing'
"""
_LABELS = "SELECT address, label FROM labeled_accounts WHERE address IN (SELECT unnest($addresses))"
_NEWEST_FINDINGS = """
FROM findings WHERE crawl_date = (SELECT max(crawl_date) FROM findings WHERE crawl_date <= $day)
AND kind NOT IN ('payment_scam', 'linked') AND address IN (SELECT unnest($addresses))
"""


def load_context(home: Home, day: date | None = None) -> Context:
    """Return the home's chain, and what its lists say by a date. A home without a store stays without one."""
    if not home.warehouse.exists():
        return Context(home.chain)
    said = query(home, _LISTS, day=day or date.max)
    services, listed = (frozenset(said.filter(service=side)["address"]) for side in (True, False))
    return Context(home.chain, services - listed, listed)


def assess_store(
    home: Home,
    day: date,
    addresses: Sequence[str] | None,
    model: Model,
    context: Context | None = None,
    held: tuple[Dataset, pl.Series] | None = None,
) -> Assessment:
    """Assess the given addresses, held or not, or else every held account.

    A caller that already has the `context`, or what `dataset_of_store` gives for the addresses, may pass them.
    """
    if addresses is None:
        snapshot = take_snapshot(home, day)
        return assess_snapshot(snapshot, model, find_all(snapshot, day, model))
    wanted = list(dict.fromkeys(addresses))
    with reading(home):
        judged = predicted(*held, model) if held else _predictions(home, day, wanted, model)
        facts, context = read_facts(home, day, wanted), context or load_context(home, day)
        kept = kept_findings(home, day, wanted, context)
        # The last night also saw what other accounts' histories show of these.
        earlier = conform(query(home, _NEWEST_FINDINGS, day=day, addresses=wanted), FINDINGS)
        unfound = with_known_labels(home, Assessment.of(judged, facts, context, model))
    found = unfound.detected().with_findings(kept)
    return replace(found.with_findings(earlier.join(found.findings, ["address", "kind"], "anti")), from_store=True)


def _predictions(home: Home, day: date, addresses: list[str], model: Model) -> pl.DataFrame:
    """Return the addresses, in their order, with the model's predictions."""
    judged, rest = [], addresses
    if len(addresses) >= MANY_ACCOUNTS:
        accounts = held_accounts(home, day, addresses)
        kept = derived_before(home, day, accounts, payment_scam.predictions, model)
        judged = [accounts.join(rows, on="address") for rows in kept]
        done = {address for rows in judged for address in rows["address"]}
        rest = [address for address in addresses if address not in done]
    for start in range(0, len(rest), ACCOUNTS_AT_ONCE):
        judged.append(predicted(*dataset_of_store(home, day, rest[start : start + ACCOUNTS_AT_ONCE]), model))
    return only(pl.concat(judged, how="diagonal"), addresses)


def find_all(snapshot: Snapshot, day: date, model: Model, map: Map = map) -> pl.DataFrame:
    """Return every finding that stands on a date: in the held accounts' histories, and in screened blocks."""
    home, context = snapshot.home, load_context(snapshot.home, day)
    judged = snapshot_predictions(snapshot, model, map)
    batches = judged.group_by(pl.col("transactions").cum_sum() // large.MOST_ROWS, maintain_order=True).agg("address")
    parts = (read_facts(home, day, addresses) for addresses in batches["address"].to_list())
    found = Assessment.of(judged, Facts(), context, model).detected(parts).findings
    return combine([found, kept_findings(home, day, None, context)])


def assess_snapshot(snapshot: Snapshot, model: Model, findings: pl.DataFrame, map: Map = map) -> Assessment:
    """Return the held accounts' assessment by findings that were made before."""
    unfound = Assessment.of(snapshot_predictions(snapshot, model, map), Facts(), Context(snapshot.home.chain), model)
    return replace(unfound.with_findings(findings), from_store=True)


def stored_findings(home: Home, day: date) -> pl.DataFrame:
    return conform(query(home, "FROM findings WHERE crawl_date = $day", day=day), FINDINGS)


def count_flags(scores: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each kind among the scores, and for `any`. Every account counts, however short its history."""
    kinds = pl.col("kinds")
    flags = {kind: kinds.list.contains(kind) for kind in scores["kinds"].explode().drop_nulls().unique().sort()}
    phishing, normal = (pl.col("known_label").eq_missing(label) for label in ("phishing", "normal"))
    return pl.concat(
        scores.select(
            kind=pl.lit(kind),
            phishing_flagged=(flagged & phishing).sum(),
            recall=flagged.filter(phishing).mean(),
            normal_flagged=(flagged & normal).sum(),
            false_alarm_rate=flagged.filter(normal).mean(),
        )
        for kind, flagged in (flags | {"any": kinds.list.len() > 0}).items()
    )


def dataset_of_store(home: Home, day: date, addresses: Sequence[str]) -> tuple[Dataset, pl.Series]:
    """Return the given addresses, held or not, and up to when each history is held."""
    accounts = only(held_accounts(home, day, addresses), addresses)
    rows = read_transactions(home, day, addresses), read_internal_transfers(home, day, addresses)
    return Dataset.of(conform(accounts, ACCOUNTS), *rows), accounts["history_until"]


def night_model(home: Home, crawl_date: date) -> Model:
    """Return the champion of a crawl date that has been run."""
    decided = query(home, "SELECT version FROM champions WHERE crawl_date = $day", day=crawl_date)
    if decided.is_empty():
        raise PhishError(f"{crawl_date} has no champion yet. Materialize it, or run `phish run --date {crawl_date}`.")
    return chosen_model(home, decided.item())


def with_known_labels(home: Home, assessment: Assessment) -> Assessment:
    """Return it with the store's label beside each score. A home without a store stays without one."""
    if not home.warehouse.exists():
        return assessment
    labels = query(home, _LABELS, addresses=assessment.scores["address"].to_list())
    joined = assessment.scores.join(labels, on="address", how="left", maintain_order="left")
    return replace(
        assessment, scores=joined.with_columns(known_label=pl.coalesce("label", "known_label")).drop("label")
    )


def snapshot_predictions(snapshot: Snapshot, model: Model, map: Map = map) -> pl.DataFrame:
    """Return each held account with the model's predictions. Histories that it has scored before are not read."""
    return snapshot.accounts.with_columns(snapshot.table(partial(payment_scam.predictions, model=model), map))
