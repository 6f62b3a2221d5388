"""`phish watch`."""

import typer

app = typer.Typer()
