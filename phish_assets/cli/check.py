"""`phish check`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from phish_assets.cli.options import FailOnOption, Format, FormatOption, exit_if_failing, working_home
from phish_assets.cli.output import print_rows
from phish_assets.cli.reading import read_with_progress, with_reading_options
from phish_assets.errors import PhishError

if TYPE_CHECKING:
    from phish_assets.sources.files import Options

app = typer.Typer()


@app.command()
@with_reading_options
def check(
    options: "Options",
    file: Annotated[str, typer.Argument(metavar="FILE", help="One JSON request, or one a line. - reads stdin.")],
    transactions: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="The user's history, to know look-alike recipients.")
    ] = None,
    fail_on: FailOnOption = None,
    output: FormatOption = Format.table,
) -> None:
    """Say what wallet requests would do, and decide on each before it is signed."""
    from phish_assets.investigation.check.checking import check_with_home
    from phish_assets.investigation.check.parsing import split_requests
    from phish_assets.sources.live.settings import LiveSettings

    requests = split_requests(sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes())
    if not requests:
        raise PhishError(f'{"The input" if file == "-" else file} holds no request. Each is {{"method", "params"}}.')
    home, history = working_home(), read_with_progress(transactions, None, options).facts if transactions else None
    answers = check_with_home(home, LiveSettings(), requests, history)
    if output == Format.table:
        for number, answer in enumerate(answers.drop("changes").iter_rows(named=True), 1):
            print(f"{number}. {answer['decision']}")
            for part in ("reasons", "effects", "unchecked"):
                print(f"   {part}: {answer[part]}\n" if answer[part] else "", end="")
    else:
        print_rows(answers if output == Format.json else answers.drop("changes"), output)
    exit_if_failing(fail_on, answers["decision"].unique())
