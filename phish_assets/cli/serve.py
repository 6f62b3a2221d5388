"""`phish serve`."""

import socket
from typing import Annotated

import typer

from phish_assets.cli.options import working_home
from phish_assets.cli.output import say
from phish_assets.errors import PhishError

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Default: PHISH_SERVE_HOST. Beyond loopback it needs PHISH_API_KEY."),
    ] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, metavar="N", help="Default: PHISH_SERVE_PORT.")] = None,
) -> None:
    """Answer wallets' questions over HTTP, read-only, until interrupted."""
    from phish_assets.service.settings import ServiceSettings, is_loopback

    settings = ServiceSettings()
    host, port = host or settings.serve_host, port or settings.serve_port
    if not (is_loopback(host) or settings.api_key):
        raise PhishError(f"Other machines could reach {host}. Set PHISH_API_KEY to 16 or more random characters first.")

    import uvicorn

    from phish_assets.investigation.check.node import configured_node
    from phish_assets.service.app import create_app
    from phish_assets.sources.live.settings import LiveSettings

    home = working_home()
    service = create_app(home, settings, configured_node(home, LiveSettings()))
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise PhishError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port.") from error
    # Connections inherit this. Without it, an answer's second packet waits 40 ms for the first one's receipt.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    say(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}. Ctrl-C stops it.")
    config = uvicorn.Config(service, log_level="warning", access_log=False, proxy_headers=False, ws="none")
    uvicorn.Server(config).run([listener])
