"""The Dagster code location."""

import warnings
from pathlib import Path

import dagster as dg

import phish_assets.defs as defs_package


@dg.definitions
def defs() -> dg.Definitions:
    # load_from_defs_folder does the same but needs a pyproject.toml, which an installed wheel lacks.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # raised by Dagster's own internals
        return dg.ComponentTree.from_module(defs_package, project_root=Path(__file__).parents[1]).build_defs()
