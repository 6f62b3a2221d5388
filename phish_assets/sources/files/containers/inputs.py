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
from typing import IO

from phish_assets.errors import PhishError
from phish_assets.sources.files.errors import Unreadable, Unwanted

MAX_BYTES = 2 * 2**30  # of a file or archive that is read whole, unpacked
BLOCK_BYTES = 96 * 2**20
MAX_LINE_BYTES = 16 * 2**20
SPREADSHEET_ROWS = 2**20  # it may save all of them, empty
_SHORTEST_ROW = 40
_STRIDE = 61  # line ends are first counted in a sample of the bytes
ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|xz|bz2))$", re.IGNORECASE)
_HEXADECIMAL = re.compile(rb"[0-9a-fA-F]{40}")
_NOT_DATA = re.compile(
    r"^(readme|licen[cs]e|_success|thumbs\.db|desktop\.ini)|\.(md|pdf|png|jpe?g|html?|py|ipynb|sql)$"
)
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, RuntimeError)


@dataclass(frozen=True)
class Input:
    path: PurePath  # a member of an archive stands below the archive's path
    in_folder: bool
    open: Callable[[], BufferedReader]

    @contextmanager
    def unpacked(self) -> Iterator[BufferedReader | gzip.GzipFile]:
        """Open the content, and name any damage that reading it meets."""
        if self.in_folder and _NOT_DATA.search(self.path.name.lower()):
            raise Unwanted("is not a data file.")
        with _naming_damage(), self.open() as opened:
            packed = opened if opened.seekable() else _opened(whole(opened))  # a pipe
            yield gzip.GzipFile(fileobj=packed) if packed.peek(2).startswith(b"\x1f\x8b") else packed


def whole(file: IO[bytes] | gzip.GzipFile, limit: int | None = None) -> bytes:
    """Return all of a file of a kind that can only be read at once."""
    content = BytesIO()
    while block := file.read(BLOCK_BYTES):
        check_size(content.tell() + len(block), limit)
        content.write(block)
    return content.getvalue()


def text_blocks(file: IO[bytes] | gzip.GzipFile) -> Iterator[list[bytes | memoryview]]:
    """Yield delimited text in at least one block. A block ends where a row does, and comes in parts, to be joined."""
    rest, block = b"", _of_plausible_lines(file.read(BLOCK_BYTES))
    while len(ahead := _of_plausible_lines(file.read(BLOCK_BYTES))) == BLOCK_BYTES:
        if end := _end_of_rows(block, is_quoted=rest.count(b'"') % 2 == 1):
            yield [rest, memoryview(block)[:end]]
            rest = b""
        rest, block = rest + block[end:], ahead
        check_size(len(rest))
    check_size(len(rest) + len(block))
    # A short rest stays with its block: alone, it might not show its unit or the order of its dates.
    yield [part for part in (rest, block, ahead) if part]


def _of_plausible_lines(text: bytes) -> bytes:
    """Return the text, unless parsing lines like its own would take memory out of all proportion."""
    if len(text) <= SPREADSHEET_ROWS:
        return text
    for start in range(0, len(text) - MAX_LINE_BYTES + 1, MAX_LINE_BYTES):
        if all(text.find(end, start, start + MAX_LINE_BYTES) < 0 for end in (b"\n", b"\r")):
            raise Unreadable(f"has a line of more than {MAX_LINE_BYTES // 2**20} MiB, which is no row of an export.")
    if len(text) > 2 * MAX_LINE_BYTES and not _HEXADECIMAL.search(text, len(text) - MAX_LINE_BYTES):
        raise Unreadable(f"has {MAX_LINE_BYTES // 2**20} MiB of lines that are blank or hold no address. Remove them.")
    most = SPREADSHEET_ROWS + len(text) // _SHORTEST_ROW
    if _line_ends(text[::_STRIDE]) * _STRIDE > most and _line_ends(text) > most:
        raise Unreadable("is mostly blank lines, or lines too short to hold an address. Remove them.")
    return text


def _line_ends(text: bytes) -> int:
    return max(text.count(b"\n"), text.count(b"\r"))


def _end_of_rows(block: bytes, is_quoted: bool) -> int:
    """Return the place just past the last line end, or 0 if that is inside quotation marks, as the start may be."""
    end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
    may_be_open = is_quoted or block.find(b'"', max(0, end - MAX_LINE_BYTES)) >= 0  # no cell is longer than a line
    return 0 if may_be_open and (is_quoted + block.count(b'"', 0, end)) % 2 else end


def find_inputs(paths: Iterable[Path], leave_out: Iterable[Path] = ()) -> list[Input]:
    """Return each file once, in an order that does not depend on the file system."""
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
