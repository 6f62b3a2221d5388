"""Reads uploaded files in a process of their own, so that no file can end the desk, and leaves none on disk."""

import multiprocessing
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

import psutil

from phish_assets.errors import PhishError

MOST_SECONDS = 300
MOST_MEMORY_BYTES = 3 * 2**30
MOST_DISK_BYTES = 4 * 2**30  # as archives are unpacked
_PREFIX = "phish-upload-"
_one_at_a_time = threading.Lock()

Files = Mapping[str, bytes]  # by name
Result = TypeVar("Result")


def with_added(files: Files, added: Iterable[tuple[str | None, bytes]]) -> Files:
    """Return the files with further ones. A name says whose history a file holds, so it stays, without its folders."""
    merged = dict(files)
    for given, content in added:
        name = re.sub(r"[^\w .()-]", "_", PureWindowsPath(given or "").name)[-60:].lstrip(".") or "file"
        while merged.get(name, content) != content:
            name = f"{len(merged)}-{name}"
        merged[name] = content
    return merged


def read_apart(read: Callable[[Path], Result], files: Files) -> Result:
    """Return what `read` makes of a folder with the files. Whatever goes wrong there is a PhishError here."""
    with _one_at_a_time, tempfile.TemporaryDirectory(prefix=f"{_PREFIX}{os.getpid()}-") as scratch:
        (folder := Path(scratch, "upload")).mkdir()
        for name, content in files.items():
            (folder / name).write_bytes(content)
        spawning = multiprocessing.get_context("spawn")
        receiver, sender = spawning.Pipe(duplex=False)
        reader = spawning.Process(target=_answer, args=(read, folder, sender), daemon=True)
        with receiver:
            with sender:
                reader.start()
            try:
                result, problem = _awaited(receiver, psutil.Process(reader.pid), folder.parent)
            finally:
                reader.kill()
                reader.join()
    if problem:
        raise PhishError(without_folder(problem, folder))
    return result


def without_folder(text: str, folder: Path) -> str:
    return text.replace(f"{folder}/", "").replace(str(folder), "The upload")


def delete_leftovers() -> None:
    """Delete the uploads of desks that were killed while they read them."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}[0-9]*-*"):
        with suppress(ValueError):
            if not psutil.pid_exists(int(folder.name.removeprefix(_PREFIX).partition("-")[0])):
                shutil.rmtree(folder, ignore_errors=True)


def _awaited(receiver: Connection, reader: psutil.Process, scratch: Path) -> tuple[Any, str | None]:
    deadline, instead = time.monotonic() + MOST_SECONDS, "Use `phish scan` for them."
    with suppress(EOFError, psutil.NoSuchProcess):
        while not receiver.poll(0.1):
            if reader.memory_info().rss > MOST_MEMORY_BYTES:
                return None, f"These files need over {MOST_MEMORY_BYTES / 2**30:.2g} GB of memory. {instead}"
            if _size(scratch) > MOST_DISK_BYTES:
                return None, f"These files unpack to over {MOST_DISK_BYTES / 2**30:.2g} GB. {instead}"
            if time.monotonic() > deadline:
                return None, f"These files take over {MOST_SECONDS} s to read. {instead}"
        return receiver.recv()
    return None, "These files ended the process that read them. Check that they are exports, and whole."


def _size(folder: Path) -> int:
    with suppress(FileNotFoundError):  # the reader deletes files as it goes
        return sum(path.stat().st_size for path in folder.rglob("*"))
    return 0


def _answer(read: Callable[[Path], object], folder: Path, sender: Connection) -> None:
    tempfile.tempdir = os.environ["TMPDIR"] = str(folder.parent)  # what is unpacked goes with the upload
    answer: tuple[object, str | None]
    try:
        answer = read(folder), None
    except PhishError as error:
        answer = None, str(error)
    finally:
        shutil.rmtree(folder.parent, ignore_errors=True)  # the desk may be gone by now
    sender.send(answer)
