from phish_assets.sources.files.rows.cells import parse_cells  # noqa: F401
