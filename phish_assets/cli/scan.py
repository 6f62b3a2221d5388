"""`phish scan`."""

from collections.abc import Iterator
from contextlib import ExitStack
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from phish_assets.cli.options import Format, FormatOption
from phish_assets.cli.output import print_rows, progress, say
from phish_assets.cli.reading import chosen_accounts, with_reading_options
from phish_assets.errors import PhishError

if TYPE_CHECKING:
    import polars as pl

    from phish_assets.investigation.scan import Scan
    from phish_assets.sources.files import Options
    from phish_assets.store.home import Home

app = typer.Typer()

MOST_TOLD = 20  # losses or approvals beside the findings; --show gives them all


class Show(StrEnum):
    findings = "findings"
    evidence = "evidence"
    losses = "losses"
    approvals = "approvals"
    spam = "spam"


@app.command()
@with_reading_options
def scan(
    options: "Options",
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Exports, or dumps of blocks and logs.")
    ] = None,
    blocks: Annotated[
        str | None, typer.Option(metavar="FROM:TO", help="Scan these blocks from the node. -100: is the newest 100.")
    ] = None,
    accounts: Annotated[
        str | None, typer.Option(metavar="FILE", help="Whose exports the files are: a list, or one address.")
    ] = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Store the findings, for scores and the next night's alerts.")
    ] = False,
    show: Annotated[Show, typer.Option(case_sensitive=False, help="Which table to print.")] = Show.findings,
    output: FormatOption = Format.table,
) -> None:
    """Find phishing of every kind, and what it took, in accounts' exports or in blocks."""
    from phish_assets.clock import today
    from phish_assets.investigation.scan import scan_paths
    from phish_assets.settings import configured_home

    if bool(paths) == (blocks is not None):
        raise PhishError("Name either the files to scan, or --blocks FROM:TO.")
    home, keep_on = configured_home(), today() if keep else None
    if keep and home.is_simulated:
        raise PhishError(f"{home.root} holds simulated data, so real findings cannot be kept there.")
    if blocks is not None:
        result = _scan_blocks(home, blocks, keep_on)
    else:
        with progress("Reading files", "Scanning") as (on_file, on_piece):
            whose = chosen_accounts(accounts, options["skip_bad"])
            result = scan_paths(
                paths or [], home, accounts=whose, keep_on=keep_on, on_file=on_file, on_piece=on_piece, **options
            )
    for message in (*result.messages, _summary(result)):
        say(message)
    _print(result, show, output)
    if keep:
        say("The findings are kept: `phish score` shows them now, and the next `phish run` raises their alerts.")
        say("`phish imports` lists the scan, and `phish withdraw` takes it back.")
    if result.unread:
        more = f" So it went with {len(result.unread) - 1} more range(s), up to: {result.unread[-1]}" * (
            len(result.unread) > 1
        )
        raise PhishError(f"The scan is incomplete. {result.unread[0]}{more}")


def _scan_blocks(home: "Home", text: str, keep_on: date | None) -> "Scan":
    from phish_assets.clock import today
    from phish_assets.crawl.blocks import PIECE, block_range
    from phish_assets.crawl.context import connect
    from phish_assets.investigation.scan import scan_blocks
    from phish_assets.settings import Settings
    from phish_assets.sources.live.settings import LiveSettings
    from phish_assets.workers import cluster

    with ExitStack() as stack:
        crawl = stack.enter_context(connect(home, today(), LiveSettings()))
        numbers, dask = block_range(crawl, text), Settings().dask_address
        each = stack.enter_context(cluster(dask)).map if dask and len(numbers) > home.chain.blocks_in(PIECE) else map
        (on_piece,) = stack.enter_context(progress(f"Scanning blocks {numbers[0]} to {numbers[-1]}"))
        on_piece(0, len(numbers))
        return scan_blocks(crawl, numbers, keep_on=keep_on, each=each, on_piece=on_piece)


def _summary(result: "Scan") -> str:
    from phish_assets.wording import counted

    scanned = f"{counted(result.blocks, 'block')} with {counted(result.transactions, 'transaction')}"
    if result.accounts:
        whose = result.accounts[0] if len(result.accounts) == 1 else counted(len(result.accounts), "account")
        scanned = f"the exports of {whose}"
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(result.findings["kind"].value_counts().rows()))
    return f"Scanned {scanned}. " + (f"Found: {kinds}." if kinds else "Nothing was found.")


