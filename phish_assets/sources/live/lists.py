"""Gets one configured label list, from its URL or its file."""

import tempfile
from contextlib import closing
from pathlib import Path

import polars as pl

from phish_assets.errors import PhishError
from phish_assets.sources.files import read_label_list
from phish_assets.sources.live.endpoint import Endpoint
from phish_assets.sources.live.failures import BadRequest
from phish_assets.sources.live.settings import LiveSettings, is_url


def fetch_list(name: str, settings: LiveSettings) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
    """Return the list's labels, its names, and the cause of each bad entry that was skipped.

    An empty list is an error: it is likelier broken than cleared.
    """
    location = settings.lists[name]
    if "://" not in location:
        try:
            return _read(Path(location).expanduser())
        except (OSError, PhishError) as error:
            raise PhishError(f"The list {name} cannot be read: {str(error).rstrip('.')}.") from None
    if not is_url(location):
        raise PhishError(f"The list {name} needs an http:// or https:// URL, or a path.")
    with closing(Endpoint(f"list {name}", location, settings)) as endpoint, tempfile.TemporaryDirectory() as folder:
        # The reader goes by the file's and its folder's names too: they tell a list of sanctions from one of scams.
        *_, parent, file = "", "", *(part for part in endpoint.url.path.split("/") if part.strip("."))
        download = Path(folder, parent, file or name)
        download.parent.mkdir(exist_ok=True)
        download.write_bytes(endpoint.retrying(endpoint.send).content)
        try:
            labels, names, skipped = _read(download)
        except PhishError as error:
            raise endpoint.failure(BadRequest, f"cannot be read: {str(error).replace(str(download), 'it')}") from None
        return labels, names, [endpoint.redacted(cause.replace(str(download), name)) for cause in skipped]


def _read(path: Path) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
    listed = read_label_list(path)
    if listed.labels.is_empty() and listed.names.is_empty():
        raise PhishError("it holds no addresses")
    labels, names = listed.labels.select("address", "label", "note"), listed.names.select("address", "name", "service")
    return labels, names, list(listed.skipped)
