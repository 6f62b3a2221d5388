"""`phish alerts`, `label` and `explain`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from phish_assets.cli.options import Format, FormatOption, chosen_date, working_home
from phish_assets.cli.output import print_rows, say
from phish_assets.cli.reading import read_with_progress, with_reading_options
from phish_assets.errors import PhishError

if TYPE_CHECKING:
    import polars as pl

    from phish_assets.sources.files import Options
    from phish_assets.store.home import Home

app = typer.Typer()

View = Literal[
    "queue", "new", "changed", "cleared", "listed", "services", "planted", "unsure", "confirmed", "dismissed", "all"
]
NightOption = Annotated[
    str | None, typer.Option("--date", metavar="YYYY-MM-DD", help="A crawl date that was run. Default: the newest.")
]
_TABLE = ["rank", "id", "address", "status", "kinds", "score", "eth_received", "senders"]
_IF_ANY = ["urgent", "losses", "campaign", "known_label", "lists", "name", "note", "change"]


@app.command()
def alerts(
    date: NightOption = None,
    show: Annotated[View, typer.Option(help="`queue` is the open alerts, then those that cleared.")] = "queue",
    budget: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="At most this many; 0 for all. Default: PHISH_REVIEW_BUDGET."),
    ] = None,
    kind: Annotated[str | None, typer.Option(metavar="NAME", help="Only alerts with such a finding.")] = None,
    evidence: Annotated[
        bool, typer.Option("--evidence", help="Print each alert in full. CSV and JSON always have it all.")
    ] = False,
    output: FormatOption = Format.table,
) -> None:
    """Show the review queue: new, changed and cleared alerts, ranked."""
    import polars as pl

    from phish_assets.alerts.queue import Queue
    from phish_assets.alerts.settings import ReviewSettings
    from phish_assets.pages.evidence import with_evidence
    from phish_assets.pages.export import alert_rows, flattened
    from phish_assets.pages.links import Links
    from phish_assets.pages.rendering import render

    home, settings = working_home(), ReviewSettings()
    queue = Queue.of(home, chosen_date(date) if date else None)
    links, coin = Links.of(home, settings), home.chain.coin
    if kind:
        queue = queue.of_kind(kind)
    limit = settings.review_budget if budget is None else budget or queue.alerts.height
    views = ["open", "cleared"] if show == "queue" else [show]
    shown = with_evidence(home, queue, pl.concat(queue.view(view, limit) for view in views), links)
    rows = alert_rows(shown, queue.night)
    if output != Format.table:
        print_rows(flattened(rows, coin) if output == Format.csv else rows, output)
    elif evidence:
        print("\n".join(render("alert.txt", alert=alert, links=links, coin=coin) for alert in shown), end="")
    elif shown:
        rows = rows.with_columns(pl.col("kinds").list.join(","), urgent=pl.when("urgent").then(pl.lit("urgent")))
        print_rows(rows.select(*_TABLE, *(name for name in _IF_ANY if rows[name].count()), "reasons"), output)
    say(queue.summary(limit))
    if show != "queue" and (total := queue.view(show).height) > limit:
        say(f"These are {limit:,} of {total:,}. --budget 0 shows all.")


@app.command()
def label(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ADDRESS|ALERT|CAMPAIGN|FILE]... [phishing|normal|unsure]", show_default=False),
    ] = None,
    accounts: Annotated[Path | None, typer.Option(metavar="FILE", help="A list of addresses to label.")] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why. It is kept with the label.")] = None,
    kind: Annotated[str | None, typer.Option(metavar="NAME", help="The kind of phishing, if you know it.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take your labels of these accounts back.")] = False,
    history: Annotated[
        bool, typer.Option("--history", help="List every label ever given, of these accounts or all.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before labelling a known service phishing.")] = False,
    output: FormatOption = Format.table,
) -> None:
    """Confirm an alert as phishing, dismiss it as normal, or mark it unsure. Without arguments, list the labels."""
    import polars as pl

    from phish_assets.alerts.labels import LABELS, NeedsConfirmation, analyst_labels, label_history, state_labels
    from phish_assets.alerts.settings import ReviewSettings
    from phish_assets.settings import configured_home

    targets = [*([str(accounts)] if accounts else []), *(words or [])]
    if history:
        home = working_home()
        print_rows(label_history(home, _statements(home, targets, None, True)["address"].to_list() or None), output)
        return
    if not (targets or undo or note or kind):
        print_rows(analyst_labels(working_home()), output)
        return
    verdict = targets.pop().lower() if targets and targets[-1].lower() in LABELS else None
    if undo and verdict:
        raise PhishError(f"Give either {verdict} or --undo.")
    if kind and verdict != "phishing":
        raise PhishError("Only a label of phishing names a kind.")
    if not targets:
        raise PhishError("Name an address, an alert or a file to label.")
    home = working_home()
    statements = _statements(home, targets, verdict, undo).with_columns(
        note=pl.coalesce("note", pl.lit(note or None)), kind=pl.coalesce(pl.lit(kind), "kind")
    )
    # The demo stands in for an empty home, but must not swallow the label of a real account.
    if home != configured_home() and not _holds(home, statements["address"].to_list()):
        home = configured_home()
        say(f"The demo does not hold all of these accounts, so the labels go to {home.root}.")
    settings = ReviewSettings()
    try:
        stated = state_labels(home, statements, settings.author, confirmed=yes)
    except NeedsConfirmation as question:
        _ask(str(question))
        stated = state_labels(home, statements, settings.author, confirmed=True)
    print_rows(stated.select("address", "label", "previous", "lists", "note"), output)
    if undo:
        say(
            f"Took back {stated['previous'].count():,} label(s); {stated['previous'].null_count():,} had none of yours."
        )
    else:
        learns = "training leaves such a label aside" if verdict == "unsure" else "the next training learns from it"
        say(f"Labelled {stated.height:,} account(s). The queue shows it now, and {learns}.")
    if overruled := stated.remove(label="unsure").filter(pl.col("label") != pl.col("list_label")).height:
        say(f"A list says otherwise of {overruled:,} of them. Your label wins.")
    if any(home.reports.glob("nightly-*.html")):
        from phish_assets.pages.report import refresh_report

        refresh_report(home, settings)


def _ask(question: str) -> None:
    say(question)
    with suppress(typer.Abort):  # there is nobody to answer
        if typer.confirm("Label it phishing all the same?", err=True):
            return
    raise PhishError(f"{question} Nothing was labelled. Pass --yes to label it all the same.")


@app.command()
@with_reading_options
def explain(
    options: "Options",
    account: Annotated[str, typer.Argument(metavar="ADDRESS|ALERT")],
    date: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="As that night saw it. Default: as it is now.")
    ] = None,
    transactions: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Explain from this export, not from the store.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Where the page goes. Default: reports/.")
    ] = None,
    output: FormatOption = Format.table,
) -> None:
    """Explain one account, as a suspect and as a victim, in text and on a page with its timeline and graph."""
    from phish_assets.alerts.settings import ReviewSettings
    from phish_assets.crawl import top_up
    from phish_assets.engine.answers import assess_facts
    from phish_assets.engine.choosing import chosen_model, night_model
    from phish_assets.pages.explanation import Explanation
    from phish_assets.pages.export import explanation_row, flattened
    from phish_assets.pages.links import Links
    from phish_assets.settings import configured_home
    from phish_assets.sources.live.settings import LiveSettings

    home, night = configured_home() if transactions else working_home(), chosen_date(date) if date else None
    wanted, settings = _addresses(home, [account]), ReviewSettings()
    model, links = night_model(home, night) if night else chosen_model(home), Links.of(home, settings)
    if transactions:
        reading = read_with_progress(transactions, wanted, options)
        explanation = Explanation.of(home, assess_facts(home, reading.facts, wanted, model), model, night, links)
    else:
        behind = {} if night else top_up(home, wanted, LiveSettings())
        for cause in behind.values():
            say(f"Its history could not be brought up to date. {cause}")
        explanation = Explanation.of_store(home, wanted[0], model, night, links, behind)
    if explanation.is_blank:
        advice = (
            "in these files"
            if transactions
            else f"held on {chosen_date(date)}. Import its history, or give --transactions"
        )
        raise PhishError(f"No transaction of {wanted[0]} is {advice}.")
    page = explanation.write(home, settings.keep_reports, out)
    if output == Format.table:
        print(explanation.text(), end="")
    else:
        row = explanation_row(explanation)
        print_rows(flattened(row, home.chain.coin) if output == Format.csv else row, output)
    say(f"The page with its timeline and graph is {page}")


def _addresses(home: "Home", typed: list[str]) -> list[str]:
    from phish_assets.alerts.queue import ALERT_ID, addresses_of_alerts
    from phish_assets.sources.files import parse_addresses

    ids = [text for text in typed if ALERT_ID.fullmatch(text)]
    behind = addresses_of_alerts(home, ids) if ids else {}
    return parse_addresses([behind.get(text, text) for text in typed])


def _statements(home: "Home", targets: list[str], verdict: str | None, undo: bool) -> "pl.DataFrame":
    import polars as pl

    from phish_assets.alerts.labels import STATEMENTS
    from phish_assets.alerts.queue import ALERT_ID, CAMPAIGN_ID, Queue
    from phish_assets.chain.facts import conform
    from phish_assets.sources.files import read_addresses, read_statements

    files = [Path(text) for text in targets if Path(text).exists()]
    typed = [text for text in targets if Path(text) not in files]
    for campaign in [text for text in typed if CAMPAIGN_ID.fullmatch(text)]:
        typed.remove(campaign)
        typed += Queue.of(home).members(campaign, labelled=undo)
    if strange := [text for text in typed if not (text.strip().lower().startswith("0x") or ALERT_ID.fullmatch(text))]:
        raise PhishError(f'"{strange[0]}" is not an address, an alert or a file, nor a final label.')
    addresses = _addresses(home, typed)
    if addresses and not (verdict or undo):
        raise PhishError("Say what the account is: end with phishing or normal, or with unsure, or pass --undo.")
    if undo:
        addresses, files = [*addresses, *(address for file in files for address in read_addresses(file))], []
    named = pl.DataFrame([(address, verdict, None, None) for address in addresses], STATEMENTS, orient="row")
    return pl.concat([named, *(conform(read_statements(file, verdict), STATEMENTS) for file in files)])


def _holds(home: "Home", addresses: list[str]) -> bool:
    from phish_assets.clock import today
    from phish_assets.store.histories import held_accounts

    return held_accounts(home, today(), addresses).height == len(set(addresses))
