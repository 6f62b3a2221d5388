"""The analyst's own labels. They land as facts, so they outlive every list and feed the next training."""

from datetime import datetime
from pathlib import Path

import polars as pl

from phish_assets.chain.facts import ANALYST, TIME, ZERO_ADDRESS
from phish_assets.clock import now, today
from phish_assets.errors import PhishError
from phish_assets.sources.files.cells import parse_cells
from phish_assets.sources.files.containers import open_table
from phish_assets.sources.files.errors import Unreadable
from phish_assets.sources.files.inputs import plain_file
from phish_assets.sources.files.label_lists import statement_rows
from phish_assets.sources.files.report import REFUSED, FileReport, problems
from phish_assets.store.home import Home
from phish_assets.store.landing import land
from phish_assets.store.recording import catch_up
from phish_assets.store.warehouse import query
from phish_assets.wording import counted

LABELS = ("phishing", "normal", "unsure")
STATEMENTS = pl.Schema({"address": pl.String(), "label": pl.String(), "note": pl.String()})
HISTORY = pl.Schema({**STATEMENTS, "author": pl.String(), "stated_at": TIME})

_STANDINGS = "FROM standings_on(DATE 'infinity') WHERE address IN (SELECT unnest($addresses::VARCHAR[]))"


class NeedsConfirmation(PhishError):
    """A known service is about to be labelled phishing, which would block it and mislead the next training."""


def state_labels(home: Home, statements: pl.DataFrame, author: str | None, confirmed: bool = False) -> pl.DataFrame:
    """Land and load labels, and return what `land_labels` does."""
    catch_up(home, today())
    standings = query(home, _STANDINGS, addresses=statements["address"].to_list())
    stated = land_labels(home, statements, standings, author, confirmed)
    catch_up(home, today())
    return stated


def land_labels(
    home: Home, statements: pl.DataFrame, standings: pl.DataFrame, author: str | None, confirmed: bool
) -> pl.DataFrame:
    """Land labels without opening the store. A null one takes the analyst's back; a repeated one keeps its note.

    Returns the statements with the `previous` label, what the `lists` say, and when each was `stated_at`.
    """
    if ZERO_ADDRESS in statements["address"]:
        raise PhishError("The zero address is not an account, and takes no label.")
    torn = statements.filter(pl.col("label").n_unique().over("address") > 1)
    if torn.height:
        both = " and ".join(sorted(torn.filter(address=torn["address"][0])["label"].unique(), key=LABELS.index))
        raise PhishError(f"{torn['address'][0]} is given as both {both}. Nothing was labelled.")
    known = standings.select(
        "address", "name", "lists", "list_label", "listing", previous="analyst_label", old_note="note", signed="author"
    )
    label, same, moment = pl.col("label"), pl.col("label").eq_missing(pl.col("previous")), now()
    stated = (
        statements.unique("address", keep="first", maintain_order=True)
        .join(known, on="address", how="left", maintain_order="left")
        .with_columns(note=pl.coalesce("note", pl.when(same).then("old_note")))
        .with_columns(author=pl.lit(author, pl.String), stated_at=moment)
    )
    services = stated.filter(~same, label="phishing", listing="service")
    if services.height and not confirmed:
        named = ", ".join(f"{address} ({name})" for address, name in services["address", "name"].head(5).iter_rows())
        raise NeedsConfirmation(f"A list names {counted(services.height, 'account')} as a known service: {named}.")
    is_amended = pl.col("note").ne_missing(pl.col("old_note")) | pl.col("author").ne_missing(pl.col("signed"))
    news = stated.filter(~same | (label.is_not_null() & is_amended)).select(HISTORY.names())
    if news.height:
        for_training = news.with_columns(label=pl.when(label != "unsure").then(label))
        land(home, ANALYST, moment.date(), {"labels": for_training, "reviews": news})
    return stated.select("address", "label", "previous", "lists", "list_label", "note", "author", "stated_at")


def current_labels(history: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of the view `analyst_labels` that follow from these rows of `label_history`."""
    newest = history.sort("stated_at", "label").unique("address", keep="last").drop_nulls("label")
    return newest.select("address", "label", "note", "author", labelled_on=pl.col("stated_at").dt.date())


def undoing(history: pl.DataFrame, stated_at: datetime) -> pl.DataFrame:
    """Return the statements that restore what stood before a moment's, except where someone has spoken since."""
    undone = history.filter(pl.col("stated_at").max().over("address") == stated_at)
    before = current_labels(undone.filter(pl.col("stated_at") < stated_at))
    return undone.select("address").unique().join(before, on="address", how="left").select(STATEMENTS.names())


def read_statements(path: Path, label: str | None) -> pl.DataFrame:
    """A file's addresses and notes, under its own labels or else `label`. Unlike an import, this guesses no label
    from the file's name, and settles no contradiction."""
    try:
        table = open_table(plain_file(path))
    except Unreadable as error:
        raise PhishError(f"{path} {error}") from error
    if table.layout.format.holds != "labels":
        raise PhishError(f"{path} holds no list of addresses.")
    if not label and "label" not in table.layout.positions:
        raise PhishError(f"{path} has no label column. Say what its accounts are: phishing or normal.")
    rows = statement_rows(parse_cells(table.cells.with_columns(file=pl.lit(0, pl.UInt32)), table.layout, {}), [label])
    neither = pl.when(pl.col("label").is_null()).then(pl.lit("it says neither phishing nor normal."))
    refused = rows.with_columns(cause=pl.coalesce("cause", neither)).drop_nulls("cause").select(*REFUSED)
    if refused.height:
        raise PhishError("\n".join(problems([FileReport(str(path), counted_in=table.counted_in)], refused)))
    if rows.is_empty():
        raise PhishError(f"{path} holds no address to label.")
    stated = rows.select(STATEMENTS.names())
    if label and (others := stated.filter(pl.col("label") != label)).height:
        address, other, _ = others.row(0)
        raise PhishError(f"{path} labels {address} {other}, not {label}. Leave `{label}` out to use the file's labels.")
    return stated


def analyst_labels(home: Home) -> pl.DataFrame:
    return query(
        home,
        "SELECT address, mine.label, labelled_on, author, lists, note "
        "FROM analyst_labels AS mine LEFT JOIN listings_on(DATE 'infinity') USING (address) "
        "ORDER BY labelled_on DESC, address",
    )


def label_history(home: Home, addresses: list[str] | None = None) -> pl.DataFrame:
    """Return every statement about these accounts, or about any, newest first."""
    chosen = "$addresses IS NULL OR address IN (SELECT unnest($addresses::VARCHAR[]))"
    return query(home, f"FROM label_history WHERE {chosen} ORDER BY stated_at DESC, address", addresses=addresses)
