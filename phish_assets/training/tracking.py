"""Runs and models in MLflow."""

import logging
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.types import ColSpec, DataType, Schema
from mlflow.types.schema import Array

from phish_assets.code_version import PACKAGE, SQL
from phish_assets.errors import PhishError
from phish_assets.files import atomic_file
from phish_assets.models.package import Model
from phish_assets.models.registry import recipe
from phish_assets.store.home import Home
from phish_assets.store.locks import locked
from phish_assets.store.stored_models import MODEL_SCRIPT, migrate_models
from phish_assets.training.relocation import relocate

ML_VIEW = "workflowType=machine_learning"  # without it MLflow opens in its mode for tracing language models
_DAGSTER_PORT = re.compile(r"(?<=http://127\.0\.0\.1:)\d+(?=/runs/)")
_REQUIREMENTS = ["mlflow", "numpy", "polars", "pyarrow", "pydantic-settings", "lightgbm", "scipy", "duckdb"]
_REQUIREMENTS += ["filelock", "pyyaml", "coincurve", "eth-hash", "pycryptodome", "rlp"]
_REQUIREMENTS += ["eth-keys", "confusable-homoglyphs", "msgspec"]
_OUTPUTS = [
    ColSpec("string", "address"),
    ColSpec("double", "score", required=False),
    ColSpec("string", "verdict"),
    ColSpec("long", "transactions"),
    ColSpec("string", "history_until", required=False),
    ColSpec("boolean", "complete"),
    ColSpec("string", "known_label", required=False),
    ColSpec(Array(DataType.string), "kinds"),
    ColSpec("string", "decision"),
    ColSpec("string", "decision_reason", required=False),
    ColSpec("string", "reasons"),
    ColSpec("string", "model"),
]
_EXAMPLE = [
    {
        "account": f"0x{0xA1:040x}",
        "block_time": f"2021-05-01T1{sender}:00:00",
        "from_address": f"0x{0xB0 + sender:040x}",
        "to_address": f"0x{0xA1:040x}",
        "value_wei": "500000000000000000",
    }
    for sender in range(5)
]


