"""`phish sql`."""

from typing import Annotated

import typer

from phish_assets.cli.options import Format, FormatOption, working_home
from phish_assets.cli.output import print_rows

app = typer.Typer()


@app.command()
def sql(query: Annotated[str, typer.Argument(help="One SELECT.")], output: FormatOption = Format.table) -> None:
    """Run a read-only query on the store."""
    from phish_assets.alerts.queue import answer_query

    print_rows(answer_query(working_home(), query), output)
