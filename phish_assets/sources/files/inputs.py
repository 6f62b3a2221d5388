"""Finds the files behind the paths that a user gave: in folders, archives and gzip."""

import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BufferedReader, BytesIO
from pathlib import Path, PurePath

from phish_assets.errors import PhishError
from phish_assets.sources.files.report import Unreadable, Unwanted

MAX_BYTES = 2 * 2**30  # of a file or archive that is read whole, unpacked
BLOCK_BYTES = 96 * 2**20
ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|xz|bz2))$", re.IGNORECASE)
_NOT_DATA = re.compile(
    r"^(readme|licen[cs]e|_success|thumbs\.db|desktop\.ini)|\.(md|pdf|png|jpe?g|html?|py|ipynb|sql)$"
)
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, RuntimeError)


@dataclass(frozen=True)
class Input:
    path: PurePath  # a member of an archive stands below the archive's path
    in_folder: bool
    open: Callable[[], BufferedReader]

    def blocks(self) -> Iterator[bytes]:
        """The content, unpacked, in at least one block. A block ends where a row of delimited text would."""
        if self.in_folder and _NOT_DATA.search(self.path.name.lower()):
            raise Unwanted("is not a data file.")
        with _naming_damage(), self.open() as packed:
            file = gzip.GzipFile(fileobj=packed) if packed.peek(2).startswith(b"\x1f\x8b") else packed
            block = file.read(BLOCK_BYTES)
            while len(ahead := file.read(BLOCK_BYTES)) == BLOCK_BYTES:
                check_size(len(block))
                if end := _end_of_rows(block):
                    yield block[:end]
                block = block[end:] + ahead
            # A short rest stays with its block: alone, it might not show its unit or the order of its dates.
            check_size(len(block))
            yield block + ahead


def joined(blocks: Iterable[bytes]) -> bytes:
    """For the kinds of file that can only be read whole."""
    whole = BytesIO()
    for block in blocks:
        whole.write(block)
        check_size(whole.tell())
    return whole.getvalue()


def _end_of_rows(block: bytes) -> int:
    """Just past the last line end, unless that is inside quotation marks."""
    end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
    return 0 if b'"' in block and block.count(b'"', 0, end) % 2 else end


def find_inputs(paths: Iterable[Path], leave_out: Iterable[Path] = ()) -> list[Input]:
    """Each file once, in an order that does not depend on the file system."""
    seen, inputs = {path.resolve() for path in leave_out}, []
    for path in paths:
        if not path.exists():
            raise PhishError(f"{path} does not exist.")
        files = list(_files_below(path, set())) if path.is_dir() else [path]
        if not files:
            raise PhishError(f"The folder {path} holds no files.")
        for file in files:
            if (real := file.resolve()) not in seen:
                seen.add(real)
                inputs += _members(file) if ARCHIVE.search(file.name) else [plain_file(file, in_folder=file != path)]
    return inputs


def plain_file(path: Path, in_folder: bool = False) -> Input:
    return Input(path, in_folder, lambda: path.open("rb"))


def check_size(size: int, limit: int | None = None) -> None:
    limit = limit or MAX_BYTES
    if size > limit:
        raise Unreadable(f"holds more than {limit // 2**20:,} MiB, the limit for its kind of file. Split it.")


def _files_below(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Unlike `rglob`, this follows links to folders and does not pass over a folder that cannot be listed."""
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if _is_hidden(path.name):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in visited:
            yield from _files_below(path, visited)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))


def _members(archive: Path) -> list[Input]:
    try:
        with _naming_damage():
            members = sorted((PurePath(name.lstrip("/")), data) for name, data in _unpack(archive))
    except Unreadable as error:
        return [Input(archive, False, partial(_fail, error))]
    return [
        Input(archive / name, True, partial(_opened, data))
        for name, data in members
        if not any(map(_is_hidden, name.parts))
    ]


def _unpack(archive: Path) -> Iterator[tuple[str, bytes]]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            check_size(sum(entry.file_size for entry in zipped.infolist()))
            yield from ((entry.filename, zipped.read(entry)) for entry in zipped.infolist() if not entry.is_dir())
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            check_size(member.offset_data + member.size)
            if file := tar.extractfile(member):
                yield member.name, file.read()


def _opened(data: bytes) -> BufferedReader:
    return BufferedReader(BytesIO(data))


def _fail(error: Unreadable) -> BufferedReader:
    raise error


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0].rstrip(":")
        raise Unreadable(f"cannot be read: {cause}.") from error
