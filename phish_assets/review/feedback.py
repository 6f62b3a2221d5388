"""The analyst's own labels. They land as facts, so they outlive every list and feed the next training."""

from pathlib import Path

import polars as pl

from phish_assets.chain.facts import ANALYST, ZERO_ADDRESS
from phish_assets.clock import now
from phish_assets.errors import PhishError
from phish_assets.sources.files.cells import parse_cells
from phish_assets.sources.files.containers import open_table
from phish_assets.sources.files.inputs import plain_file
from phish_assets.sources.files.label_lists import statement_rows
from phish_assets.sources.files.report import REFUSED, FileReport, Unreadable, problems
from phish_assets.store.home import Home
from phish_assets.store.recording import catch_up, record
from phish_assets.store.warehouse import query

STATEMENTS = pl.Schema({"address": pl.String(), "label": pl.String(), "note": pl.String()})

_STANDING = """
SELECT address, mine.label AS previous, mine.note AS previous_note, lists, theirs.label AS list_label
FROM analyst_labels AS mine FULL JOIN listings_on(DATE 'infinity') AS theirs USING (address)
WHERE address IN (SELECT unnest($addresses::VARCHAR[]))
"""


def state_labels(home: Home, statements: pl.DataFrame) -> pl.DataFrame:
    """Land and load labels; a null one takes the analyst's back. A label that is repeated keeps its note.

    Returns the statements with the `previous` label, and what the `lists` say.
    """
    if ZERO_ADDRESS in statements["address"]:
        raise PhishError("The zero address is not an account, and takes no label.")
    torn = statements.filter(pl.col("label").n_unique().over("address") > 1)
    if torn.height:
        raise PhishError(f"{torn['address'][0]} is given as both phishing and normal. Nothing was labelled.")
    moment = now()
    catch_up(home, moment.date())
    standing = query(home, _STANDING, addresses=statements["address"].to_list())
    same = pl.col("label").eq_missing(pl.col("previous"))
    stated = (
        statements.unique("address", keep="first", maintain_order=True)
        .join(standing, on="address", how="left", maintain_order="left")
        .with_columns(note=pl.coalesce("note", pl.when(same).then("previous_note")))
    )
    news = stated.filter(~same | (pl.col("label").is_not_null() & pl.col("note").ne_missing(pl.col("previous_note"))))
    record(home, ANALYST, moment.date(), {"labels": news.with_columns(stated_at=moment)})
    return stated.drop("previous_note")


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
        "SELECT address, mine.label, labelled_on, lists, note "
        "FROM analyst_labels AS mine LEFT JOIN listings_on(DATE 'infinity') USING (address) "
        "ORDER BY labelled_on DESC, address",
    )