class Tracker:
    """One MLflow experiment. `port` is that of the local UI, for links."""

    def __init__(self, home: Home, experiment: str = "nightly", port: int = 5000) -> None:
        self.home, self.uri, self.port, self.client = home, home.tracking_uri, port, self.client_of(home)
        name = f"phish-{experiment}" + ("-simulated" if home.is_simulated else "")
        with locked(home, "mlflow"):
            found = self.client.get_experiment_by_name(name)
            # Left alone, MLflow puts artifacts in the working directory.
            artifacts = None if self.uri.startswith("http") else (home.artifacts / experiment).as_uri()
            tags = {"mlflow.experimentKind": "custom_model_development"}
            self.experiment_id = found.experiment_id if found else self.client.create_experiment(name, artifacts, tags)
        if found and found.lifecycle_stage == "deleted":
            raise PhishError(
                f"The MLflow experiment {name} has been deleted. Bring it back with `MLFLOW_TRACKING_URI="
                f"{_without_secrets(self.uri)} mlflow experiments restore -x {found.experiment_id}`."
            )

    @staticmethod
    def client_of(home: Home) -> mlflow.MlflowClient:
        """Return a client of the home's MLflow, whose database is created or relocated first if need be."""
        logging.getLogger("mlflow").setLevel(logging.ERROR)
        uri = home.tracking_uri
        with locked(home, "mlflow"):
            migrate_models(home)
            if uri == f"sqlite:///{home.mlflow_database}":
                path = home.writable / home.mlflow_database.name  # MLflow writes even to read
                if not path.exists() and home.mlflow_database.exists():
                    shutil.copyfile(home.mlflow_database, path)
                elif not path.exists():
                    _create_database(path)
                relocate(home, path)
                uri = f"sqlite:///{path}"
            _point_mlflow_at(uri)
            return mlflow.MlflowClient()

    @contextmanager
    def run(self, name: str, tags: Mapping[str, str], description: str = "", resume: bool = False) -> Iterator[str]:
        """Yield the id of an active run, which ends as FAILED if the block does. Hold `exclusive(name)` around it.

        With `resume`, a date that is run again keeps its run, and so every link to it.
        """
        origin = f"Made by [this Dagster run]({tags['dagster_run_url']})." if "dagster_run_url" in tags else ""
        note = f"{description}\n\n{origin}".strip()
        tags = {**tags, "phish.name": name, "phish.home": str(self.home.root), "mlflow.note.content": note}
        title = " ".join(filter(None, [name, tags.get("crawl_date"), "(simulated)" * self.home.is_simulated]))
        earlier = self.ours(self._search(name, f"tags.crawl_date = '{tags['crawl_date']}'")) if resume else []
        with mlflow.start_run(
            earlier[0].info.run_id if earlier else None, self.experiment_id, title, tags=tags
        ) as active:
            yield active.info.run_id

    def newest(self, name: str, until: str = "9999") -> Run | None:
        """Return this home's finished run of that name with the latest crawl date, whenever it was made."""
        runs = self.ours(self._search(name, "attributes.status = 'FINISHED'", order_by=["tags.crawl_date DESC"]))
        return next((run for run in runs if run.data.tags.get("crawl_date", "") <= until), None)

    def run_by_id(self, run_id: str | None) -> Run | None:
        """Return a run, even a deleted one, unless it was purged."""
        try:
            return self.client.get_run(run_id) if run_id else None
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def ours(self, runs: Iterable[Run]) -> list[Run]:
        """Return those of this home: several may share a server."""
        return [run for run in runs if run.data.tags.get("phish.home") == str(self.home.root)]

    @contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        """Be this home's only process at work on a name. A run of it that is still open was killed, then."""
        with locked(self.home, f"mlflow-{name}"):
            for run in self.ours(self.find(name, "RUNNING")):
                self.client.set_terminated(run.info.run_id, "FAILED")
            yield

    def record(self, parameters: Mapping[str, object], metrics: Mapping[str, float], files: Path) -> None:
        """Log to the active run."""
        mlflow.log_params(dict(parameters))
        mlflow.log_metrics(dict(metrics))
        mlflow.log_artifacts(str(files))

    def find(self, name: str, status: str = "FINISHED", version: str | None = None) -> list[Run]:
        """Return the runs of that name, of any home, newest first."""
        of_version = [f"tags.model_version = '{version}'"] if version else []
        return self._search(name, f"attributes.status = '{status}'", *of_version, max_results=100)

    def _search(self, name: str, *conditions: str, **options: Any) -> list[Run]:
        condition = " and ".join([f"tags.`phish.name` = '{name}'", *conditions])
        return list(self.client.search_runs([self.experiment_id], condition, **options))

    @property
    def server(self) -> str:
        return (
            _without_secrets(self.uri).rstrip("/") if self.uri.startswith("http") else f"http://127.0.0.1:{self.port}"
        )

    def url(self, run_id: str | None = None, artifact: str = "") -> str:
        """Return the address of a run's page or of one of its artifacts, or of the list of runs."""
        return f"{self.server}/{self.path(run_id, artifact)}"

    def path(self, run_id: str | None, artifact: str = "") -> str:
        """Return the part of `url` that holds on any host and port."""
        page = "/".join(filter(None, [self.experiment_id, "runs", run_id, artifact and f"artifacts/{artifact}"]))
        return f"#/experiments/{page}?{ML_VIEW}"

    def log_png(self, png: bytes, name: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, name).write_bytes(png)
            mlflow.log_artifacts(scratch)

    def log_model(self, model: Model) -> str:
        """Log a model to the active run, so that `mlflow models serve` can load it. Return its id."""
        needed, search_path = requirements(model.name), list(sys.path)
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore", category=UserWarning):
            model.save(Path(scratch, "model"))
            # The model carries our source: the package is in no registry from which it could be installed.
            unneeded = shutil.ignore_patterns("__pycache__", "bundled", "cli", "defs")
            source = shutil.copytree(PACKAGE, Path(scratch, PACKAGE.name), ignore=unneeded)
            shutil.copytree(SQL, source / "sql", dirs_exist_ok=True)  # where a wheel has it
            logged = mlflow.pyfunc.log_model(
                name=model.name,
                python_model=str(MODEL_SCRIPT),
                artifacts={"model": str(Path(scratch, "model"))},
                code_paths=[str(source)],
                pip_requirements=[f"{name}=={installed_version(name).partition('+')[0]}" for name in needed],
                # No input schema: the model reads every format that `phish score` does.
                signature=ModelSignature(inputs=None, outputs=Schema(list(_OUTPUTS))),
                input_example=pd.DataFrame(_EXAMPLE),
                tags={"model_version": model.version},
            )
            sys.path[:] = search_path  # MLflow tries the example, and leaves its scratch copy of our code first
        mlflow.set_tags({"model_version": model.version, "model_uri": logged.model_uri})
        return str(logged.model_id)

    def prune_models(self, name: str, keep: int) -> int:
        """Delete the models of all but a recipe's newest runs, unless one was ever champion. The runs stay."""
        old = [run for run in self.ours(self.find(name)) if "model_uri" in run.data.tags][keep:]
        registered = {version.run_id for version in self.client.search_model_versions()} if old else set()
        old = [run for run in old if run.info.run_id not in registered]
        for run in old:
            logged = self.client.get_logged_model(logged_model_id(run.data.tags["model_uri"]))
            self.client.delete_tag(run.info.run_id, "model_version")
            self.client.delete_tag(run.info.run_id, "model_uri")
            get_artifact_repository(logged.artifact_location).delete_artifacts()
            self.client.delete_logged_model(logged.model_id)
        return len(old)

    def load_model(self, uri: str) -> Model:
        """Return a model from its data files, and run none of the code that was logged with it."""
        with tempfile.TemporaryDirectory() as scratch:
            return Model.load(Path(get_artifact_repository(uri).download_artifacts("artifacts/model", scratch)))


