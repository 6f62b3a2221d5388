"""The folder that holds all state."""

import os
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.errors import PhishError

UNIT_ROWS = 400_000  # of all kinds of fact, that are worked on at once


@dataclass(frozen=True)
class Home:
    root: Path
    chain: Chain = field(default=MAINNET, compare=False)
    lock_timeout_seconds: float = field(default=600, compare=False)
    mlflow_server: str | None = field(default=None, compare=False, repr=False)  # it may hold a password
    # The team's say over findings. It travels with the home, so that every route gives one answer.
    detectors: tuple[tuple[str, str | float], ...] = field(default=(), compare=False)  # by kind or sign
    false_alarm_budget: float = field(default=0.01, compare=False)
    unit_rows: int = field(default=UNIT_ROWS, compare=False)

    @property
    def is_read_only(self) -> bool:
        return self.root.exists() and not os.access(self.root, os.W_OK)

    @property
    def writable(self) -> Path:
        """The root or, if that is read-only, a folder that lasts as long as this process."""
        return Path(_temporary_folder(self.root).name) if self.is_read_only else self.root

    def check_writable(self) -> None:
        if self.is_read_only:
            raise PhishError(f"{self.root} is read-only, so nothing can be stored there.")

    @property
    def warehouse(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def landing(self) -> Path:
        return self.root / "landing"

    @property
    def withdrawn(self) -> Path:
        return self.root / "withdrawn"

    @property
    def datasets(self) -> Path:
        return self.writable / "datasets"

    @property
    def champion(self) -> Path:
        return self.root / "champion"

    @property
    def calibration(self) -> Path:
        return self.root / "calibration"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    def study_reports(self, paper: str, crawl_date: date) -> Path:
        return self.reports / f"study-{paper}-{crawl_date}"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    @property
    def artifacts(self) -> Path:
        return self.root / "artifacts"

    @property
    def mlflow_database(self) -> Path:
        return self.root / "mlflow.db"

    @property
    def tracking_uri(self) -> str:
        """Where MLflow keeps runs. Simulated ones never go to a configured server."""
        configured = None if self.is_simulated else self.mlflow_server
        return configured or f"sqlite:///{self.mlflow_database}"

    @property
    def simulation(self) -> Path:
        """The simulated chain's parameters. Only a simulated home has this file."""
        return self.root / "simulation.json"

    @property
    def is_simulated(self) -> bool:
        return self.simulation.exists()

    @property
    def demo(self) -> "Home":
        """The home of `phish demo`, which shares nothing with this one."""
        return self if self.is_simulated else replace(self, root=self.root / "demo")


@cache
def _temporary_folder(root: Path) -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="phish-")
