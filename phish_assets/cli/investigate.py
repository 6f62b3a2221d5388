"""`phish trace`, `campaigns` and `blocklist`."""

import typer

app = typer.Typer()
