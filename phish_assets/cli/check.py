"""`phish check`."""

import typer

app = typer.Typer()
