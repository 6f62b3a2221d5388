"""Points a home's MLflow database at the home's own artifacts after the folder was moved, copied or restored.

MLflow stores absolute locations and has no call that changes them, so this is the one place that writes to its tables.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from phish_assets.store.home import Home

_LOCATIONS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
]


def relocate(home: Home, path: Path) -> None:
    here = home.artifacts.as_uri()
    with closing(sqlite3.connect(path, timeout=home.lock_timeout_seconds)) as database, database:
        ours = "SELECT artifact_location FROM experiments WHERE name LIKE 'phish-%' AND artifact_location LIKE 'file:%'"
        for old in {location.rpartition("/")[0] for (location,) in database.execute(ours)} - {here}:
            for table, column in _LOCATIONS:
                database.execute(
                    f"UPDATE {table} SET {column} = ? || substr({column}, ?) WHERE instr({column}, ?) = 1",
                    [here, len(old) + 1, f"{old}/"],
                )
            old_root = url2pathname(urlsplit(old).path).rpartition("/")[0]
            database.execute(
                "UPDATE tags SET value = ? WHERE key = 'phish.home' AND value = ?", [str(home.root), old_root]
            )
