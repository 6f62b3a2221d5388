"""What lists and the analyst say of each address."""

from datetime import date

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import Facts
from phish_assets.sources.files.label_lists import SANCTION
from phish_assets.store.home import Home
from phish_assets.store.warehouse import named_query, query

STANDINGS = pl.Schema(
    {
        "address": pl.String(),
        "name": pl.String(),
        "service": pl.Boolean(),
        "sanctioned": pl.Boolean(),
        "listed_by": pl.String(),  # the lists that call it phishing
        "analyst": pl.String(),  # phishing, normal or unsure
    }
)

_sanctioned, _service = pl.col("sanctioned"), pl.col("service")
_confirmed, _dismissed = pl.col("analyst").eq_missing("phishing"), pl.col("analyst").eq_missing("normal")
# Guilt starts here, and is withdrawn here.
is_blocked = _sanctioned | _confirmed | (pl.col("listed_by").is_not_null() & ~_dismissed & ~_service)
is_cleared = (_dismissed | _service) & ~is_blocked


def load_standings(home: Home | None, day: date | None = None, facts: Facts | None = None) -> pl.DataFrame:
    """Return a row for each address of which the store, or a list among the facts, says something.

    The lists are those known by `day`. The analyst's labels are those of now: a correction must not wait for a run.
    """
    said = [STANDINGS.to_frame()]
    if home and home.warehouse.exists():
        said.append(query(home, named_query("standings"), day=day or date.max))
    if facts and facts["labels"].height:
        said.append(facts["labels"].filter(label="phishing").select("address", listed_by=pl.lit("in the files given")))
    if facts and facts["names"].height:
        said.append(facts["names"].with_columns(sanctioned=pl.col("name") == SANCTION))
    if len(said) == 1:
        return said[0]
    rows = pl.concat(conform(part, STANDINGS) for part in said)
    flags = pl.col("service", "sanctioned").any()
    return rows.group_by("address").agg(pl.col("name", "listed_by", "analyst").first(ignore_nulls=True), flags)


def suspects_among(standings: pl.DataFrame, flagged: pl.Series) -> pl.DataFrame:
    """Return each `address` from which guilt may travel one step, and the `cause`, in words."""
    cause = (
        pl.when(_confirmed)
        .then(pl.lit("confirmed as phishing"))
        .when(_sanctioned)
        .then(pl.lit("sanctioned"))
        .otherwise(pl.lit("on a phishing list"))
    )
    blocked = standings.filter(is_blocked).select("address", cause=cause, blocked=True)
    spoken_for = standings.filter(is_blocked | is_cleared)
    found = flagged.unique().to_frame("address").join(spoken_for, on="address", how="anti")
    return pl.concat([blocked, found.with_columns(cause=pl.lit("flagged"), blocked=pl.repeat(False, pl.len()))])
