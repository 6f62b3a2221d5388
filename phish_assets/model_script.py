"""The script of a model in MLflow. It runs the `served.py` of whichever copy of the package is loaded.

That is the model's own copy in a fresh process, and the installed one if that was imported first.
"""

import runpy
from pathlib import Path

import phish_assets

_PACKAGE = Path(phish_assets.__file__).parent
_PLACES = [_PACKAGE / "served.py", _PACKAGE / "alerts" / "served.py"]  # the second is release 0.1.0's
runpy.run_path(str(next(filter(Path.exists, _PLACES))))
