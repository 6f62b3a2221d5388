"""Parses tables as they pile up, so that an import of any size has only a part of its text in memory."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from phish_assets import parts
from phish_assets.sources.files.containers.table import Table
from phish_assets.sources.files.options import Options
from phish_assets.sources.files.rows.cells import Parsed, parse_cells


@dataclass
class Parser:
    """Files of one layout are parsed together: thousands of small ones then cost no more than one large one."""

    options: Options
    on_parsed: Callable[[Parsed], None]
    _waiting: dict[object, list[tuple[int, Table]]] = field(default_factory=dict)
    _waiting_rows: int = 0

    def add(self, file: int, table: Table) -> None:
        alike = (table.layout.format, *table.layout.headings.items(), *table.cells.schema.items())
        self._waiting.setdefault(alike, []).append((file, table))
        self._waiting_rows += table.cells.height
        if self._waiting_rows > parts.PART_ROWS // 8:
            self.flush()

    def flush(self) -> None:
        for alike in list(self._waiting):
            tables = self._waiting.pop(alike)
            cells = pl.concat([table.cells for _, table in tables], rechunk=len(tables) > 1)
            files = [pl.Series("file", [n], pl.UInt32).new_from_index(0, table.cells.height) for n, table in tables]
            cells = cells.hstack([pl.concat(files, rechunk=True)])
            self.on_parsed(parse_cells(cells, tables[0][1].layout, self.options))
        self._waiting_rows = 0
