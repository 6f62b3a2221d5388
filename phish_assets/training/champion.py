"""Which model scores. The alias `champion` in MLflow's registry is the truth, and `champion/` holds its export.

A registered version is tagged with the one that it `replaced`, and as `rolled_back` once someone has put it aside.
Its tag `how` says how it last became champion.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import mlflow
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion

from phish_assets.errors import PhishError
from phish_assets.models.package import BUNDLED, Model, champion_folder, export_champion, read_card
from phish_assets.models.registry import RECIPES
from phish_assets.training.tracking import Tracker, logged_model_id

REGISTERED_MODEL = "phishing-detector"
ALIAS = "champion"
_NAMED = f"name = '{REGISTERED_MODEL}'"


@dataclass(frozen=True)
class Champion:
    """`news` says so if someone moved the alias since the last export."""

    model: Model
    registered: ModelVersion
    news: str = ""


def current_champion(tracker: Tracker) -> Champion:
    """Return the model that the alias names, and export it. Hold `tracker.exclusive(ALIAS)` around this.

    The bundled model is champion at first, and a new release's replaces an old one's. A registry that has lost its
    alias gets the exported champion back.
    """
    exported, versions = champion_folder(tracker.home.champion), _versions(tracker)
    last = read_card(exported)["version"]
    aliases = [registered.aliases for registered in tracker.client.search_registered_models(_NAMED)]
    if not aliases or ALIAS not in aliases[0]:
        return _adopt(tracker, Model.load(BUNDLED if last.startswith("bundled") else exported))
    aliased = versions[int(aliases[0][ALIAS])]
    for number, version in versions.items():
        if number > int(aliased.version) and "replaced" in version.tags and "rolled_back" not in version.tags:
            _tag(tracker, version, rolled_back="true")
    if aliased.tags.get("model_version") == last:
        champion = Champion(Model.load(exported), aliased)
    else:
        model, news = _export(tracker, aliased), ""
        _tag(tracker, aliased, model_version=model.version)
        before = [number for number, version in versions.items() if version.tags.get("model_version") == last]
        if before and model.version != last:
            _tag(tracker, aliased, replaced=str(max(before)), how="It was chosen by hand in MLflow.")
            news = f"The alias {ALIAS} was moved in MLflow: {model.version} is the champion, in place of {last}."
        champion = Champion(model, _versions(tracker)[int(aliased.version)], news)
    is_default = "bundled" in aliased.tags and "replaced" not in champion.registered.tags  # and so nobody's choice
    if is_default and champion.model.version != read_card(BUNDLED)["version"]:
        return _adopt(tracker, Model.load(BUNDLED))
    return champion


def promote(tracker: Tracker, run: Run, tags: Mapping[str, str], description: str) -> Champion:
    """Register a run's model, give it the alias and export it."""
    client, uri = tracker.client, run.data.tags["model_uri"]
    if not client.search_registered_models(_NAMED):
        about = f"Scores Ethereum accounts for phishing. The version with the alias `{ALIAS}` scores each night."
        client.create_registered_model(REGISTERED_MODEL, description=about)
    tags = {"model_version": run.data.tags["model_version"], **tags}
    registered = client.create_model_version(
        REGISTERED_MODEL, uri, run.info.run_id, tags, description=description, model_id=logged_model_id(uri)
    )
    client.set_registered_model_alias(REGISTERED_MODEL, ALIAS, registered.version)
    return Champion(_export(tracker, registered), registered)


def roll_back(tracker: Tracker) -> tuple[str, str]:
    """Give the alias back to the version that held it before. Return the old champion and the new."""
    tracker.home.check_writable()
    with tracker.exclusive(ALIAS):
        champion = current_champion(tracker)
        current = champion.registered
        if "replaced" not in current.tags:
            raise PhishError("No model has been promoted, so there is nothing to roll back.")
        previous = _versions(tracker)[int(current.tags["replaced"])]
        restored = _export(tracker, previous)
        tracker.client.set_registered_model_alias(REGISTERED_MODEL, ALIAS, previous.version)
        _tag(tracker, previous, how="A rollback made it the champion again.")
        _tag(tracker, current, rolled_back="true")
        tracker.client.delete_model_version_tag(REGISTERED_MODEL, current.version, "replaced")
        return champion.model.version, restored.version


def rolled_back_runs(tracker: Tracker, champion: Champion) -> list[Run]:
    """Return the runs of the trained models that were champion, and that someone put aside."""
    aside = [version for version in _versions(tracker).values() if version.version != champion.registered.version]
    runs = (tracker.run_by_id(version.run_id) for version in aside if "rolled_back" in version.tags)
    return [run for run in runs if run]


def _adopt(tracker: Tracker, model: Model) -> Champion:
    """Register a model that no run here has trained."""
    is_bundled = model.version.startswith("bundled")
    origin = "ships with phish_assets" if is_bundled else "was restored from the home's `champion` folder"
    description = f"{model.version} {origin}. {RECIPES[model.name].description}"
    name = "bundled" if is_bundled else "restored"
    with tracker.exclusive(name), tracker.run(name, {}, description) as run_id:
        mlflow.log_params({"recipe": model.name, **model.estimator.settings})
        mlflow.log_metrics({"threshold": model.threshold}, model_id=tracker.log_model(model))
    return promote(tracker, tracker.client.get_run(run_id), {"bundled": "true"} if is_bundled else {}, description)


def _versions(tracker: Tracker) -> dict[int, ModelVersion]:
    return {int(version.version): version for version in tracker.client.search_model_versions(_NAMED)}


def _tag(tracker: Tracker, version: ModelVersion, **tags: str) -> None:
    for name, value in tags.items():
        tracker.client.set_model_version_tag(REGISTERED_MODEL, version.version, name, value)


def _export(tracker: Tracker, registered: ModelVersion) -> Model:
    model = tracker.load_model(f"models:/{REGISTERED_MODEL}/{registered.version}")
    if not RECIPES[model.name].promotable:
        raise PhishError(f"The alias {ALIAS} names {model.version}, which cannot be champion. Move it back in MLflow.")
    export_champion(tracker.home.champion, model)
    return model
