"""The `phish` command. Commands import what they need when they run, so that `--help` is instant."""

import logging
import os
import shutil
import sys

import typer

from phish_assets.cli import check, follow, imports, investigate, models, pipeline, review, scan, score, serve, watch
from phish_assets.cli.output import say
from phish_assets.errors import PhishError

app = typer.Typer(
    help="Find Ethereum phishing accounts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (pipeline, imports, score, scan, check, follow, review, serve, investigate, watch, models):
    app.add_typer(commands.app)


def main() -> None:
    progress = logging.getLogger("phish_assets.engine")
    progress.addHandler(logging.StreamHandler())
    progress.setLevel(logging.INFO)
    try:
        app()
    except Exception as error:
        if os.environ.get("PHISH_DEBUG"):
            raise
        cause = str(error) if isinstance(error, PhishError | OSError) else f"{type(error).__name__}: {error}"
        if _is_full_disk(cause):
            cause = (
                "The disk is full, under PHISH_HOME or TMPDIR. Nothing is lost: free some space, and run this again."
            )
        say(f"Error: {cause}")
        sys.exit(1)


def _is_full_disk(cause: str) -> bool:
    """Each library says so in its own way, and SQLite at times not at all."""
    if "disk I/O error" in cause:
        from phish_assets.settings import Settings

        return shutil.disk_usage(Settings().home).free < 2**20
    return "No space left on device" in cause or "disk is full" in cause
