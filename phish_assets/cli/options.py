"""Options that several commands share, and the home that they work in."""

from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from phish_assets.errors import PhishError

if TYPE_CHECKING:
    from phish_assets.store.home import Home


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print the result.")]
DateOption = Annotated[
    str | None, typer.Option("--date", metavar="YYYY-MM-DD", help="The crawl date, in UTC. Default: today.")
]
FailOnOption = Annotated[
    Literal["review", "block"] | None, typer.Option(help="Exit with 3 if any decision is this or a worse one.")
]


def exit_if_failing(fail_on: str | None, decisions: Iterable[str]) -> None:
    if fail_on and {"block", fail_on} & {*decisions}:
        raise typer.Exit(3)  # 1 is an error, and 2 a wrong command line


def chosen_date(text: str | None) -> date:
    from phish_assets.clock import today
    from phish_assets.settings import Settings

    try:
        day = today() if text is None else date.fromisoformat(text)
    except ValueError:
        raise PhishError(f"--date {text} is not a date. Write it as YYYY-MM-DD.") from None
    if day > today():
        raise PhishError(f"{day} is in the future: today is {today()} in UTC.")
    if day < (first := Settings().first_date):
        raise PhishError(f"{day} is before the first crawl date, {first}. Set PHISH_FIRST_DATE to go further back.")
    return day


def working_home() -> "Home":
    """PHISH_HOME, or its demo while it has no real data and no source of any. Says so if that is simulated."""
    from phish_assets.cli.output import say
    from phish_assets.settings import configured_home
    from phish_assets.sources.live.settings import LiveSettings

    home = configured_home()
    if home.demo.is_simulated and not any(home.landing.glob("*/*/batch.json")) and not LiveSettings().any_source:
        home = home.demo
    if not home.warehouse.exists() and any(home.landing.glob("*/*/batch.json")):
        from phish_assets.clock import today
        from phish_assets.store.load import load

        say("The warehouse is missing, and is built again from what has landed.")
        load(home, today())
    if home.is_simulated:
        say(f"Simulated data, from {home.root}.")
    return home
