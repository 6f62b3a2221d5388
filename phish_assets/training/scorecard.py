"""How each kind and sign does against the labels, and what a new version of it changed."""

from dataclasses import dataclass
from datetime import date

import polars as pl
from polars import col

from phish_assets.chain.facts import ANALYST
from phish_assets.frames import among
from phish_assets.store.home import Home
from phish_assets.store.warehouse import named_query, query, replace_date

ANY = "any"  # the kind of the row for all detectors together
FEW = 30  # with fewer labelled flags, a row says how little they show
_ROW, _FLAG = ["kind", "sign"], ["kind", "sign", "address"]
_Z = 1.959964
_is_phishing, _is_normal = col("label") == "phishing", col("label") == "normal"

_BASELINE = "SELECT max(crawl_date) FROM detector_versions WHERE crawl_date <= $day"
_GROWN = "SELECT DISTINCT address FROM coverage_facts WHERE crawl_date > $since AND crawl_date <= $day"


@dataclass(frozen=True)
class Scorecard:
    """The rows of `detector_scorecard`, `detector_false_alarms` and `detector_changes`."""

    rows: pl.DataFrame
    false_alarms: pl.DataFrame
    changes: pl.DataFrame


def measuring_labels(home: Home, day: date) -> pl.DataFrame:
    """Return each labelled `address` with its `label`, `source`, `kinds`, and whether its history is `held`."""
    return query(home, named_query("measuring_labels"), day=day)


def analysts_verdicts(flags: pl.DataFrame, labels: pl.DataFrame) -> dict[str, tuple[int, int]]:
    """Return how many of each sign's flags the analysts confirmed, and how many they dismissed."""
    judged = flags.join(labels.filter(source=ANALYST), "address")
    counts = judged.group_by("sign").agg(confirmed=_is_phishing.sum(), dismissed=_is_normal.sum())
    return {sign: (confirmed, dismissed) for sign, confirmed, dismissed in counts.iter_rows()}


def store_flags(home: Home, day: date, flags: pl.DataFrame, versions: pl.DataFrame, labels: pl.DataFrame) -> None:
    """Keep a night's flags and, for each kind whose version changed since the last, those that it gained and lost."""
    changes = query(home, "FROM detector_changes WHERE crawl_date = $day", day=day).drop("crawl_date")
    if since := query(home, _BASELINE, day=day).item():
        old = query(home, "SELECT kind, version FROM detector_versions WHERE crawl_date = $day", day=since)
        changed = versions.join(old.rename({"version": "old_version"}), "kind", "full", coalesce=True)
        changed = changed.fill_null("none").filter(col("version") != col("old_version"))
        if changed.height:
            before = query(home, "FROM detector_flags WHERE crawl_date = $day AND flagged", day=since)
            grown = query(home, _GROWN, since=since, day=day)["address"]
            moved = flag_changes(before, flags.filter("flagged")).join(changed, "kind")
            moved = moved.join(labels["address", "label"], "address", "left").with_columns(
                new_facts=among("address", grown)
            )
            changes = pl.concat([changes.join(changed, "kind", "anti"), moved.select(changes.columns)])
    replace_date(
        home, day, detector_changes=changes.sort(_FLAG), detector_flags=flags.sort(_FLAG), detector_versions=versions
    )


