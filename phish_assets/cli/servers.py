"""Starts and stops the two web UIs."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

from phish_assets.cli.materialize import dagster_instance
from phish_assets.cli.output import say
from phish_assets.errors import PhishError
from phish_assets.settings import Settings
from phish_assets.store.home import Home
from phish_assets.training.tracking import Tracker

HOST = "127.0.0.1"


def serve(home: Home) -> None:
    settings = Settings()
    code = ["--module-name", "phish_assets.definitions"]
    servers = {"Dagster": (settings.dagster_port, ["dagster", "dev", *code])}
    if not home.tracking_uri.startswith("http"):
        servers["MLflow"] = (settings.mlflow_port, ["mlflow", "server", "--workers", "1", "--no-serve-artifacts"])
    for name, (port, _) in servers.items():
        if _is_listening(port):
            raise PhishError(f"Port {port} is in use. Free it, or set PHISH_{name.upper()}_PORT.")
    dagster_instance(home).dispose()
    Tracker(home)  # creates the database, which the server and a first run would otherwise race to do
    environment = os.environ | {
        "PHISH_HOME": str(home.root),
        "DAGSTER_HOME": str(home.dagster),
        "MLFLOW_BACKEND_STORE_URI": home.tracking_uri,
        "MLFLOW_DEFAULT_ARTIFACT_ROOT": home.artifacts.as_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # it starts a dozen processes that we have no use for
    }
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as running, suppress(KeyboardInterrupt):
        log = running.enter_context((home.root / "ui.log").open("w"))
        processes = {}
        for name, (port, command) in servers.items():
            processes[name] = subprocess.Popen(
                [sys.executable, "-m", *command, "--host", HOST, "--port", str(port)],
                env=environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            running.callback(_stop, processes[name])
        say(f"Starting. Logs go to {log.name}; Ctrl-C stops.")
        starting = {name: port for name, (port, _) in servers.items()}
        while not (ended := [name for name, process in processes.items() if process.poll() is not None]):
            for name in [name for name, port in starting.items() if _is_listening(port)]:
                say(f"{name}: http://{HOST}:{starting.pop(name)}")
            time.sleep(0.3)
        raise PhishError(f"{ended[0]} stopped. See {log.name}.")


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(20)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
