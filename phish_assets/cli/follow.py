"""`phish follow`."""

import signal
from typing import Annotated

import typer

from phish_assets.cli.output import say
from phish_assets.errors import PhishError

app = typer.Typer()


@app.command()
def follow(
    from_block: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Start here. Default: where this home stopped.")
    ] = None,
    to_block: Annotated[int | None, typer.Option(min=0, metavar="N", help="Stop after this block.")] = None,
    minor: Annotated[
        bool, typer.Option(help="Also tell minor findings, such as a look-alike that nobody paid.")
    ] = True,
) -> None:
    """Screen each new block from the node at PHISH_RPC_URL until stopped, and print one JSON event a line."""
    from phish_assets.follow.follower import Follower
    from phish_assets.follow.settings import FollowSettings
    from phish_assets.settings import configured_home
    from phish_assets.sources.live.settings import LiveSettings

    if from_block is not None and to_block is not None and from_block > to_block:
        raise PhishError(f"--to-block {to_block} is before --from-block {from_block}.")

    def print_event(id: str, event: str) -> None:
        print(event, flush=True)

    follower = Follower(
        configured_home(), LiveSettings(), FollowSettings(), print_event, say, from_block, to_block, minor
    )

    def stop(number: int, frame: object) -> None:
        follower.stop.set()
        signal.signal(number, signal.SIG_DFL)  # a second one ends it at once, which loses nothing either

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    follower.run()
