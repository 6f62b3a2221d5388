"""`phish desk`."""

import os
import socket
from typing import Annotated
from urllib.parse import urlsplit

import typer

from phish_assets.cli.options import working_home
from phish_assets.cli.output import say
from phish_assets.errors import PhishError

LOOPBACK = "127.0.0.1"

app = typer.Typer()


@app.command()
def desk(
    port: Annotated[int | None, typer.Option(min=1, max=65535, metavar="N", help="Default: PHISH_DESK_PORT.")] = None,
) -> None:
    """Serve the review desk, for a browser on this machine."""
    import uvicorn

    from phish_assets.alerts.settings import ReviewSettings
    from phish_assets.desk.app import create_app
    from phish_assets.settings import Settings
    from phish_assets.sources.live.settings import LiveSettings

    home, settings, general = working_home(), ReviewSettings(), Settings()
    port = port or settings.desk_port
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise PhishError(f"Port {port}: {os.strerror(error.errno or 0)}. Free it, or set PHISH_DESK_PORT.") from error
    tools = {
        "Dagster": f"http://{LOOPBACK}:{general.dagster_port}",
        "MLflow": _mlflow_url(home.tracking_uri, general.mlflow_port),
    }
    served = create_app(home, settings, LiveSettings(), tools)
    say(f"The desk is at http://{LOOPBACK}:{port}. Ctrl-C stops it.")
    uvicorn.Server(uvicorn.Config(served, log_level="warning", proxy_headers=False, ws="none")).run([listener])


def _mlflow_url(tracking_uri: str, port: int) -> str:
    """Return the address of MLflow's pages, without the password that a server's URI may hold."""
    parts = urlsplit(tracking_uri)
    if parts.scheme in ("http", "https"):
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    return f"http://{LOOPBACK}:{port}"


if __name__ == "__main__":  # as `phish ui` starts it
    app()
