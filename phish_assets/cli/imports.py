"""`phish import`, `imports` and `withdraw`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from phish_assets.cli.options import DateOption, Format, FormatOption, chosen_date
from phish_assets.cli.output import print_rows, say
from phish_assets.cli.reading import chosen_accounts, read_with_progress, with_reading_options
from phish_assets.errors import PhishError

if TYPE_CHECKING:
    from phish_assets.sources.files import Options, Reading
    from phish_assets.store.home import Home
    from phish_assets.store.landing import Batch

app = typer.Typer()
_COUNTED_AS: dict[str | None, str] = {"logs": "token_transfers", "receipts": "transactions"}


@app.command("import")
@with_reading_options
def import_files(
    options: "Options",
    paths: Annotated[list[Path] | None, typer.Argument(metavar="PATH...", help="Files, folders or archives.")] = None,
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="Addresses and their labels.")] = None,
    accounts: Annotated[
        str | None, typer.Option(metavar="FILE", help="Whose history the files hold: a list, or one address.")
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the folder's name.")] = None,
    date: DateOption = None,
    label: Annotated[
        Literal["phishing", "normal", "sanctioned"] | None,
        typer.Option(case_sensitive=False, help="What a list of bare addresses says of them."),
    ] = None,
    output: FormatOption = Format.table,
) -> None:
    """Add exports of transactions, token transfers, logs or traces, or label lists, to the store."""
    import polars as pl

    from phish_assets.settings import configured_home
    from phish_assets.store import imports
    from phish_assets.store.load import load
    from phish_assets.store.locks import locked

    given = [*(paths or []), *([labels] if labels else [])]
    if not given:
        raise PhishError("Name a file or a folder to import.")
    home, day = configured_home(), chosen_date(date)
    source = imports.checked_source(_folder_name(given[0]) if source is None else source)
    options["label"] = label
    reading = read_with_progress(paths or [], chosen_accounts(accounts, options["skip_bad"]), options, labels)
    for (format, holds), files in _by_format(reading).items():
        say(f"Read {files['rows']:,} rows of {holds} from {files['files']:,} file(s): {format}.")
    about = {
        "paths": [str(path.resolve()) for path in given],
        "files": len({file.name for file in reading.files if file.is_read}),
        "refused": reading.refused.height,
    }
    with locked(home, "import"):
        load(home, day)  # so that what landed earlier is not counted as added now
        before = imports.held_counts(home, day, stated := reading.labels)
        batch = imports.land_import(home, source, day, reading.copies, about)
        reading.copies.clear()  # the load needs their memory
        load(home, day)
        after = imports.held_counts(home, day, stated)
    _save_refusals(home, batch, reading)
    say(f"Imported as {batch.id}, source {source}.")
    summary = []
    for what in imports.COUNTED:
        count = batch.manifest["import"].get(what, 0)
        refused = sum(file.refused for file in reading.files if _COUNTED_AS.get(file.holds, file.holds) == what)
        if count or refused:
            added = after[what] - before[what]
            summary.append((what, count, added, count - added, refused))
    print_rows(pl.DataFrame(summary, ["what", "read", "added", "already_had", "refused"], orient="row"), output)


@app.command("imports")
def list_imports(output: FormatOption = Format.table) -> None:
    """List past imports."""
    from phish_assets.settings import configured_home
    from phish_assets.store.imports import past_imports

    print_rows(past_imports(configured_home()), output)


@app.command("withdraw")
def withdraw_import(id: Annotated[str, typer.Argument(help="As `phish imports` lists it.")]) -> None:
    """Take a mistaken import out of the store."""
    from phish_assets.clock import today
    from phish_assets.engine.evidence_store import forget
    from phish_assets.settings import configured_home
    from phish_assets.store.imports import find_import
    from phish_assets.store.landing import Batch, withdraw
    from phish_assets.store.load import load
    from phish_assets.store.locks import locked

    home = configured_home()
    with locked(home, "import"):
        batch = find_import(home, id.strip())
        withdraw(home, batch)
        load(home, today())
    forget(home, Batch(home.withdrawn / batch.id))
    say(f"Withdrew {batch.id}. Its findings are gone. Models that learnt from it stay until the next training.")


def _folder_name(path: Path) -> str:
    from phish_assets.sources.files import ARCHIVE

    path = path.resolve()
    return ARCHIVE.sub("", path.name) if path.is_dir() or ARCHIVE.search(path.name) else path.parent.name


def _by_format(reading: "Reading") -> dict[tuple[str | None, str | None], Counter[str]]:
    formats: dict[tuple[str | None, str | None], Counter[str]] = {}
    for file in reading.files:
        if file.is_read:
            formats.setdefault((file.format, file.contents), Counter()).update(files=1, rows=file.rows)
    return formats


def _save_refusals(home: "Home", batch: "Batch", reading: "Reading") -> None:
    """Write down all that was not read, since the screen shows only the first few."""
    from phish_assets.files import atomic_file
    from phish_assets.sources.files import problems

    if lines := problems(reading.files, reading.refused, limit=None):
        target = home.reports / f"refused-{batch.id.replace('/', '-')}.txt"
        with atomic_file(target) as path:
            path.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="replace")
        say(f"All that was not read is listed in {target}.")
