"""Parses tables as they pile up, so that an import of any size has only a part of its text in memory."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import polars as pl

from phish_assets import spill
from phish_assets.sources.files.cells import Parsed, parse_cells
from phish_assets.sources.files.formats import Layout
from phish_assets.sources.files.options import Options
from phish_assets.sources.files.table import Table


@dataclass
class Parser:
    """Files of one layout are parsed together: thousands of small ones then cost no more than one large one."""

    options: Options
    _waiting: dict[object, list[tuple[int, Table]]] = field(default_factory=dict)
    _waiting_rows: int = 0
    _parsed: dict[object, tuple[Layout, spill.Spill]] = field(default_factory=dict)

    def add(self, file: int, table: Table) -> None:
        alike = (table.layout.format, *table.layout.headings.items(), *table.cells.schema.items())
        self._waiting.setdefault(alike, []).append((file, table))
        self._waiting_rows += table.cells.height
        if self._waiting_rows > spill.PART_ROWS // 3:
            self._parse_waiting()

    def take(self, holds: str, without: Collection[int]) -> Iterator[Parsed]:
        """The rows of all files of one kind, but for those numbered in `without`.

        Rows that are checked against each other share a part: those with one hash, or with none and one sender.
        """
        self._parse_waiting()
        for alike, (layout, _) in list(self._parsed.items()):
            if layout.format.holds == holds:
                for rows in self._parsed.pop(alike)[1].parts():
                    yield Parsed(rows.remove(pl.col("file").is_in(list(without))) if without else rows, layout)

    def _parse_waiting(self) -> None:
        for alike in list(self._waiting):
            tables = self._waiting.pop(alike)
            layout = tables[0][1].layout
            cells = pl.concat([table.cells for _, table in tables], rechunk=len(tables) > 1)
            files = [pl.Series("file", [n], pl.UInt32).new_from_index(0, table.cells.height) for n, table in tables]
            key = pl.coalesce(*(name for name in ("hash", "sender") if name in layout.positions), pl.lit(""))
            _, rows = self._parsed.setdefault(alike, (layout, spill.Spill(key)))
            rows.add(parse_cells(cells.hstack([pl.concat(files, rechunk=True)]), layout, self.options).rows)
        self._waiting_rows = 0
