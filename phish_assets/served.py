"""The model as MLflow loads and serves it. It takes transactions in any format that `phish score` reads."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import polars as pl
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from phish_assets.api import score_frames
from phish_assets.errors import PhishError
from phish_assets.models.package import Model
from phish_assets.settings import configured_home


class ServedModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        # A served model may outlive any release, so it opens no store.
        self._folder = TemporaryDirectory(prefix="phish-served-")
        self.home = replace(configured_home(), root=Path(self._folder.name))
        self.model = Model.load(Path(context.artifacts["model"])).at_budget(self.home.false_alarm_budget)

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        # As text, since wei overflows every integer type.
        transactions = pl.from_pandas(pd.DataFrame(model_input).astype("string"))
        try:
            scores = score_frames(self.home, transactions, None, self.model)
        except PhishError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        plain = scores.drop("exposure").with_columns(pl.col("history_until").dt.strftime("%Y-%m-%dT%H:%M:%S"))
        return pd.DataFrame(plain.to_dicts(), columns=plain.columns, dtype=object)


set_model(ServedModel())
