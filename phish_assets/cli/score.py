"""`phish score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from phish_assets.cli.options import FailOnOption, Format, FormatOption, exit_if_failing, working_home
from phish_assets.cli.output import print_rows, say
from phish_assets.cli.reading import read_with_progress, with_reading_options
from phish_assets.errors import PhishError

if TYPE_CHECKING:
    from phish_assets.sources.files import Options

app = typer.Typer()


@app.command()
@with_reading_options
def score(
    options: "Options",
    addresses: Annotated[list[str] | None, typer.Argument(metavar="[ADDRESS]...", help="Default: all.")] = None,
    accounts: Annotated[Path | None, typer.Option(metavar="FILE", help="A list of addresses to score.")] = None,
    transactions: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Score from this export or folder, not from the store.")
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="champion, bundled, a nightly model's name, or a version.")
    ] = "champion",
    fail_on: FailOnOption = None,
    output: FormatOption = Format.table,
) -> None:
    """Score accounts, each with a verdict, a decision and the reasons. Worst decision first."""
    from dataclasses import replace

    from phish_assets.clock import today
    from phish_assets.crawl import top_up
    from phish_assets.engine.answers import assess_facts, assess_store
    from phish_assets.engine.choosing import chosen_model
    from phish_assets.investigation.decision_record import record_decisions
    from phish_assets.investigation.decisions import decide, worst_first
    from phish_assets.settings import configured_home
    from phish_assets.sources.live.settings import LiveSettings

    wanted, skipped = _wanted(addresses or [], accounts, options["skip_bad"])
    home = configured_home() if transactions else working_home()
    scorer = chosen_model(home, model)
    if transactions:
        reading = read_with_progress(transactions, wanted, options)
        assessment = assess_facts(home, reading.facts, wanted, scorer)
    else:
        unchecked = top_up(home, wanted, LiveSettings()) if wanted else {}
        assessment = replace(assess_store(home, today(), wanted, scorer), unchecked=unchecked)
    if assessment.scores.is_empty():
        raise PhishError("There is no account to score. Give --transactions, or add some with `phish import`.")
    for kind, why in assessment.judgement.failures.items():
        say(f"The detector {kind} failed, so its findings are missing. {why}")
    decided = decide(assessment, home)
    record_decisions(home, decided, "score")
    scores = worst_first(decided.scores)
    print_rows(scores.drop("exposure") if output == Format.table else scores, output)
    # An address that was skipped has not been checked, which calls for a review.
    exit_if_failing(fail_on, [*scores["decision"].unique(), *["review"] * skipped])


def _wanted(typed: list[str], listing: Path | None, skip_bad: bool) -> tuple[list[str] | None, bool]:
    """Return the addresses to score, or None for all, and whether any bad one was skipped."""
    from phish_assets.sources.files.addresses import parse_addresses, read_addresses

    complaints: list[str] = []
    on_bad = complaints.append if skip_bad else None
    wanted = [*parse_addresses(typed, on_bad), *(read_addresses(listing, on_bad) if listing else [])]
    for complaint in complaints:
        say(f"Skipped: {complaint}")
    if complaints and not wanted:
        raise PhishError("None of the addresses is valid.")
    return wanted or None, bool(complaints)
