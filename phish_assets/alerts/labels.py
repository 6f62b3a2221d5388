"""The analysts' labels. They are among the team's records, so they outlive every list and feed the next training."""

from collections.abc import Callable
from datetime import datetime

import polars as pl
from polars import col

from phish_assets.chain.facts import ZERO_ADDRESS, conform
from phish_assets.clock import now, today
from phish_assets.detectors.standings import Standings, current_labels
from phish_assets.errors import PhishError
from phish_assets.frames import among
from phish_assets.store import records
from phish_assets.store.home import Home
from phish_assets.store.standings import load_standings
from phish_assets.wording import counted

LABELS = ("phishing", "normal", "unsure")
STATEMENTS = pl.Schema(dict.fromkeys(["address", "label", "note", "kind"], pl.String()))
CHARGES = pl.Schema({"address": pl.String(), "charge": pl.String()})


class NeedsConfirmation(PhishError):
    """A known service is about to be labelled phishing, which would block it and mislead the next training."""


def state_labels(
    home: Home,
    statements: pl.DataFrame,
    author: str | None,
    confirmed: bool = False,
    standings: Standings | None = None,
    charges_against: Callable[[Home, list[str]], pl.DataFrame | None] | None = None,
) -> pl.DataFrame:
    """Record STATEMENTS. A null label takes the analyst's back, and a repeated one keeps its note.

    Returns them with the `previous` label, what the `lists` say, and when they were `stated_at`. A caller that gives
    the `standings`, and its own way to the `charges_against` the dismissed, does not wait for the warehouse.
    """
    statements = _checked(conform(statements, STATEMENTS))
    standings = standings or load_standings(home)
    dismissed = statements.filter(label="normal")["address"].to_list()
    charges = (charges_against or present_charges)(home, dismissed) if dismissed else None
    said = standings.about(statements["address"])["name", "lists", "list_label", "listing"]
    stated = statements.hstack(said).join(
        _known(standings, dismissed, charges), on="address", how="left", maintain_order="left"
    )
    same = col("label").eq_missing(col("previous"))
    with records.transaction(home) as connection:  # one analyst at a time, so that each sees what the other has said
        before = current_labels(records.LABELS.whole(home)).rename({"label": "previous", "author": "author_before"})
        stated = stated.join(before, on="address", how="left", suffix="_before", maintain_order="left").with_columns(
            *(pl.coalesce(name, pl.when(same).then(f"{name}_before")) for name in ("note", "kind")),
            known=pl.when(label="normal").then("known"),
            author=pl.lit(author, pl.String),
            stated_at=now(),
        )
        if not confirmed:
            _refuse_services(stated.filter(~same, label="phishing", listing="service"))
        amended = (col(name).ne_missing(col(f"{name}_before")) for name in ("note", "kind", "known"))
        is_amended = pl.any_horizontal(*amended, col("author").ne_missing(col("author_before")))
        records.LABELS.insert(connection, stated.filter(~same | (col("label").is_not_null() & is_amended)))
    return stated.select("address", "label", "previous", "lists", "list_label", "note", "kind", "author", "stated_at")


def present_charges(home: Home, addresses: list[str]) -> pl.DataFrame:
    """Return the CHARGES that the store's evidence makes against the addresses now."""
    from phish_assets.detectors.dismissals import ANY_KIND, charges
    from phish_assets.engine.answers import assess_store
    from phish_assets.engine.choosing import chosen_model

    assessment = assess_store(home, today(), addresses, chosen_model(home))
    found = charges(assessment.findings.filter(among("address", addresses)))
    unseen = assessment.scores.filter(transactions=0).join(found, on="address", how="anti")
    return pl.concat([conform(found, CHARGES), unseen.select("address", charge=pl.lit(ANY_KIND))])


def undo_labels(home: Home, stated_at: datetime, author: str | None, address: str | None = None) -> int:
    """Restore what stood before a moment's statements, or its one on an `address`, and return how many that was.

    Where someone has spoken since, their word stands.
    """
    with records.transaction(home) as connection:
        undone = records.LABELS.whole(home).filter(col("stated_at").max().over("address") == stated_at)
        undone = undone.filter(address=address) if address else undone
        before = current_labels(undone.filter(col("stated_at") < stated_at))
        restored = undone.select("address").unique().join(before, on="address", how="left")
        records.LABELS.insert(connection, restored.with_columns(author=pl.lit(author, pl.String), stated_at=now()))
    return restored.height


def settled_otherwise(home: Home, addresses: list[str], label: str | None) -> set[str]:
    """Return those of the addresses that someone has confirmed or dismissed, and `label` would overrule."""
    labels = current_labels(records.LABELS.whole(home)).filter(among("address", addresses))
    return set(labels.filter(col("label") != "unsure", col("label").ne_missing(label))["address"])


def analyst_labels(home: Home) -> pl.DataFrame:
    """Return each labelled account's newest label, newest first. `reopened` says if a list has ended a dismissal."""
    labels = current_labels(records.LABELS.whole(home)).sort("labelled_on", "address", descending=[True, False])
    said = load_standings(home).about(labels["address"])["lists", "reopened"]
    return labels.hstack(said)["address", "label", "labelled_on", "author", "lists", "note", "kind", "reopened"]


def label_history(home: Home, addresses: list[str] | None = None) -> pl.DataFrame:
    """Return every statement about these accounts, or about any, newest first."""
    history = records.LABELS.whole(home).drop("known")
    chosen = history if addresses is None else history.filter(among("address", addresses))
    return chosen.sort("stated_at", "address", descending=[True, False])


def _checked(statements: pl.DataFrame) -> pl.DataFrame:
    if ZERO_ADDRESS in statements["address"]:
        raise PhishError("The zero address is not an account, and takes no label.")
    torn = statements.filter(col("label").n_unique().over("address") > 1)
    if torn.height:
        both = " and ".join(sorted(torn.filter(address=torn["address"][0])["label"].unique(), key=LABELS.index))
        raise PhishError(f"{torn['address'][0]} is given as both {both}. Nothing was labelled.")
    for named in statements["kind"].drop_nulls().unique():
        from phish_assets.detectors.registry import kinds

        if named not in kinds():
            raise PhishError(f"There is no kind {named}. Choose among {', '.join(kinds())}.")
    return statements.unique("address", keep="first", maintain_order=True)


def _known(standings: Standings, addresses: list[str], charges: pl.DataFrame | None) -> pl.DataFrame:
    """Return by address the lists and the charges that are `known`. Without charges, nothing can be noted."""
    if charges is None:
        return pl.DataFrame(schema={"address": pl.String, "known": pl.List(pl.String)})
    lists = standings.accusations.select("address", charge="listed_in").explode("charge")
    everyone = conform(pl.DataFrame({"address": addresses}), CHARGES)
    both = pl.concat([everyone, lists.filter(among("address", addresses)), conform(charges, CHARGES)])
    return both.group_by("address").agg(known=col("charge").drop_nulls().unique().sort())


def _refuse_services(services: pl.DataFrame) -> None:
    if services.height:
        named = ", ".join(f"{address} ({name})" for address, name in services["address", "name"].head(5).iter_rows())
        raise NeedsConfirmation(f"A list names {counted(services.height, 'account')} as a known service: {named}.")
