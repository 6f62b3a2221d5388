"""`phish evaluate`, `study`, `rollback` and `bundle`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from phish_assets.cli.options import DateOption, Format, FormatOption, chosen_date, working_home
from phish_assets.cli.output import print_rows, say

app = typer.Typer()


def _day_option(meaning: str) -> object:
    return typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help=meaning)


@app.command()
def evaluate(
    cutoff: Annotated[datetime | None, _day_option("Test on phishing accounts first seen from this day on.")] = None,
    until: Annotated[datetime | None, _day_option("Leave out phishing accounts first seen from this day on.")] = None,
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this model. Repeatable.")] = None,
    show: Annotated[
        Literal["forward", "groups", "kinds", "audits"] | None,
        typer.Option(help="One table. Default: all of them, or `forward` as CSV or JSON."),
    ] = None,
    date: DateOption = None,
    output: FormatOption = Format.table,
) -> None:
    """Run the forward test and the audits, refitting each model on what the store holds, and count what the other
    detectors flag."""
    import polars as pl

    from phish_assets.cli.materialize import STORE_ASSETS, materialize
    from phish_assets.defs.evaluation import ForwardTestConfig
    from phish_assets.training.report import evaluation_folder, readable_forward

    home, day = working_home(), chosen_date(date)
    first, last = (moment.date().isoformat() if moment else None for moment in (cutoff, until))
    config = ForwardTestConfig(cutoff=first, until=last, models=model or [])
    materialize(home, day, [*STORE_ASSETS, "account_histories", "evaluation"], {"evaluation": config})
    folder = evaluation_folder(home, day)
    for name in [show] if show else ["forward", "groups", "kinds", "audits"] if output == Format.table else ["forward"]:
        rows = pl.read_csv(folder / f"{name}.csv", glob=False)
        print_rows(readable_forward(rows) if (name, output) == ("forward", Format.table) else rows, output)
        if output == Format.table:
            print()
    say(f"The tables are in {folder}.")


@app.command()
def study(
    paper: Annotated[Literal["atgraph", "t2a2vec"], typer.Argument(case_sensitive=False)],
    full: Annotated[bool, typer.Option("--full", help="Add the grid search, or all repeats and sweeps.")] = False,
    only: Annotated[list[str] | None, typer.Option(metavar="METHOD", help="Only this method. Repeatable.")] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Only this source's accounts.")] = None,
    literal: Annotated[bool, typer.Option("--literal", help="Take none of our shortcuts. Much slower.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**24 - 1, help="Draws the splits, and starts each method.")] = 0,
    date: DateOption = None,
    output: FormatOption = Format.table,
) -> None:
    """Run a paper's experiments on what the store holds, and write a report."""
    import polars as pl

    from phish_assets.cli.materialize import STORE_ASSETS, materialize
    from phish_assets.defs.studies import StudyConfig

    home, day, asset = working_home(), chosen_date(date), f"{paper}_study"
    config = StudyConfig(
        full=full, only=[name.lower() for name in only or []], source=source, literal=literal, seed=seed
    )
    materialize(home, day, [*STORE_ASSETS, "account_histories", asset], {asset: config})
    print_rows(pl.read_csv(home.study_reports(paper, day) / "results.csv", glob=False), output)


@app.command()
def rollback() -> None:
    """Make the previous champion the champion again."""
    from phish_assets.training.champion import roll_back
    from phish_assets.training.tracking import Tracker

    dethroned, restored = roll_back(Tracker(working_home()))
    say(f"{restored} is the champion again, in place of {dethroned}. `phish run` scores today's accounts with it.")


@app.command()
def bundle(folder: Annotated[Path | None, typer.Argument(help="Default: the package's own.")] = None) -> None:
    """Rebuild the bundled model from what the store holds."""
    from phish_assets.models.package import BUNDLED
    from phish_assets.settings import Settings, configured_home
    from phish_assets.training.bundle import build_bundle

    print_rows(build_bundle(configured_home(), folder or BUNDLED, Settings().training_rows), Format.table)
