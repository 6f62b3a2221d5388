"""`phish score`."""

from pathlib import Path
from typing import Annotated

import typer

from phish_assets.cli.imports import DateOrderOption, DecimalOption, SkipBadOption, UnitOption, read_with_progress
from phish_assets.cli.options import Format, FormatOption, working_home
from phish_assets.cli.output import print_rows
from phish_assets.errors import PhishError

app = typer.Typer()


@app.command()
def score(
    addresses: Annotated[list[str] | None, typer.Argument(metavar="[ADDRESS]...", help="Default: all.")] = None,
    accounts: Annotated[Path | None, typer.Option(metavar="FILE", help="A list of addresses to score.")] = None,
    transactions: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Score from this export or folder, not from the store.")
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="champion, bundled, a nightly model's name, or a version.")
    ] = "champion",
    unit: UnitOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    skip_bad: SkipBadOption = False,
    output: FormatOption = Format.table,
) -> None:
    """Score accounts, each with a verdict and its reasons. Highest score first."""
    from phish_assets.clock import today
    from phish_assets.crawl import top_up
    from phish_assets.detectors.scoring import chosen_model, score_reading
    from phish_assets.detectors.stored import score_store, with_known_labels
    from phish_assets.settings import configured_home
    from phish_assets.sources.files import parse_address, read_addresses
    from phish_assets.sources.live.settings import LiveSettings

    wanted = [*map(parse_address, addresses or []), *(read_addresses(accounts) if accounts else [])] or None
    if accounts and not wanted:
        raise PhishError(f"{accounts} holds no address.")
    home = configured_home() if transactions else working_home()
    scorer = chosen_model(home, model)
    if transactions:
        options = {"unit": unit, "date_order": date_order, "decimal": decimal, "skip_bad": skip_bad}
        reading = read_with_progress(transactions, None, wanted, **options)  # type: ignore[arg-type]
        scores = with_known_labels(home, score_reading(reading, wanted, scorer))
    else:
        if wanted:
            top_up(home, wanted, LiveSettings())
        scores = score_store(home, today(), wanted, scorer)
    if scores.is_empty():
        raise PhishError("There is no account to score. Give --transactions, or add some with `phish import`.")
    print_rows(scores.sort("score", "address", descending=[True, False], nulls_last=True), output)
