"""Real servers on loopback, for the length of a `with` block."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.3)
    return outcome


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url).is_success
    return False


@contextmanager
def running(command, urls, **environment):
    """Start one of the environment's programs, and wait until each URL answers."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = subprocess.Popen(
        [*map(str, command)], env=os.environ | {"PATH": path} | environment, start_new_session=True
    )
    try:
        eventually(lambda: process.poll() is not None or all(map(answers, urls)))
        assert process.poll() is None
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):  # Dagster waits for the runs that it started
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def served_model(home):
    """Yields a function that posts rows to `mlflow models serve`."""
    port = free_port()
    command = ["mlflow", "models", "serve", "-m", "models:/phishing-detector@champion", "--env-manager", "local"]
    with (
        running([*command, "--port", port], [f"http://127.0.0.1:{port}/ping"], MLFLOW_TRACKING_URI=home.tracking_uri),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client,
    ):
        yield lambda rows: client.post("/invocations", json={"dataframe_records": rows})
