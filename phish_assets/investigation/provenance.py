"""The files on which a case rests, each with its checksum."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from phish_assets.clock import today
from phish_assets.store.home import Home
from phish_assets.store.increments import dumps_among, loaded_files
from phish_assets.store.landing import Batch
from phish_assets.store.warehouse import named_query, query


class Source(NamedTuple):
    name: str
    origin: str
    sha256: str


def given_files(names: Iterable[str]) -> list[Source]:
    """Return the files of these names that still exist. A member of an archive stands for that archive."""
    found = (next((path for path in (Path(name), *Path(name).parents) if path.is_file()), None) for name in names)
    return [Source(path.name, "given for this case", _checksum(path)) for path in dict.fromkeys(found) if path]


def landed_files(home: Home, addresses: Sequence[str], hashes: Sequence[str]) -> Iterator[Source]:
    """Yield the home's files that hold these accounts' histories, speak of them, or may hold the transactions."""
    if not home.warehouse.exists():
        return
    naming = query(home, named_query("batches_naming"), addresses=list(addresses), hashes=["", *hashes])["batch"]
    for id in sorted({*naming, *dumps_among(home, loaded_files(home, today()))["batch"]}):
        if (batch := Batch(home.landing / id)).folder.exists():
            imported = ", ".join(Path(path).name for path in batch.manifest.get("import", {}).get("paths", []))
            origin = batch.source if imported in ("", batch.source) else f"{batch.source}, from {imported}"
            yield from (
                Source(f"landing/{id}/{part}.parquet", origin, _checksum(batch.path(part))) for part in batch.parts
            )


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
