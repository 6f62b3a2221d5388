"""What each sign makes of each address, in a form that can be measured against the labels."""

import polars as pl
from polars import col

from phish_assets.detectors.standings import Standings
from phish_assets.engine.judging import judged_steps
from phish_assets.frames import among

FLAG = ["kind", "sign", "address"]
FOLDS = 4


def flags_in(steps: pl.DataFrame) -> pl.DataFrame:
    return steps.drop_nulls("score").select(FLAG).unique()


def labelled_addresses(standings: Standings) -> pl.Series:
    has_label = pl.any_horizontal(col("analyst_label", "list_label", "listed_by").is_not_null())
    return standings.rows.filter(has_label)["address"]


def unaided_flags(
    evidence: pl.DataFrame, standings: Standings, steps: pl.DataFrame, blind: pl.DataFrame
) -> pl.DataFrame:
    """Return each flag that holds without its address's own label, with its `score`.

    `steps` were judged under all labels, and `blind` under none. A kind whose flags differ reads the lists, and is
    judged again with one fold of the labels hidden at a time.
    """
    labelled, flagged = labelled_addresses(standings), flags_in(steps)
    reading = pl.concat([flagged, flags_in(blind)]).filter(pl.len().over(FLAG) == 1)["kind"].unique()
    found = [steps.remove(among("kind", reading) & among("address", labelled))]
    evidence = evidence.filter(among("kind", reading))
    named = pl.concat([evidence["address"], evidence["counterparty"], flagged["address"]])
    measured = labelled.filter(labelled.is_in(named.implode())).to_frame() if len(reading) else labelled[:0].to_frame()
    for _, fold in measured.group_by(fold=col("address").str.tail(2).str.to_integer(base=16) % FOLDS):
        again, _ = judged_steps(evidence, standings.without_labels(fold["address"]))
        found.append(again.filter(among("address", fold["address"])))
    return pl.concat(found).drop_nulls("score").group_by(FLAG).agg(col("score").max())
