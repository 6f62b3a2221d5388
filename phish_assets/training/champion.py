"""Which model scores. The alias `champion` in MLflow's registry is the truth; `champion/` holds its export."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import polars as pl
from mlflow.entities.model_registry import ModelVersion

from phish_assets.errors import PhishError
from phish_assets.features.activity import has_enough_history
from phish_assets.models.package import BUNDLED, Model, export_champion, read_card
from phish_assets.models.registry import RECIPES
from phish_assets.store.dataset import Dataset
from phish_assets.store.warehouse import query, replace_date
from phish_assets.training.metrics import auprc_gain
from phish_assets.training.splits import class_counts, held_out
from phish_assets.training.tracking import Tracker, logged_model_id
from phish_assets.training.training import BUDGET, model_version

REGISTERED_MODEL = "phishing-detector"
ALIAS = "champion"
LEAST_HELD_OUT = 100  # accounts of each class


@dataclass(frozen=True)
class Decision:
    version: str
    promoted: bool
    why: str


def decide(
    tracker: Tracker,
    dataset: Dataset,
    audits: pl.DataFrame,
    crawl_date: date,
    tags: Mapping[str, str],
    budget: float = BUDGET,
) -> Decision:
    """Let the night's candidates face the champion, and record who scores that date.

    A date older than the newest decided one moves nothing: it keeps the champion that it had.
    """
    with tracker.exclusive("champion"):
        decided = query(tracker.home, "SELECT crawl_date, version FROM champions ORDER BY crawl_date")
        current = current_champion(tracker, tags)
        champion = _export(tracker, current)
        if decided.filter(pl.col("crawl_date") > crawl_date).height:
            earlier = decided.filter(pl.col("crawl_date") <= crawl_date)["version"]
            version = earlier[-1] if len(earlier) else _first_version(tracker)
            decision = Decision(version, False, f"A later date has been run, so {crawl_date} keeps {version}.")
        else:
            decision = _contest(tracker, dataset, audits, current, champion, budget)
        replace_date(tracker.home, "champions", crawl_date, pl.DataFrame({"version": [decision.version]}))
    return decision


def roll_back(tracker: Tracker) -> tuple[str, str]:
    """Give the alias back to the version that held it before. Returns the old champion and the new."""
    with tracker.exclusive("champion"):
        current = _aliased(tracker)
        if current is None or "replaced" not in current.tags:
            raise PhishError("No model has been promoted, so there is nothing to roll back.")
        previous = tracker.client.get_model_version(REGISTERED_MODEL, current.tags["replaced"])
        tracker.client.set_registered_model_alias(REGISTERED_MODEL, ALIAS, previous.version)
        return current.tags["model_version"], _export(tracker, previous).version


def promotion_blockers(
    dataset: Dataset, audits: pl.DataFrame, candidate: Model, champion: Model
) -> tuple[float, list[str]]:
    """A candidate's lead in AUPRC on the hold-out, and each reason not to promote it."""
    name = candidate.name
    failed = audits.filter(~pl.col("passed"), pl.col("model").is_null() | (pl.col("model") == name))
    reasons = failed["finding"].to_list()
    if name not in audits["model"]:
        reasons.append(f"{name} has not been audited.")
    rows = held_out(dataset).test
    rows = rows[has_enough_history(dataset)[rows]]
    phishing, normal = class_counts(dataset, rows)
    if min(phishing, normal) < LEAST_HELD_OUT:
        few = f"A contest needs {LEAST_HELD_OUT} held-out accounts a class, not {phishing} phishing, {normal} normal."
        return 0.0, [*reasons, few]
    scores = (model.detector.predict(dataset, rows) for model in (candidate, champion))
    gain, low, high = auprc_gain(dataset.is_phishing[rows], *scores)
    if low <= 0:
        reasons.append(f"{name}'s lead in AUPRC, {gain:+.4f} ({low:+.4f} to {high:+.4f}), is no clear gain.")
    return gain, reasons


def _contest(
    tracker: Tracker, dataset: Dataset, audits: pl.DataFrame, current: ModelVersion, champion: Model, budget: float
) -> Decision:
    def stays(why: str) -> Decision:
        return Decision(champion.version, False, f"The champion stays {champion.version}. {why}")

    versions = {name: model_version(name, dataset, budget) for name, recipe in RECIPES.items() if recipe.promotable}
    # Otherwise the next run on the same data would undo a rollback.
    if any(registered.tags.get("model_version") in versions.values() for registered in _versions(tracker)):
        return stays("A model trained on this data has been promoted before.")
    winners, reasons = {}, []
    for name, version in versions.items():
        for run in tracker.find(name, version=version)[:1]:
            gain, against = promotion_blockers(
                dataset, audits, tracker.load_model(run.data.tags["model_uri"]), champion
            )
            reasons += against
            if not against:
                winners[gain] = run
    if not winners:
        return stays(" ".join(dict.fromkeys(reasons)) or "There is no candidate.")
    run = winners[max(winners)]
    promoted = _export(tracker, promote(tracker, run.data.tags, run.info.run_id, replaced=current))
    why = f"{promoted.version} is the new champion: it leads {champion.version} by {max(winners):.4f} in AUPRC."
    return Decision(promoted.version, True, why)


def _versions(tracker: Tracker) -> list[ModelVersion]:
    return list(tracker.client.search_model_versions(f"name = '{REGISTERED_MODEL}'"))


def _first_version(tracker: Tracker) -> str:
    first = min(_versions(tracker), key=lambda version: int(version.version))
    return str(first.tags["model_version"])


def _aliased(tracker: Tracker) -> ModelVersion | None:
    for registered in tracker.client.search_registered_models(f"name = '{REGISTERED_MODEL}'"):
        if ALIAS in registered.aliases:
            return tracker.client.get_model_version_by_alias(REGISTERED_MODEL, ALIAS)
    return None


def current_champion(tracker: Tracker, tags: Mapping[str, str]) -> ModelVersion:
    """The bundled model reigns at first, and a new release's replaces an old one's."""
    current, bundled = _aliased(tracker), read_card(BUNDLED)["version"]
    if current and (current.tags.get("model_version") == bundled or "bundled" not in current.tags):
        return current
    with tracker.run("bundled", {"dagster_run_url": tags["dagster_run_url"]}) as run_id:
        tracker.log_model(Model.load(BUNDLED))
    return promote(tracker, tracker.client.get_run(run_id).data.tags, run_id, replaced=None)


def promote(tracker: Tracker, run_tags: Mapping[str, str], run_id: str, replaced: ModelVersion | None) -> ModelVersion:
    client = tracker.client
    if not client.search_registered_models(f"name = '{REGISTERED_MODEL}'"):
        client.create_registered_model(REGISTERED_MODEL)
    origin = {"replaced": str(replaced.version)} if replaced else {"bundled": "true"}
    tags = {"model_version": run_tags["model_version"], **origin}
    uri = run_tags["model_uri"]
    registered = client.create_model_version(REGISTERED_MODEL, uri, run_id, tags, model_id=logged_model_id(uri))
    client.set_registered_model_alias(REGISTERED_MODEL, ALIAS, registered.version)
    return registered


def _export(tracker: Tracker, registered: ModelVersion) -> Model:
    model = tracker.load_model(f"models:/{REGISTERED_MODEL}/{registered.version}")
    if not RECIPES[model.name].promotable:
        raise PhishError(f"The alias {ALIAS} names {model.version}, which cannot be champion. Move it back in MLflow.")
    export_champion(tracker.home.champion, model)
    return model
