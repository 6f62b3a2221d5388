"""Rows as CSV and JSON, the same from a command and from the desk."""

import json
from decimal import Decimal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl  # and in each function, so that `phish --help` starts quickly

CONTROL_CHARACTERS = dict.fromkeys([*range(10), *range(11, 32), *range(127, 160)], " ")


def as_json(rows: "pl.DataFrame") -> str:
    import polars as pl

    def plain(value: Any) -> Any:
        if isinstance(value, Decimal):
            return int(value) if value == value.to_integral_value() else float(value)
        return value.isoformat() if hasattr(value, "isoformat") else str(value)

    floats = pl.selectors.float()
    return json.dumps(rows.with_columns(pl.when(floats.is_finite()).then(floats)).to_dicts(), default=plain) + "\n"


def as_csv(rows: "pl.DataFrame") -> str:
    import polars as pl

    unwritable = rows.select(pl.selectors.nested() | pl.selectors.duration() | pl.selectors.binary())
    flat = rows.with_columns(pl.Series(c.name, [cell_text(v) for v in c.to_list()], pl.String) for c in unwritable)
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    inert = flat.with_columns(pl.selectors.string().str.replace(r"^([=+\-@\t\r])", "'$1"))
    return inert.write_csv(datetime_format="%Y-%m-%dT%H:%M:%S")


def cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, dict):
        return json.dumps(value, default=str)
    if isinstance(value, list):
        return ", ".join(map(cell_text, value))
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or abs(value) >= 1e-3 else f"{value:.3g}"
    return str(value).replace("\n", " ").translate(CONTROL_CHARACTERS)
