"""The settings of the store and the pipeline. Only commands, assets and the Python interface read them."""

import json
from contextlib import suppress
from datetime import date, time
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator
from pydantic_settings import NoDecode

from phish_assets.chain_settings import ChainSettings
from phish_assets.store.home import UNIT_ROWS, Home


class Settings(ChainSettings):
    home: Path = Field(Path("~/.phish"), validate_default=True)
    first_date: date = date(2025, 1, 1)
    schedule_time: time = time(2, 0)
    keep_dates: int = Field(7, ge=1)
    keep_table_dates: int = Field(90, ge=2)
    keep_models: int = Field(10, ge=1)
    retrain_days: int = Field(7, ge=1)
    retrain_labels: float = Field(0.02, ge=0)
    retrain_drift: float = Field(0.1, ge=0)
    unit_rows: int = Field(UNIT_ROWS, ge=1)
    training_rows: int = Field(2_000_000, ge=1_000)
    lock_timeout_seconds: float = Field(600, gt=0)
    false_alarm_budget: float = Field(0.01, gt=0, lt=1)
    detectors: Annotated[dict[str, str | float], NoDecode] = Field(default_factory=dict)
    dask_address: str | None = None
    dagster_port: int = Field(3000, ge=1, le=65535)
    mlflow_port: int = Field(5000, ge=1, le=65535)
    mlflow_tracking_uri: str | None = Field(None, validation_alias="MLFLOW_TRACKING_URI")

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("detectors", mode="before")
    @classmethod
    def _modes(cls, given: Any) -> Any:
        with suppress(ValueError):
            given = json.loads(given) if isinstance(given, str) else given
        if not isinstance(given, dict):
            raise ValueError('it must be a JSON object, such as {"payable_lure": "off"}')
        for name, mode in given.items():
            if mode not in ("off", "shadow") and not (type(mode) in (int, float) and 0 <= mode <= 1):
                raise ValueError(f'{name} must be "off", "shadow" or a least score from 0 to 1')
        return given


def configured_home(root: Path | None = None) -> Home:
    """Return the home at `root`, or else at PHISH_HOME, with the settings that the store needs."""
    settings = Settings()
    return Home(
        root or settings.home,
        settings.chain,
        settings.lock_timeout_seconds,
        settings.mlflow_tracking_uri,
        tuple(sorted(settings.detectors.items())),
        settings.false_alarm_budget,
        settings.unit_rows,
    )
