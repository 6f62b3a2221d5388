"""`phish desk`."""

import typer

app = typer.Typer()
