"""`phish study`."""

import typer

app = typer.Typer()
