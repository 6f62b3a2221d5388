"""Where an evaluation's tables are kept, and how they are shown."""

from datetime import date
from pathlib import Path

import polars as pl

from phish_assets.files import atomic_file
from phish_assets.store.home import Home


def evaluation_folder(home: Home, crawl_date: date) -> Path:
    return home.reports / f"evaluation-{crawl_date}"


def write_tables(folder: Path, **tables: pl.DataFrame) -> None:
    for name, rows in tables.items():
        with atomic_file(folder / f"{name}.csv") as path:
            rows.write_csv(path)


def readable_forward(results: pl.DataFrame) -> pl.DataFrame:
    """Return each measure and its interval in one cell."""

    def cell(name: str) -> pl.Series:
        triples = results.select(name, f"{name}_low", f"{name}_high").iter_rows()
        return pl.Series(name, [None if t[0] is None else "{:.2f} ({:.2f}-{:.2f})".format(*t) for t in triples])

    measures = [name.removesuffix("_low") for name in results.columns if name.endswith("_low")]
    return results.select("model", "history", *map(cell, measures), "judged", "too_little_history")
