"""`phish follow`."""

import typer

app = typer.Typer()