def flag_changes(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    before, after = before.select(_FLAG), after.select(_FLAG)
    gained, lost = after.join(before, _FLAG, "anti"), before.join(after, _FLAG, "anti")
    return pl.concat([gained.with_columns(change=pl.lit("gained")), lost.with_columns(change=pl.lit("lost"))])


def scorecard(rows: pl.DataFrame, flags: pl.DataFrame, labels: pl.DataFrame, changes: pl.DataFrame) -> Scorecard:
    """Measure the `rows`, each a `kind` with a `sign` or none, a `version` and a `mode`, and all kinds together.

    A label whose `taught` names a kind went into that detector's model, and so cannot measure it.
    """
    raising = flags.join(rows.filter(col("mode") != "shadow"), _ROW, "semi").with_columns(kind=pl.lit(ANY))
    wholes = pl.concat([flags, raising]).group_by("kind", "address").agg(col("flagged", "unaided").any())
    flags = pl.concat([flags, wholes], how="diagonal")
    rows = pl.concat([rows, pl.DataFrame({"kind": [ANY], "mode": ["on"]})], how="diagonal")

    # The labels that can measure each kind. All detectors together are measured on the accounts that are held.
    usable = labels.join(rows.select(col("kind").unique()), how="cross")
    usable = usable.remove((col("taught") == col("kind")) | (col("taught").is_not_null() & (col("kind") == ANY)))
    is_wanted = col("kinds").list.contains(col("kind")) | ((col("kind") == ANY) & col("held"))
    usable = usable.with_columns(
        wanted=_is_phishing & is_wanted.fill_null(False),
        # Dismissed alerts were looked at because they were flagged, so they are no population.
        population=pl.when(_is_normal, "held", col("source") != ANALYST).then("source"),
    )
    judged = flags.filter("unaided").join(usable, ["kind", "address"])
    counts = [
        flags.group_by(_ROW).agg(col("flagged").sum()),
        judged.group_by(_ROW).agg(phishing=_is_phishing.sum(), normal=_is_normal.sum(), found=col("wanted").sum()),
        _change_counts(changes),
    ]
    table = rows.join(usable.group_by("kind").agg(labels=col("wanted").sum()), "kind", "left", maintain_order="left")
    for more in counts:
        table = table.join(more, _ROW, "left", nulls_equal=True, maintain_order="left")
    table = table.with_columns(pl.selectors.integer().fill_null(0).cast(pl.Int64)).with_columns(
        *with_interval("precision", col("phishing"), col("phishing") + col("normal")),
        *with_interval("recall", col("found"), col("labels")),
    )
    has_normals = labels.select(_is_normal.any()).item()
    return Scorecard(table.with_columns(remark=_remark(has_normals)), _false_alarms(rows, usable, judged), changes)


def with_interval(name: str, hits: pl.Expr, trials: pl.Expr) -> list[pl.Expr]:
    """Return a share and the bounds of its 95% Wilson interval. All are null without trials."""
    trials = pl.when(trials > 0).then(trials)
    centre = (hits + _Z**2 / 2) / (trials + _Z**2)
    reach = _Z * (hits * (trials - hits) / trials + _Z**2 / 4).sqrt() / (trials + _Z**2)
    bounds = {"low": centre - reach, "high": centre + reach}
    return [(hits / trials).alias(name), *(at.clip(0, 1).round(9).alias(f"{name}_{end}") for end, at in bounds.items())]


def percent(name: str) -> pl.Expr:
    return (100 * col(name)).round().cast(pl.Int64)


def _change_counts(changes: pl.DataFrame) -> pl.DataFrame:
    wholes = changes.select("kind", "address", "change").unique()
    both = pl.concat([changes.select(*_FLAG, "change"), wholes], how="diagonal")
    return both.group_by(_ROW).agg(**{change: (col("change") == change).sum() for change in ("gained", "lost")})


def _false_alarms(rows: pl.DataFrame, usable: pl.DataFrame, judged: pl.DataFrame) -> pl.DataFrame:
    sizes = usable.drop_nulls("population").group_by("kind", "population").agg(accounts=pl.len())
    alarms = judged.group_by(*_ROW, "population").agg(flagged=pl.len())
    table = rows.select(_ROW).join(sizes, "kind").join(alarms, [*_ROW, "population"], "left", nulls_equal=True)
    table = table.with_columns(col("accounts", "flagged").fill_null(0).cast(pl.Int64))
    return table.with_columns(with_interval("rate", col("flagged"), col("accounts"))).sort(*_ROW, "population")


def _remark(has_normals: bool) -> pl.Expr:
    judged = col("phishing") + col("normal")
    few = pl.format(
        "too few labelled flags ({}) to tell a precision of {}% from {}%",
        judged,
        percent("precision_low"),
        percent("precision_high"),
    )
    remarks = [
        pl.when(col("labels") == 0).then(pl.lit("no labels of this kind, so no recall")),
        pl.when(judged == 0, col("flagged") > 0).then(pl.lit("no flag has a label, so no precision")),
        pl.when(judged.is_between(1, FEW - 1)).then(few),
        pl.when(judged > 0, pl.lit(not has_normals)).then(pl.lit("no label says normal, so no false alarm can show")),
    ]
    return pl.concat_str(remarks, separator="; ", ignore_nulls=True).replace("", None)
