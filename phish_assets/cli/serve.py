"""`phish desk` and `serve`."""

import os
import socket
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from phish_assets.cli.options import working_home
from phish_assets.cli.output import say
from phish_assets.errors import PhishError

if TYPE_CHECKING:
    from fastapi import FastAPI

LOOPBACK = "127.0.0.1"

app = typer.Typer()


@app.command()
def desk(
    port: Annotated[int | None, typer.Option(min=1, max=65535, metavar="N", help="Default: PHISH_DESK_PORT.")] = None,
) -> None:
    """Serve the review desk, for a browser on this machine."""
    from phish_assets.alerts.settings import ReviewSettings
    from phish_assets.desk.app import create_app
    from phish_assets.settings import Settings
    from phish_assets.sources.live.settings import LiveSettings

    home, settings, general = working_home(), ReviewSettings(), Settings()
    tools = {
        "Dagster": f"http://{LOOPBACK}:{general.dagster_port}",
        "MLflow": _mlflow_url(home.tracking_uri, general.mlflow_port),
    }
    _run(create_app(home, settings, LiveSettings(), tools), LOOPBACK, port or settings.desk_port, "PHISH_DESK_PORT")


@app.command()
def serve(
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Default: PHISH_SERVE_HOST. Beyond loopback it needs PHISH_API_KEY."),
    ] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, metavar="N", help="Default: PHISH_SERVE_PORT.")] = None,
) -> None:
    """Answer wallets' questions over HTTP, read-only, until interrupted."""
    from phish_assets.investigation.check.node import configured_node
    from phish_assets.service.app import create_app
    from phish_assets.service.settings import ServiceSettings, is_loopback
    from phish_assets.sources.live.settings import LiveSettings

    settings = ServiceSettings()
    host, port = host or settings.serve_host, port or settings.serve_port
    if not (is_loopback(host) or settings.api_key):
        raise PhishError(f"Other machines could reach {host}. Set PHISH_API_KEY to 16 or more random characters first.")
    home = working_home()
    _run(create_app(home, settings, configured_node(home, LiveSettings())), host, port, "PHISH_SERVE_PORT")


def _run(served: "FastAPI", host: str, port: int, port_setting: str) -> None:
    import uvicorn

    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise PhishError(f"Port {port} of {host}: {cause}. Free it, or set {port_setting}.") from error
    # Connections inherit this. Without it, an answer's second packet waits 40 ms for the first one's receipt.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    say(f"Serving on http://{f'[{host}]' if is_ipv6 else host}:{port}. Ctrl-C stops it.")
    config = uvicorn.Config(served, log_level="warning", access_log=False, proxy_headers=False, ws="none")
    uvicorn.Server(config).run([listener])


def _mlflow_url(tracking_uri: str, port: int) -> str:
    """Return the address of MLflow's pages, without the password that a server's URI may hold."""
    parts = urlsplit(tracking_uri)
    if parts.scheme in ("http", "https"):
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    return f"http://{LOOPBACK}:{port}"
