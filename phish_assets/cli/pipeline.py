"""`phish run`, `demo` and `ui`."""

import typer

from phish_assets.cli.options import DateOption, Format, FormatOption, chosen_date, working_home

app = typer.Typer()


@app.command()
def run(date: DateOption = None, output: FormatOption = Format.table) -> None:
    """Materialize one crawl date, from the sources to the scores."""
    from phish_assets.cli.materialize import materialize

    materialize(working_home(), chosen_date(date))
