"""A trained model with all that scoring needs, as a folder without pickles."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from phish_assets.errors import PhishError
from phish_assets.features.profile import Profile
from phish_assets.files import atomic_file, publish_folder, scratch_folder
from phish_assets.models.estimator import Estimator, restore_estimator, save_estimator
from phish_assets.models.populations import threshold_for
from phish_assets.models.registry import recipe

FORMAT = 1
BUNDLED = Path(__file__).with_name("bundled")
BUNDLED_SHARE = 0.7  # of the false-alarm budget. The other detectors get what this leaves.


@dataclass(frozen=True)
class Model:
    """A score above `threshold` is flagged. `usual` describes the normal accounts that it was trained on."""

    name: str
    version: str
    estimator: Estimator
    threshold: float
    usual: Profile = field(compare=False)  # it sways no score, so it is no part of a cached prediction's key
    # Only a bundled model has these: the out-of-fold scores of each normal population, in ascending order.
    normal_scores: Mapping[str, list[float]] = field(default_factory=dict, compare=False, repr=False)

    def at_budget(self, budget: float) -> "Model":
        """Return a bundled model with the threshold for a false-alarm budget. Others were trained for theirs."""
        if not self.normal_scores:
            return self
        return replace(self, threshold=threshold_for(BUNDLED_SHARE * budget, self.normal_scores.values()))

    def save(self, folder: Path) -> None:
        save_estimator(self.estimator, folder)
        card = {"format": FORMAT, "name": self.name, "version": self.version, "threshold": self.threshold}
        (folder / "model.json").write_text(json.dumps(card, indent=1) + "\n")
        (folder / "usual.json").write_text(json.dumps(self.usual.percentiles) + "\n")
        if self.normal_scores:
            (folder / "normal_scores.json").write_text(json.dumps(self.normal_scores) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "Model":
        card = read_card(folder)
        estimator = load_estimator(card["name"], folder)
        scores = json.loads(path.read_text()) if (path := folder / "normal_scores.json").exists() else {}
        return cls(card["name"], card["version"], estimator, card["threshold"], read_profile(folder), scores)


def load_estimator(name: str, folder: Path) -> Any:
    return restore_estimator(recipe(name).new, folder)


def read_card(folder: Path) -> dict[str, Any]:
    card = dict(json.loads((folder / "model.json").read_text()))
    if card["format"] > FORMAT:
        raise PhishError(f"The model in {folder} was made by a newer phish_assets. Upgrade to use it.")
    return card


def read_profile(folder: Path) -> Profile:
    return Profile(json.loads((folder / "usual.json").read_text()))


def champion_folder(exports: Path) -> Path:
    """The model that the registry's alias named when it was last exported; at first, the bundled one."""
    pointer = exports / "current"
    return exports / pointer.read_text() if pointer.exists() else BUNDLED


def save_export(exports: Path, model: Model) -> None:
    """Each version keeps a folder, so that a past date can be scored again as it was."""
    if not (exports / model.version).exists():
        with scratch_folder(exports) as scratch:
            model.save(scratch / "model")
            publish_folder(scratch / "model", exports / model.version)


def export_champion(exports: Path, model: Model) -> None:
    save_export(exports, model)
    with atomic_file(exports / "current") as pointer:
        pointer.write_text(model.version)
