"""Where work that splits is run: on this machine, or on a Dask cluster that shares PHISH_HOME's file system."""

import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from phish_assets.errors import PhishError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def in_threads(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> list[Outcome]:
    """Return each task's outcome, in order, from a thread per core. It suits work that mostly releases the GIL."""
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(work, tasks))


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    from distributed import Client

    try:
        client = Client(address, timeout=10, set_as_default=False)
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        raise PhishError(f"No Dask cluster with a worker answers at PHISH_DASK_ADDRESS: {error}") from error
    with client:
        yield client.get_executor(pure=False)


@contextmanager
def local_processes() -> Iterator[Executor]:
    """One single-threaded process per core. They are spawned, as a fork hangs torch, LightGBM and Polars."""
    pool = ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"), initializer=_use_one_thread)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _use_one_thread() -> None:
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT"):
        os.environ[name] = "1"
