"""The real definitions for a daemon, with one quick model that wins every contest, or hangs if a file says so."""

import time
from importlib import import_module
from unittest.mock import patch

import dagster as dg

from phish_assets import definitions
from phish_assets.models.registry import RECIPES
from phish_assets.settings import configured_home

with patch.dict(RECIPES, {"behaviour": RECIPES["behaviour"]}, clear=True):
    models, _ = (import_module(f"phish_assets.defs.{name}") for name in ("models", "selection"))


def _training_inputs(context, store, real=models.training_inputs):
    from phish_assets.training import comparison, contest

    if (hang := configured_home().root / "hang").exists():
        hang.rename(hang.with_name("hanging"))
        time.sleep(600)
    if (configured_home().root / "win").exists():
        comparison.contest = lambda *_: contest.Verdict("promoted", "It is rigged to win.", 1.0)
    return real(context, store)


models.training_inputs = _training_inputs


@dg.definitions
def defs():
    return definitions.defs()
