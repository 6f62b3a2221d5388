"""Files and folders that appear whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder on the same file system as `parent`, so that a rename out of it is atomic."""
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=".partial-", dir=parent))
    try:
        yield folder
    except Exception as error:
        if shutil.disk_usage(parent).free < 2**16:  # Polars reports a full disk as a fault in the Parquet format
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(parent)) from error
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic_file(target: Path) -> Iterator[Path]:
    """Yield a path to write; it replaces `target` only if the block succeeds."""
    with scratch_folder(target.parent) as scratch:
        yield scratch / target.name
        (scratch / target.name).replace(target)


def publish_folder(finished: Path, target: Path) -> bool:
    """Rename a folder to a name that its content determines. False if an equal one is there already."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        finished.rename(target)
    except OSError:
        if not target.is_dir():
            raise
        return False
    return True
