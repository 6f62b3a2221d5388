"""`phish import`."""

import typer

app = typer.Typer()
