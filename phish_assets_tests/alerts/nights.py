"""Clear-cut accounts, and a night without Dagster and MLflow around it."""

import csv
import io
import json
import shutil
import tempfile
from functools import cache
from pathlib import Path

import polars as pl
from typer.testing import CliRunner

from phish_assets.alerts.flagging import raise_alerts
from phish_assets.cli import app
from phish_assets.engine.answers import assess_store
from phish_assets.investigation.campaigns import find_campaigns, store_campaigns
from phish_assets.investigation.decision_record import record_decisions
from phish_assets.investigation.decisions import with_decisions
from phish_assets.models.package import BUNDLED, Model, export_champion
from phish_assets.store.home import Home
from phish_assets.store.landing import land
from phish_assets.store.load import load
from phish_assets.store.snapshots import take_snapshot
from phish_assets.store.warehouse import query, replace_date
from phish_assets_tests.helpers import address, transactions, tx

MODEL = Model.load(BUNDLED)
DAY = 86_400
EXCHANGE, LAUNDERER = 900, 901
SCAMS, USER = (1, 2, 3), 10
AWKWARD = ["=1+1", "<b>x</b>", "'; --", "<!channel> $a_$ {{ 7 * 7 }}\nsecond line"]


def scam(account, victims=40, cash_out=LAUNDERER):
    """Strangers each pay once, 10 minutes apart, in turn 0.5, 1, 2 and 5 ETH. Two hours on, it all leaves."""
    amounts = [(0.5, 1, 2, 5)[n % 4] for n in range(victims)]
    paid = [tx(account * 100_000 + n, account, eth, 600 * n) for n, eth in enumerate(amounts)]
    return [*paid, tx(account, cash_out, sum(amounts) - 0.001, 600 * victims + 7200)]


def user(account, months=30):
    """Withdraws odd amounts from one exchange for years, and pays one friend."""
    rows = []
    for n in range(months):
        rows.append(tx(EXCHANGE, account, round(1.0137291 + n * 0.0031717, 7), (30 * n + n % 3) * DAY))
        rows.append(tx(account, 902, round(0.9123457 + n * 0.0011713, 7), (30 * n + 9 + n % 5) * DAY))
    return rows


@cache
def _empty_store():
    with tempfile.TemporaryDirectory() as folder:
        query(home := Home(Path(folder)), "SELECT 1")
        return home.warehouse.read_bytes()


def give_store(home):
    """A copy is far quicker than the migrations."""
    if not home.warehouse.exists():
        home.root.mkdir(parents=True, exist_ok=True)
        home.warehouse.write_bytes(_empty_store())


def land_histories(home, day, histories, source="export"):
    give_store(home)
    rows = transactions(
        [row | {"hash": hash_of(account, n)} for account, rows in histories.items() for n, row in enumerate(rows)]
    )
    held = [(address(account), max(row["block_time"] for row in rows), True) for account, rows in histories.items()]
    coverage = pl.DataFrame(held, ["address", "until", "complete"], orient="row")
    land(home, source, day, {"transactions": rows, "coverage": coverage})
    load(home, day)


def hash_of(account, row):
    return f"0x{account:032x}{row:032x}"


def land_list(home, day, source, label, *accounts):
    give_store(home)
    land(home, source, day, {"labels": pl.DataFrame({"address": [*map(address, accounts)], "label": label})})
    load(home, day)


def land_names(home, day, names, service=False):
    give_store(home)
    rows = pl.DataFrame({"address": [*map(address, names)], "name": [*names.values()], "service": service})
    land(home, "names", day, {"names": rows})
    load(home, day)


def run_night(home, day):
    export_champion(home.champion, MODEL)
    replace_date(home, day, champions=pl.DataFrame({"version": [MODEL.version]}))
    snapshot = take_snapshot(home, day)
    replace_date(home, day, direct_findings=assess_store(home, day, None, MODEL).findings)
    store_campaigns(home, day, find_campaigns(home, day))
    assessment = assess_store(home, day, None, MODEL).with_findings(
        query(home, "FROM linked_findings WHERE crawl_date = $day", day=day)
    )
    decided = with_decisions(assessment, home, day)
    record_decisions(home, decided, "night", day)
    replace_date(home, day, scores=decided.scores)
    raise_alerts(snapshot, day, MODEL)


def flag(home, day, scores, **columns):
    """A night on which these accounts got these scores, and those above 0.5 were flagged, with these other columns."""
    give_store(home)
    rows = pl.DataFrame([(address(n), s) for n, s in scores.items()], {"address": str, "score": float}, orient="row")
    rows = rows.with_columns(complete=True, reasons=pl.lit("some"))
    flagged = pl.col("score") > 0.5
    verdict = pl.when(flagged).then(pl.lit("phishing")).otherwise(pl.lit("not_flagged"))
    replace_date(home, day, scores=rows.with_columns(verdict=verdict, transactions=9, model=pl.lit("m")))
    rest = {"eth_received": 1.0, "senders": 3, "listing": pl.lit("find"), "themes": ["senders"]}
    rest |= {name: pl.Series(values) for name, values in columns.items()}
    replace_date(home, day, flagged_accounts=rows.with_columns(**rest).filter(flagged))
    night = {"model": "m", "threshold": 0.5, "scored": len(scores), "judged": len(scores)}
    replace_date(home, day, alert_nights=pl.DataFrame([night]))


def copy_home(source, home):
    shutil.copytree(source.root, home.root)


def command(*arguments, input=None):
    """The CLI, in this process."""
    return CliRunner().invoke(app, [*map(str, arguments)], input, catch_exceptions=False)


def rows_of(*arguments):
    return json.loads(command(*arguments, "--format", "json").stdout)


def csv_of(*arguments):
    return list(csv.DictReader(io.StringIO(command(*arguments, "--format", "csv").stdout)))


def numbers(rows):
    return [int(row["address"], 16) for row in rows]
