"""`phish trace`, `campaigns` and `blocklist`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from phish_assets.cli.options import Format, FormatOption, working_home
from phish_assets.cli.output import print_rows, say
from phish_assets.cli.reading import (
    DateOrderOption,
    DecimalOption,
    SkipBadOption,
    UnitOption,
    read_with_progress,
    reading_options,
)
from phish_assets.errors import PhishError

if TYPE_CHECKING:
    from phish_assets.investigation.tracing import Trace

app = typer.Typer()
_MOST_ENDS = 10  # that the summary names for one asset


@app.command()
def trace(
    address: str,
    hops: Annotated[int, typer.Option(min=1, max=10, help="How many payments deep to follow.")] = 4,
    transactions: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Trace through this export or folder, not the store.")
    ] = None,
    budget: Annotated[int, typer.Option(min=0, metavar="CALLS", help="The most explorer calls to spend.")] = 200,
    unit: UnitOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    skip_bad: SkipBadOption = False,
    output: FormatOption = Format.table,
) -> None:
    """Follow an account's money forward in time, and say where it went."""
    from phish_assets.crawl import Budget, top_up
    from phish_assets.investigation import tracing
    from phish_assets.investigation.ledger import Ledger
    from phish_assets.settings import configured_home
    from phish_assets.sources.files import parse_address
    from phish_assets.sources.live.settings import LiveSettings
    from phish_assets.store.standings import load_standings

    address, calls = parse_address(address), Budget(budget)
    home = configured_home() if transactions else working_home()

    def fetch(addresses: Sequence[str]) -> None:
        if not transactions and calls.left > 0 and (behind := top_up(home, addresses, LiveSettings(), calls)):
            say(f"{len(behind):,} account(s) could not be fetched. {next(iter(behind.values()))}")

    if transactions:
        facts = read_with_progress(transactions, None, reading_options(home, unit, date_order, decimal, skip_bad)).facts
        ledger, standings = Ledger.of_facts(facts, home.chain), load_standings(home, facts=facts)
    else:
        ledger, standings = Ledger.of_store(home), load_standings(home)
    found = tracing.trace(ledger, standings, address, hops, fetch)
    if found.hops.is_empty() and address not in ledger.held() and ledger.transfers([address]).is_empty():
        advice = "in these files" if transactions else "held. Import its history, or set an explorer's key"
        raise PhishError(f"No transaction of {address} is {advice}.")
    if output != Format.table:
        print_rows(found.hops, output)
        say("\n".join(_summary(found)))
        return
    if found.hops.height:
        print_rows(found.hops.drop("token"), output)
        print()
    sys.stdout.writelines("".join(c if c.isprintable() else " " for c in line) + "\n" for line in _summary(found))


@app.command()
def campaigns(
    address: Annotated[str | None, typer.Argument(metavar="[ADDRESS|CAMPAIGN]", show_default=False)] = None,
    output: FormatOption = Format.table,
) -> None:
    """List the groups of related accounts, the largest first, or one group with its links."""
    import polars as pl

    from phish_assets.investigation.campaigns import find_campaigns
    from phish_assets.sources.files import parse_address

    is_id = bool(address and address.upper().startswith("C-"))
    wanted = address and (f"C-{address[2:].lower()}" if is_id else parse_address(address))
    found = find_campaigns(working_home())
    members = found.members
    if not wanted:
        print_rows(members, output)
        say(f"{members['campaign'].n_unique():,} campaign(s) of {members.height:,} accounts.")
        return
    naming_it = found.links.filter(pl.any_horizontal(pl.col("campaign", "address", "peer", "via") == wanted))
    members = members.join(naming_it, "campaign", "semi")
    if members.is_empty():
        say(f"There is no campaign {wanted}." if is_id else f"{wanted} is in no campaign.")
    links = found.links.join(members, "campaign", "semi")
    # A member at which links only start gets a row too.
    others = members.join(links, "address", "anti")
    print_rows(pl.concat([others, links], how="diagonal"), output)


@app.command()
def blocklist(
    form: Annotated[
        Literal["addresses", "csv", "tagpack"] | None,
        typer.Option("--as", case_sensitive=False, help="Default: addresses. A tagpack is GraphSense's YAML."),
    ] = None,
    source: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="analyst (the default), a list's name, all, or findings. Repeatable."),
    ] = None,
    kind: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only accounts with such a finding. Repeatable.")
    ] = None,
    output: Annotated[
        Format | None, typer.Option("--format", case_sensitive=False, help="Rows, with evidence.")
    ] = None,
) -> None:
    """Print the accounts to block: by default those that an analyst confirmed."""
    from phish_assets.investigation.blocklist import as_addresses, as_tagpack, block_list

    if form and output and form != output:
        raise PhishError("Give either --as or --format.")
    home = working_home()
    rows = block_list(home, source or (), kind or ())
    if output or form == "csv":
        print_rows(rows, output or Format.csv)
    else:
        print(as_tagpack(rows, home) if form == "tagpack" else as_addresses(rows), end="")
    if rows.is_empty() and not (source or kind):
        say("No account is confirmed yet. `phish label` confirms one, and `--source all` adds the lists.")


def _summary(found: "Trace") -> Iterator[str]:
    from phish_assets.investigation.tracing import ENDS

    if found.started.is_empty():
        yield f"{found.address} has sent nothing in the history that is held."
    for (asset,), ends in found.ends.group_by("asset", maintain_order=True):
        total, lost = ends["amount"].sum(), ends.filter(accounted=False)["amount"].sum()
        yield f"Of {total:,.10g} {asset}, {lost:,.10g} is unaccounted for."
        for end in ends.head(_MOST_ENDS).iter_rows(named=True):
            name = f" ({end['name']})" if end["name"] else ""
            yield f"  {end['amount']:,.10g} {ENDS[end['end']][1]} {end['address']}{name}"
            if end["end"] in ("service", "bridge", "busy"):
                yield from (f"    deposit address {deposit}" for deposit in end["deposit_addresses"])
                yield from (f"    transaction {hash}" for hash in end["transactions"])
        if (rest := ends.slice(_MOST_ENDS)).height:
            yield f"  {rest['amount'].sum():,.10g} ended at {rest.height:,} other accounts"
