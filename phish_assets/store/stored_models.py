"""Brings the models that earlier releases left among MLflow's artifacts up to date."""

from phish_assets.code_version import PACKAGE
from phish_assets.files import atomic_file
from phish_assets.store.home import Home

MODEL_SCRIPT = PACKAGE / "model_script.py"


def migrate_models(home: Home) -> None:
    """Replace the scripts of 0.1.0 and 0.2.0, which call functions that today's package lacks."""
    for script in [] if home.is_read_only else home.artifacts.glob("*/models/*/artifacts/served.py"):
        if script.read_bytes() != MODEL_SCRIPT.read_bytes():
            with atomic_file(script) as draft:
                draft.write_bytes(MODEL_SCRIPT.read_bytes())
