"""`phish demo`, `run`, `ui` and `sql`."""

from datetime import date, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from phish_assets.cli.options import DateOption, Format, FormatOption, chosen_date, working_home
from phish_assets.cli.output import print_rows, say
from phish_assets.errors import PhishError

if TYPE_CHECKING:
    from phish_assets.store.home import Home

app = typer.Typer()

DEMO_NIGHTS = 3


@app.command()
def demo(output: FormatOption = Format.table) -> None:
    """Run a few nights on a simulated chain, in a home of its own."""
    from phish_assets.cli.materialize import materialize
    from phish_assets.clock import today
    from phish_assets.files import atomic_file
    from phish_assets.investigation.check.demo import stopped_drain
    from phish_assets.settings import configured_home
    from phish_assets.sources.simulation import SimulatedChain
    from phish_assets.store.warehouse import named_query, query

    home = configured_home().demo
    nights = [today() - timedelta(days=ago) for ago in reversed(range(DEMO_NIGHTS))]
    if not home.is_simulated:
        with atomic_file(home.simulation) as path:
            path.write_text(SimulatedChain(first_date=nights[0]).model_dump_json(indent=1))
    say(f"Running {DEMO_NIGHTS} nights on a simulated chain, in {home.root}.")
    for night in nights[:-1]:  # they give the alerts a past, for which the bundled model is enough
        materialize(home, night, quiet=True, models=[])
    materialize(home, nights[-1])
    say("\nModels on held-out accounts (simulated data, so no measure of real quality):")
    _print_comparison(home, nights[-1], output)
    if output == Format.table:
        say("\nTop alerts among accounts that no list names (simulated data):")
        print_rows(query(home, named_query("top_finds")), output)
        say("\nThe kinds of phishing that were found, each with an example (simulated data):")
        print_rows(query(home, named_query("findings_by_kind"), day=nights[-1]), output)
        say("\nA permit, checked before it is signed (simulated data):")
        print_rows(stopped_drain(home), output)
    say(f"\nTo see it in Dagster, MLflow and the review desk: PHISH_HOME={home.root} phish ui")


@app.command()
def run(
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Train only this model. Repeatable.")] = None,
    date: DateOption = None,
    first: Annotated[str | None, typer.Option("--from", metavar="YYYY-MM-DD", help="Run each date from this.")] = None,
    last: Annotated[str | None, typer.Option("--to", metavar="YYYY-MM-DD", help="Up to this. Default: today.")] = None,
    output: FormatOption = Format.table,
) -> None:
    """Materialize a crawl date or a range of them, from the sources to the report, and print the model comparison."""
    from phish_assets.cli.materialize import check_date, materialize

    home, days, failures = working_home(), _chosen_dates(date, first, last), []
    check_date(days[0])
    for day in days:
        try:
            materialize(home, day, models=model or None)
        except PhishError as error:
            if len(days) == 1:
                raise
            failures.append(f"{day}: {error}")  # a later date needs nothing of this one
    if failures:
        raise PhishError("\n".join([f"{len(failures)} of {len(days)} dates failed.", *failures]))
    _print_comparison(home, days[-1], output)


def _chosen_dates(single: str | None, first: str | None, last: str | None) -> list[date]:
    if first is None and last is None:
        return [chosen_date(single)]
    if single is not None or first is None:
        raise PhishError("Give either --date, or --from with or without --to.")
    start, end = chosen_date(first), chosen_date(last)
    if start > end:
        raise PhishError(f"--from {start} is after --to {end}.")
    return [start + timedelta(days=offset) for offset in range((end - start).days + 1)]


@app.command()
def ui() -> None:
    """Serve Dagster, with its nightly schedule, MLflow and the review desk on this machine until interrupted."""
    from phish_assets.cli.servers import serve

    serve(working_home())


@app.command()
def sql(query: Annotated[str, typer.Argument(help="One SELECT.")], output: FormatOption = Format.table) -> None:
    """Run a read-only query on the store."""
    from phish_assets.alerts.queue import answer_query

    print_rows(answer_query(working_home(), query), output)


def _print_comparison(home: "Home", day: date, output: Format) -> None:
    from phish_assets.store.warehouse import query

    compared = query(
        home,
        "SELECT * EXCLUDE (crawl_date) FROM model_comparison WHERE crawl_date = $day ORDER BY auprc DESC, model",
        day=day,
    )
    if compared.height or output != Format.table:
        print_rows(compared.drop("held_out_accounts", "why") if output == Format.table else compared, output)