def _print(result: "Scan", show: Show, output: Format) -> None:
    import polars as pl

    from phish_assets.detectors.finding import steps_of

    if show == Show.evidence:
        steps = steps_of(result.findings)
        print_rows(steps.select("address", "kind", pl.exclude("address", "kind", "shows"), "shows"), output)
    elif show == Show.losses:
        print_rows(result.losses, output)
        for caveat in result.caveats:
            say(caveat)
    elif show == Show.spam:
        if not result.accounts:
            raise PhishError("--show spam names rows of an account's history. Say whose with --accounts.")
        print_rows(result.spam, output)
    elif show == Show.approvals:
        print_rows(result.open_approvals, output)
    else:
        findings = result.findings.select(
            "address", "kind", "score", "role", "urgent", "victims", "transactions", "reasons"
        )
        print_rows(
            findings.with_columns(_first_of("victims"), _first_of("transactions"))
            if output == Format.table
            else findings,
            output,
        )
        if result.accounts:
            # A table is for a person. CSV and JSON stay one table, for a program.
            (print if output == Format.table else say)("\n".join(_story(result)))


def _first_of(name: str) -> "pl.Expr":
    import polars as pl

    items = pl.col(name)
    others = pl.when(items.list.len() > 1).then(pl.format(" +{}", items.list.len() - 1)).otherwise(pl.lit(""))
    return items.list.first() + others


def _story(result: "Scan") -> Iterator[str]:
    """Yield the lines that tell an account's owner who took what, and which approvals to revoke."""
    from phish_assets.investigation.losses import UNEXPLAINED

    losses, unexplained = result.losses.remove(kind=UNEXPLAINED), result.losses.filter(kind=UNEXPLAINED)
    if losses.height:
        yield f"\nLosses, newest first. In all: {', '.join(result.totals[:MOST_TOLD])}."
    elif unexplained.is_empty() and not result.caveats:
        yield "\nThese files show no loss to phishing. To check an address that was paid willingly, `phish score` it."
    elif unexplained.is_empty():
        yield "\nNo theft was found, but these files cannot rule one out."
    for loss in losses.reverse().head(MOST_TOLD).iter_rows(named=True):
        first, *others = loss["taken_by"]
        yield f"  {loss['block_time']:%Y-%m-%d %H:%M} UTC: {loss['victim']} lost {loss['lost']} ({loss['kind']})."
        yield f"    Taken by {first}: {loss['how']}." + (f" With it: {', '.join(others)}." if others else "")
        yield f"    Transaction {loss['hash'] or 'unknown'}"
    if unexplained.height:
        yield "\nUnexplained outflows, each of which may be a theft or the owner's wish:"
    for loss in unexplained.reverse().head(MOST_TOLD).iter_rows(named=True):
        yield f"  {loss['block_time']:%Y-%m-%d %H:%M} UTC: {loss['lost']} left {loss['victim']} for {loss['receiver']}."
        yield f"    {loss['how'][:1].upper()}{loss['how'][1:]}."
        yield f"    Transaction {loss['hash'] or 'unknown'}"
    if untold := sum(max(0, rows.height - MOST_TOLD) for rows in (losses, unexplained)):
        yield f"  And {untold:,} more: see --show losses."
    if result.caveats:
        yield "\nWhat these files cannot show:"
        yield from (f"  {caveat}" for caveat in result.caveats)
    if result.open_approvals.height:
        yield "\nApprovals still open, as far as these files show:"
    else:
        yield "\nThese files show no open approval. Approvals show only in call data and logs."
    for grant in result.open_approvals.head(MOST_TOLD).iter_rows(named=True):
        advice = " The spender is flagged: revoke this now." * grant["flagged"]
        since = f"since {grant['block_time']:%Y-%m-%d}"
        yield f"  {grant['owner']} lets {grant['spender']} move {grant['allows']}, {since}.{advice}"
    if result.open_approvals.height > MOST_TOLD:
        yield f"  And {result.open_approvals.height - MOST_TOLD:,} more: see --show approvals."
