"""`phish study`."""

from typing import Annotated, Literal

import typer

from phish_assets.cli.options import DateOption, Format, FormatOption, chosen_date, working_home
from phish_assets.cli.output import print_rows

app = typer.Typer()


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
