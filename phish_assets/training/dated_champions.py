"""Which model scored each crawl date. Nothing here needs MLflow, so a night scores whatever happens to that."""

from datetime import date

import polars as pl

from phish_assets.models.package import BUNDLED, Model, champion_folder, read_card, save_export
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query, replace_date


def is_backfill(home: Home, crawl_date: date) -> bool:
    """Return whether a later date has been run. Only the newest date can change the champion."""
    return not query(home, "FROM champions WHERE crawl_date > $day", day=crawl_date).is_empty()


def champion_on(home: Home, crawl_date: date) -> Model:
    """Return the exported champion or, for a backfill, the one that the date had."""
    if not is_backfill(home, crawl_date):
        return Model.load(champion_folder(home.champion)).at_budget(home.false_alarm_budget)
    had = query(home, "SELECT version FROM champions WHERE crawl_date <= $day ORDER BY crawl_date", day=crawl_date)
    return Model.load(home.champion / had["version"][-1] if had.height else BUNDLED).at_budget(home.false_alarm_budget)


def night_to_rescore(home: Home) -> date | None:
    """Return the newest crawl date, if the model that scored it is no longer the champion."""
    current = read_card(champion_folder(home.champion))["version"]
    newest = query(home, "SELECT crawl_date, version FROM champions ORDER BY crawl_date DESC LIMIT 1")
    return next((day for day, version in newest.iter_rows() if version != current), None)


def record_champion(home: Home, crawl_date: date) -> Model:
    """Note which model scores a date, and return it."""
    model = champion_on(home, crawl_date)
    save_export(home.champion, model)
    replace_date(home, crawl_date, champions=pl.DataFrame({"version": [model.version]}))
    return model
