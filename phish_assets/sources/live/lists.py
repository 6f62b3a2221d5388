"""Gets one configured label list, from its URL or its file."""

import tempfile
from contextlib import closing
from pathlib import Path

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.errors import PhishError
from phish_assets.sources.files import read_label_list
from phish_assets.sources.live.endpoint import Endpoint
from phish_assets.sources.live.failures import BadRequest
from phish_assets.sources.live.settings import LiveSettings, is_url


class OtherChain(Exception):
    """The list is about another chain. The message says which."""


def fetch_list(name: str, settings: LiveSettings) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
    """Return the list's labels, its names, and the cause of each bad entry that was skipped.

    An empty list is an error: it is likelier broken than cleared.
    """
    location = settings.lists[name]
    if "://" not in location:
        try:
            return _read(Path(location).expanduser(), settings.chain)
        except (OSError, PhishError) as error:
            raise PhishError(f"The list {name} cannot be read: {str(error).rstrip('.')}.") from None
    if not is_url(location):
        raise PhishError(f"The list {name} needs an http:// or https:// URL, or a path.")
    with closing(Endpoint(f"list {name}", location, settings)) as endpoint, tempfile.TemporaryDirectory() as folder:
        # The reader goes by the file's and its folders' names too: they tell sanctions from scams, and the chain.
        parts = [part for part in endpoint.url.path.split("/") if part.strip(".")]
        download = Path(folder, *parts[-3:] or [name])
        download.parent.mkdir(parents=True, exist_ok=True)
        download.write_bytes(endpoint.retrying(endpoint.send))
        try:
            labels, names, skipped = _read(download, settings.chain)
        except PhishError as error:
            raise endpoint.failure(BadRequest, f"cannot be read: {str(error).replace(str(download), 'it')}") from None
        return labels, names, [endpoint.redacted(cause.replace(str(download), name)) for cause in skipped]


def _read(path: Path, chain: Chain) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
    listed = read_label_list(path, chain=chain)
    if other := next((file for file in listed.files if file.other_chain), None):
        raise OtherChain(other.notes[0])
    if listed.labels.is_empty() and listed.names.is_empty():
        raise PhishError("it holds no addresses")
    labels, names = listed.labels.drop("stated_at"), listed.names.select("address", "name", "service")
    return labels, names, list(listed.skipped)