def repoint_dagster_links(home: Home, port: int) -> None:
    """Make the home's runs link to the port on which Dagster is served now."""
    client = Tracker.client_of(home)
    experiments = [found.experiment_id for found in client.search_experiments(filter_string="name LIKE 'phish-%'")]
    for run in client.search_runs(experiments) if experiments else []:
        for name, value in run.data.tags.items():
            moved = _DAGSTER_PORT.sub(str(port), value)
            if moved != value and run.data.tags.get("phish.home") == str(home.root):
                client.set_tag(run.info.run_id, name, moved)


def logged_model_id(uri: str) -> str:
    return uri.removeprefix("models:/")


def _without_secrets(uri: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", uri).partition("?")[0]


def _point_mlflow_at(uri: str) -> None:
    """MLflow also writes the environment, where the next home would take it for the user's setting."""
    before = dict(os.environ)
    mlflow.set_tracking_uri(uri)
    mlflow.set_registry_uri(uri)
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)


def _create_database(target: Path) -> None:
    """Create it elsewhere first: MLflow cannot open a database whose creation was interrupted."""
    with atomic_file(target) as draft:
        mlflow.MlflowClient(f"sqlite:///{draft}").search_experiments()


def requirements(name: str) -> list[str]:
    """Return the packages that serving a model needs. One that may be champion scores without its training's."""
    if recipe(name).promotable:
        return _REQUIREMENTS
    return [*_REQUIREMENTS, "scikit-learn", "skops", *(["torch", "dgl"] if "dgl" in recipe(name).kinds else [])]
