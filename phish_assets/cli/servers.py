"""Starts and stops the web UIs."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import httpx
from mlflow.exceptions import MlflowException

from phish_assets.alerts.settings import ReviewSettings
from phish_assets.cli.materialize import dagster_instance
from phish_assets.cli.output import say
from phish_assets.cli.serve import LOOPBACK
from phish_assets.errors import PhishError
from phish_assets.settings import Settings
from phish_assets.store.home import Home
from phish_assets.training.run_page import PAGE
from phish_assets.training.tracking import Tracker, repoint_dagster_links

_COMMANDS = {
    "Dagster": ["dagster", "dev", "--module-name", "phish_assets.definitions", "--host", LOOPBACK],
    "MLflow": ["mlflow", "server", "--workers", "1", "--no-serve-artifacts", "--host", LOOPBACK],
    "desk": ["phish_assets.cli", "desk"],
}


def serve(home: Home) -> None:
    settings, desk_port = Settings(), ReviewSettings().desk_port
    ports = {"Dagster": settings.dagster_port, "MLflow": settings.mlflow_port, "desk": desk_port}
    if home.tracking_uri.startswith("http"):
        del ports["MLflow"]
    for name, port in ports.items():
        if _is_listening(port) or list(ports.values()).count(port) > 1:
            raise PhishError(f"Port {port} is in use. Free it, or set PHISH_{name.upper()}_PORT.")
    links = {
        "Dagster": f"The pipeline, in Dagster: http://{LOOPBACK}:{settings.dagster_port}/asset-groups",
        "MLflow": f"The models, in MLflow: http://{LOOPBACK}:{settings.mlflow_port}",
        "desk": f"The alerts, in the review desk: http://{LOOPBACK}:{desk_port}",
    }
    with dagster_instance(home):
        try:  # This also creates MLflow's database, which the server and a first run would otherwise race to do.
            repoint_dagster_links(home, settings.dagster_port)
            links["MLflow"] = _mlflow_links(home, settings.mlflow_port)
        except (PhishError, MlflowException) as error:  # the nights and the desk need no MLflow
            say(str(error))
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
        for name, port in ports.items():
            processes[name] = subprocess.Popen(
                [sys.executable, "-m", *_COMMANDS[name], "--port", str(port)],
                env=environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            running.callback(_stop, processes[name])
        say(f"Starting. Logs go to {log.name}; Ctrl-C stops.")
        if "MLflow" not in ports:
            say(links["MLflow"])
        while not (ended := [name for name, process in processes.items() if process.poll() is not None]):
            for name in [name for name, port in ports.items() if name in links and _is_listening(port)]:
                if name == "MLflow":
                    _warm_mlflow(ports[name])
                say(links.pop(name))
            time.sleep(0.3)
        raise PhishError(f"{ended[0]} stopped. See {log.name}.")


def _mlflow_links(home: Home, port: int) -> str:
    tracker = Tracker(home, port=port)
    links = {"The training runs, in MLflow": tracker.url()}
    if run := tracker.newest("comparison"):
        links["The newest comparison of the models"] = tracker.url(run.info.run_id, PAGE)
    detectors = Tracker(home, "detectors", port)
    if run := detectors.newest("scorecard"):
        links["The newest scorecard of the detectors"] = detectors.url(run.info.run_id, PAGE)
    return "\n".join(f"{title}: {url}" for title, url in links.items())


def _warm_mlflow(port: int) -> None:
    """MLflow imports tables on first use. If a browser's requests race to it, run pages fail for good."""
    with (
        suppress(httpx.HTTPError),
        httpx.Client(base_url=f"http://{LOOPBACK}:{port}", timeout=60, trust_env=False) as client,
    ):
        client.get("/api/2.0/mlflow/registered-models/search")
        client.post("/graphql", json={"query": "{ __typename }"})


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))  # left to choose, a probe may take the port that it asks about, and answer itself
        return probe.getsockname()[1] != port and probe.connect_ex((LOOPBACK, port)) == 0


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(20)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
