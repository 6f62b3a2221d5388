"""`phish trace`, `case`, `decisions`, `campaigns` and `blocklist`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from phish_assets.cli.options import Format, FormatOption, working_home
from phish_assets.cli.output import print_rows, say
from phish_assets.cli.reading import read_with_progress, with_reading_options
from phish_assets.errors import PhishError

if TYPE_CHECKING:
    from phish_assets.investigation.tracing import Trace
    from phish_assets.sources.files import Options
    from phish_assets.store.home import Home

app = typer.Typer()
_MOST_ENDS = 10  # that the summary names for one asset
SubjectArgument = Annotated[str, typer.Argument(metavar="HASH|ADDRESS", show_default=False)]
HopsOption = Annotated[int, typer.Option(min=1, max=10, help="How many payments deep to follow.")]
FilesOption = Annotated[
    list[Path] | None, typer.Option(metavar="PATH", help="Read this export or folder, and not the store.")
]
BudgetOption = Annotated[int, typer.Option(min=0, metavar="CALLS", help="The most explorer calls to spend.")]


@app.command()
@with_reading_options
def trace(
    options: "Options",
    subject: SubjectArgument,
    backward: Annotated[bool, typer.Option("--backward", help="Say where the money came from.")] = False,
    show: Annotated[
        Literal["hops", "endings", "totals"], typer.Option(case_sensitive=False, help="Which rows to print.")
    ] = "hops",
    hops: HopsOption = 4,
    transactions: FilesOption = None,
    budget: BudgetOption = 200,
    output: FormatOption = Format.table,
) -> None:
    """Follow the money of one transaction, or all of an account's, and say where it went."""
    from phish_assets.investigation import tracing
    from phish_assets.investigation.ledger import Ledger
    from phish_assets.settings import configured_home
    from phish_assets.store.standings import load_standings

    subject = tracing.parse_subject(subject)
    if transactions:
        home = configured_home()
        facts = read_with_progress(transactions, None, options).facts
        ledger, standings, budget = Ledger.of_facts(facts, home.chain), load_standings(home, facts=facts), 0
    else:
        home = working_home()
        ledger, standings = Ledger.of_store(home), load_standings(home)
    found = tracing.trace(ledger, standings, subject, hops, _fetcher(home, budget), backward)
    if found.hops.is_empty() and subject not in ledger.held() and ledger.transfers([subject]).is_empty():
        advice = "in these files" if transactions else "held. Import its history, or set an explorer's key"
        raise PhishError(f"No transaction of {subject} is {advice}.")
    totals = found.totals.select("asset", "unaccounted", total="amount")
    endings = found.ends.join(totals, "asset", maintain_order="left")
    rows = {"hops": found.hops, "endings": endings, "totals": found.totals}[show]
    if output != Format.table:
        print_rows(rows, output)
        say("\n".join(_summary(found)))
        return
    if rows.height:
        print_rows(rows.drop("token"), output)
        print()
    sys.stdout.writelines("".join(c if c.isprintable() else " " for c in line) + "\n" for line in _summary(found))


@app.command()
@with_reading_options
def case(
    options: "Options",
    subject: SubjectArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the page.", show_default=False)],
    hops: HopsOption = 4,
    transactions: FilesOption = None,
    budget: BudgetOption = 200,
) -> None:
    """Write one self-contained page on an incident: a transaction, a victim or a thief."""
    from phish_assets.investigation.tracing import parse_subject
    from phish_assets.pages.case import case_page
    from phish_assets.pages.rendering import write_page
    from phish_assets.settings import configured_home

    subject = parse_subject(subject)
    if out.is_dir():
        raise PhishError(f"--out {out} is a folder. Name a file, such as {out / 'case.html'}.")
    if transactions:
        home = configured_home()
        reading = read_with_progress(transactions, None, options)
        page = case_page(home, subject, reading, hops=hops)
    else:
        home = working_home()
        page = case_page(home, subject, hops=hops, fetch=_fetcher(home, budget))
    write_page(out, page)
    say(f"Wrote {out}.")


@app.command()
def decisions(
    address: Annotated[str | None, typer.Argument(metavar="[ADDRESS]", show_default=False)] = None,
    last: Annotated[int, typer.Option(min=0, metavar="N", help="Only the newest N. 0 is all.")] = 0,
    output: FormatOption = Format.table,
) -> None:
    """Print the decisions that were given, oldest first. CSV and JSON add the versions that each rested on."""
    from phish_assets.investigation.decision_record import recorded_decisions
    from phish_assets.sources.files import parse_address

    wanted = None if address is None else parse_address(address)
    rows = recorded_decisions(working_home(), wanted, last or -1)
    in_brief = ["asked_at", "asked_by", "night", "address", "decision", "decision_reason"]
    print_rows(rows.select(in_brief) if output == Format.table else rows, output)
    if rows.is_empty():
        say(f"No decision{f' on {wanted}' if wanted else ''} is on record. `phish score` gives one.")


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
    rows = block_list(home, source or (), kind or (), with_evidence=(output or form or "addresses") != "addresses")
    if output or form == "csv":
        print_rows(rows, output or Format.csv)
    else:
        print(as_tagpack(rows, home) if form == "tagpack" else as_addresses(rows), end="")
    if rows.is_empty() and not (source or kind):
        say("No account is confirmed yet. `phish label` confirms one, and `--source all` adds the lists.")


def _fetcher(home: "Home", budget: int) -> Callable[[Sequence[str]], None]:
    """Return a function that brings histories up to date, as long as the budget of explorer calls lasts."""
    from phish_assets.crawl import Budget, top_up
    from phish_assets.sources.live.settings import LiveSettings

    calls = Budget(budget)

    def fetch(addresses: Sequence[str]) -> None:
        if calls.left > 0 and (behind := top_up(home, addresses, LiveSettings(), calls)):
            say(f"{len(behind):,} account(s) could not be fetched. {next(iter(behind.values()))}")

    return fetch


def _summary(found: "Trace") -> Iterator[str]:
    if found.started.is_empty():
        yield f"{found.address} has {'received' if found.backward else 'sent'} nothing in the history that is held."
    for asset, total, lost in found.totals.select("asset", "amount", "unaccounted").iter_rows():
        ends = found.ends.filter(asset=asset)
        yield f"Of {total:,.10g} {asset}, {lost:,.10g} is unaccounted for."
        for end in ends.head(_MOST_ENDS).iter_rows(named=True):
            name = f" ({end['name']})" if end["name"] else ""
            yield f"  {end['amount']:,.10g} {found.words(end['end'])} {end['address']}{name}"
            if end["end"] in ("service", "bridge", "busy"):
                yield from (f"    deposit address {deposit}" for deposit in end["deposit_addresses"])
                yield from (f"    transaction {hash}" for hash in end["transactions"])
        if (rest := ends.slice(_MOST_ENDS)).height:
            yield f"  {rest['amount'].sum():,.10g} ended at {rest.height:,} other accounts: see `--show endings`"
