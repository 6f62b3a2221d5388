"""Finds the payment model to score with."""

from datetime import date
from functools import lru_cache
from pathlib import Path

from phish_assets.errors import PhishError
from phish_assets.models.package import BUNDLED, Model, champion_folder
from phish_assets.models.registry import RECIPES
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query


def chosen_model(home: Home, name: str = "champion") -> Model:
    """Return `champion`, `bundled`, a nightly model's newest run by its name, or a version as a score names it."""
    return _found(home, name).at_budget(home.false_alarm_budget)


def _found(home: Home, name: str) -> Model:
    if name in ("champion", "bundled"):
        return _loaded(champion_folder(home.champion) if name == "champion" else BUNDLED)
    if name in {folder.name for folder in home.champion.glob("*/")}:
        return _loaded(home.champion / name)
    recipe, _, digest = name.partition("-")
    if recipe not in RECIPES or (digest and not digest.isalnum()):
        raise PhishError(
            f"There is no model called {name}. Choose champion, bundled, {', '.join(RECIPES)} or a version."
        )
    from phish_assets.training.tracking import Tracker

    tracker = Tracker(home)
    for run in tracker.find(recipe, version=name if digest else None):
        return tracker.load_model(run.data.tags["model_uri"])
    raise PhishError(f"{name} has not been trained in {home.root}. Import labelled accounts, then `phish run`.")


@lru_cache(maxsize=4)
def _loaded(folder: Path) -> Model:
    return Model.load(folder)


def night_model(home: Home, crawl_date: date) -> Model:
    """Return the champion of a crawl date that has been run."""
    decided = query(home, "SELECT version FROM champions WHERE crawl_date = $day", day=crawl_date)
    if decided.is_empty():
        raise PhishError(f"{crawl_date} has no champion yet. Materialize it, or run `phish run --date {crawl_date}`.")
    return chosen_model(home, decided.item())
