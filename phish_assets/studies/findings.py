"""What a study found, and its report."""

import base64
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader

from phish_assets.errors import PhishError
from phish_assets.features.flows import Indices
from phish_assets.files import atomic_file
from phish_assets.graphs.dgl_support import NO_DGL, has_dgl
from phish_assets.models.registry import RECIPES
from phish_assets.store.dataset import Dataset
from phish_assets.training.audits import run_audits
from phish_assets.training.report import write_tables
from phish_assets.training.splits import class_counts, shortfall, usable

# Every registered model takes part in both studies, but for the papers' own: each of those has its study.
OUR_RECIPES = {name: recipe for name, recipe in RECIPES.items() if name not in ("atgraph", "t2a2vec")}

_SHORTCUTS = {
    "thinned graphs": "a graph keeps at most 8 transactions, evenly spread over its history.",
    "no leaves": "an account whose history is not held and that has one neighbour is left out of the network.",
    "fewer walks": "walks start only from accounts whose history is held, twice as often.",
    "short documents": "labels follow direction, stand once per doubling of their count, and give the start by SVD.",
}


@dataclass(frozen=True)
class Section:
    name: str  # of its CSV and PNG files
    title: str
    note: str
    table: pl.DataFrame | None = None
    picture: bytes | None = None


@dataclass(frozen=True)
class Findings:
    """The first section is the main result, named `results`."""

    title: str
    sections: list[Section]
    remark: str = ""

    def metrics(self) -> dict[str, float]:
        """Return the F1 of each row of the main result."""
        table = self.sections[0].table
        assert table is not None
        return dict(
            table.drop("shortcuts")
            .select(pl.concat_str(pl.selectors.string(), pl.lit("f1"), separator="."), "f1")
            .iter_rows()
        )

    def write(self, folder: Path, dataset: Dataset, data_name: str) -> Path:
        """Write a self-contained page, and each table and plot as a file. Return the page."""
        audits = run_audits(dataset, []).drop("model")
        sections = [*self.sections, Section("audits", "What the audits say of this data", "", audits)]
        for stale in [*folder.glob("*.csv"), *folder.glob("*.png")]:
            stale.unlink()
        write_tables(folder, **{section.name: section.table for section in sections if section.table is not None})
        for section in sections:
            if section.picture:
                with atomic_file(folder / f"{section.name}.png") as path:
                    path.write_bytes(section.picture)
        templates = Environment(loader=PackageLoader("phish_assets.studies"), autoescape=True)
        templates.filters["base64"] = lambda png: base64.b64encode(png).decode()
        counts = class_counts(dataset, np.flatnonzero(usable(dataset)))
        page = templates.get_template("study.html").render(
            title=self.title, sections=sections, data=data_name, remark=self.remark, counts=counts
        )
        with atomic_file(folder / "report.html") as path:
            path.write_text(page, encoding="utf-8")
        return folder / "report.html"


def studied_rows(dataset: Dataset) -> Indices:
    if reason := shortfall(dataset):
        raise PhishError(reason)
    return np.flatnonzero(usable(dataset))


def chosen_methods(methods: Collection[str], only: Sequence[str], need_dgl: Collection[str]) -> tuple[list[str], str]:
    """Return the methods to run, and a sentence if some that were asked for need DGL and it is missing."""
    if unknown := [name for name in only if name not in methods]:
        raise PhishError(f"This study has no method called {unknown[0]}. Its methods are {', '.join(methods)}.")
    asked = [name for name in methods if not only or name in only]
    skipped = [] if has_dgl() else [*need_dgl, *(name for name in RECIPES if RECIPES[name].unavailable)]
    if not (chosen := [name for name in asked if name not in skipped]):
        raise PhishError(NO_DGL)
    return chosen, NO_DGL if chosen != asked else ""


def with_shortcuts(table: pl.DataFrame, taken: Mapping[str, Sequence[str]]) -> tuple[pl.DataFrame, str]:
    """Return a table of results with each method's `shortcuts`, and the sentences that explain them."""
    names = {method: ", ".join(shortcuts) for method, shortcuts in taken.items()}
    used = dict.fromkeys(name for method in table["method"] for name in taken.get(method, ()))
    notes = [f"Shortcut “{name}”: {_SHORTCUTS[name]}" for name in used]
    note = (
        " ".join([*notes, "The paper takes none of these, and neither does --literal."])
        if used
        else "No shortcut was taken."
    )
    return table.with_columns(
        shortcuts=pl.col("method").replace_strict(names, default="none", return_dtype=pl.String)
    ), note
