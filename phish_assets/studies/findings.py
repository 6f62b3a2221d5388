"""What a study found, and its report."""

import base64
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader

from phish_assets.errors import PhishError
from phish_assets.features.flows import Indices
from phish_assets.files import atomic_file
from phish_assets.store.dataset import Dataset
from phish_assets.training.audits import run_audits
from phish_assets.training.report import write_tables
from phish_assets.training.splits import class_counts, shortfall, usable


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
    sections: list[Section] = field(default_factory=list)

    def metrics(self) -> dict[str, float]:
        """The F1 of each row of the main result."""
        table = self.sections[0].table
        assert table is not None
        return dict(table.select(pl.concat_str(pl.selectors.string(), pl.lit("f1"), separator="."), "f1").iter_rows())

    def write(self, folder: Path, dataset: Dataset, data_name: str) -> Path:
        """A self-contained page, and each table and plot as a file. Returns the page."""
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
            title=self.title, sections=sections, data=data_name, counts=counts
        )
        with atomic_file(folder / "report.html") as path:
            path.write_text(page, encoding="utf-8")
        return folder / "report.html"


def studied_rows(dataset: Dataset) -> Indices:
    if reason := shortfall(dataset):
        raise PhishError(reason)
    return np.flatnonzero(usable(dataset))


def chosen_methods(methods: Collection[str], only: Sequence[str]) -> list[str]:
    if unknown := [name for name in only if name not in methods]:
        raise PhishError(f"This study has no method called {unknown[0]}. Its methods are {', '.join(methods)}.")
    return [name for name in methods if not only or name in only]
