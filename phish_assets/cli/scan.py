"""`phish scan`."""

import typer

app = typer.Typer()
