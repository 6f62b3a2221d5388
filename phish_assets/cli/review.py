"""`phish alerts`, `label` and `explain`."""

import typer

app = typer.Typer()
