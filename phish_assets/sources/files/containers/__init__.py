"""Opens files and archives, and cuts their content into tables of unparsed cells."""

from phish_assets.sources.files.containers.opening import open_table  # noqa: F401
