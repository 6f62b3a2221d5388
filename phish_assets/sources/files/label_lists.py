from phish_assets.sources.files.lists.statements import SANCTION, statement_rows  # noqa: F401
