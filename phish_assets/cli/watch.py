"""`phish watch` and `phish lists`."""

from pathlib import Path
from typing import Annotated

import typer

from phish_assets.cli.options import Format, FormatOption
from phish_assets.cli.output import print_rows, say
from phish_assets.errors import PhishError

app = typer.Typer()


@app.command()
def watch(
    addresses: Annotated[list[str] | None, typer.Argument(metavar="[ADDRESS]...", show_default=False)] = None,
    accounts: Annotated[Path | None, typer.Option(help="One address a line, or a CSV with an address column.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Stop watching them.")] = False,
    output: FormatOption = Format.table,
) -> None:
    """Have accounts fetched first, every night. Without any, list those that are watched."""
    from phish_assets.chain.facts import ZERO_ADDRESS
    from phish_assets.clock import today
    from phish_assets.crawl.watchlist import set_watched, watched_addresses, watchlist
    from phish_assets.settings import configured_home
    from phish_assets.sources.files import parse_address, read_addresses
    from phish_assets.sources.live.settings import LiveSettings

    home = configured_home()  # never the demo's: no crawl would see it there
    if not (addresses or accounts or remove):
        print_rows(watchlist(home, today()), output)
        return
    chosen = [*map(parse_address, addresses or []), *(read_addresses(accounts) if accounts else [])]
    if not chosen:
        raise PhishError("Give at least one address.")
    if ZERO_ADDRESS in chosen:
        raise PhishError("The zero address is not an account.")
    changed = set_watched(home, today(), chosen, watched=not remove)
    say(f"{'Removed' if remove else 'Added'} {changed:,}; the watchlist holds {len(watched_addresses(home)):,}.")
    if not remove and not LiveSettings().has_explorer:
        say("Nothing is fetched until PHISH_EXPLORER_API_KEY or PHISH_EXPLORER_URL is set.")


@app.command()
def lists(
    accept: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Read this list now, and take it however much it has lost.")
    ] = None,
    output: FormatOption = Format.table,
) -> None:
    """Show the followed label lists, each with its size, its age in days and its problem."""
    from phish_assets.clock import today
    from phish_assets.crawl.health import followed_lists
    from phish_assets.crawl.label_lists import accept_lists
    from phish_assets.settings import configured_home
    from phish_assets.sources.live.settings import LiveSettings

    home = configured_home()
    for update in accept_lists(home, today(), LiveSettings(), accept) if accept else []:
        if update.problem:
            raise PhishError(update.problem)
        say(f"Accepted {update.name}: {update.changed:,} addresses are new or changed, and {update.dropped:,} dropped.")
    followed = followed_lists(home, today())
    if followed.is_empty():
        say("No list has been read yet. Name some in PHISH_LABEL_LISTS, and `phish run` reads them.")
    print_rows(followed, output)
