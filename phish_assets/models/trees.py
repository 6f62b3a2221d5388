"""Scores with boosted trees through LightGBM's C API.

LightGBM's Python package imports scikit-learn and pandas, which takes longer than all the rest of scoring an account.
"""

import ctypes
import weakref
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phish_assets.errors import PhishError
from phish_assets.features.flows import Floats

_FLOAT64, _RAW_SCORE, _CONTRIBUTIONS = 1, 1, 3  # constants of c_api.h


class Trees:
    """A fitted model, from the text in which LightGBM saves it."""

    def __init__(self, text: str) -> None:
        self.text, self._handle = text, ctypes.c_void_p()
        _call(
            "LGBM_BoosterLoadModelFromString", text.encode(), ctypes.byref(ctypes.c_int()), ctypes.byref(self._handle)
        )
        weakref.finalize(self, _call, "LGBM_BoosterFree", self._handle)
        self.features = text.partition("\nfeature_names=")[2].partition("\n")[0].split()

    def __reduce__(self) -> tuple[type["Trees"], tuple[str]]:
        return Trees, (self.text,)  # a worker cannot use this process's handle

    def log_odds(self, inputs: NDArray[np.floating]) -> Floats:
        """Return each row's log-odds. `inputs` has a column for each of `features`, and NaN for what is unknown."""
        return self._predict(inputs, _RAW_SCORE, width=1)[:, 0]

    def contributions(self, inputs: NDArray[np.floating]) -> Floats:
        """Return what each feature adds to each row's log-odds (SHAP values)."""
        return self._predict(inputs, _CONTRIBUTIONS, width=len(self.features) + 1)[:, :-1]

    def _predict(self, inputs: NDArray[np.floating], kind: int, width: int) -> Floats:
        inputs, result = np.ascontiguousarray(inputs, np.float64), np.empty((len(inputs), width))
        if len(inputs):
            matrix = inputs.ctypes, _FLOAT64, *inputs.shape, True  # in row-major order
            all_trees, written = (0, -1), ctypes.byref(ctypes.c_int64())
            _call("LGBM_BoosterPredictForMat", self._handle, *matrix, kind, *all_trees, b"", written, result.ctypes)
        return result


def _call(function: str, *arguments: object) -> None:
    if getattr(_library(), function)(*arguments):
        raise PhishError(f"LightGBM cannot use this model: {_library().LGBM_GetLastError().decode()}")


@cache
def _library() -> ctypes.CDLL:
    package = find_spec("lightgbm")
    files = Path(package.origin).parent.rglob("lib_lightgbm.*") if package and package.origin else []
    for path in files:
        if path.suffix in (".so", ".dylib", ".dll"):
            library = ctypes.CDLL(str(path))
            library.LGBM_GetLastError.restype = ctypes.c_char_p
            return library
    raise PhishError("LightGBM's library was not found. Install the package lightgbm.")
