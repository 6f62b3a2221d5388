"""What the commands that read exports share: their options, a progress bar, and the answer to bad input."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from phish_assets.cli.output import progress, say
from phish_assets.errors import PhishError

if TYPE_CHECKING:
    from phish_assets.sources.files import Options, Reading


def _reading_options(
    *,
    unit: Annotated[
        Literal["wei", "gwei", "eth"] | None,
        typer.Option(case_sensitive=False, help="The unit of a `value` or `amount` column."),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(case_sensitive=False, help="How to read a date like 01/02/2024.")
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None,
        typer.Option(case_sensitive=False, help="The decimal mark in a number like 1,234."),
    ] = None,
    skip_bad: Annotated[bool, typer.Option("--skip-bad", help="Report bad rows and files, and read the rest.")] = False,
) -> "Options":
    from phish_assets.settings import Settings

    return {"chain": Settings().chain, "unit": unit, "date_order": date_order, "decimal": decimal, "skip_bad": skip_bad}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command with the options that say how to read a file. It gets them as one argument, `options`."""
    shared = inspect.signature(_reading_options).parameters
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "options"]

    @wraps(command)
    def run(**arguments: Any) -> None:
        from phish_assets.sources.files import BadInput

        options = _reading_options(**{name: arguments.pop(name) for name in shared})
        try:
            command(options=options, **arguments)
        except BadInput as error:
            raise PhishError(f"{error}\nMend these, or pass --skip-bad to read the rest.") from error

    # Typer reads a command's options from these two.
    run.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared.values())}
    return run


def read_with_progress(
    paths: list[Path], accounts: list[str] | None, options: "Options", labels: Path | None = None
) -> "Reading":
    """Return what `read_paths` does, with a progress bar, and tell the user what was refused or assumed."""
    from phish_assets.sources.files import read_paths

    with progress("Reading files") as (on_file,):
        reading = read_paths(paths, labels=labels, accounts=accounts, on_file=on_file, **options)
    for message in reading.messages:
        say(message)
    return reading


def chosen_accounts(given: str | None, skip_bad: bool = False) -> list[str] | None:
    """Return the addresses that `--accounts` names: a typed one, or those in a file."""
    from phish_assets.sources.files import parse_address, read_addresses

    if given is None:
        return None
    is_typed = given.isalnum() and given[:2] == "0x"
    return [parse_address(given)] if is_typed else read_addresses(given, on_bad=say if skip_bad else None)
