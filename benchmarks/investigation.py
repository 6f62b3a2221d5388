"""What links find on real accounts, and how long campaigns, decisions and traces take.

python benchmarks/investigation.py links DATA
python benchmarks/investigation.py exposure HOME...
python benchmarks/investigation.py speed HOME...

DATA is the folder of real data. `links` pools all sets, and withholds the labels of early-2022. Each HOME holds
imported sets and lists, or is one that `scale.py --keep` left.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl
from timing import PHISH, empty_home, heading, measure

from phish_assets.clock import today
from phish_assets.engine.answers import assess_store
from phish_assets.engine.choosing import chosen_model
from phish_assets.investigation.campaigns import find_campaigns
from phish_assets.investigation.decisions import decide
from phish_assets.investigation.exposure import calls_for_review
from phish_assets.investigation.ledger import Ledger
from phish_assets.investigation.tracing import trace
from phish_assets.store.home import Home
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import query


def phish(*arguments: object) -> None:
    subprocess.run([PHISH, *map(str, arguments)], check=True, capture_output=True)


def links(data: Path, home: Home) -> None:
    for name in ("xblock.tar.xz", "crawl-2022", "crawl-2025"):
        phish("import", data / name)
    phish("import", *(data / "early-2022").glob("*.parquet"))
    withheld = pl.read_csv(data / "early-2022" / "labels.csv")["address"]
    normal = query(home, "SELECT address FROM labeled_accounts WHERE label = 'normal'")["address"]
    flagged = set(assess_store(home, today(), None, chosen_model(home)).findings["address"])
    names = json.loads((data / "labels" / "etherscan_known_accounts.json").read_text())
    for title in ("Without the list of names", "With it"):
        found = find_campaigns(home)
        linked, members = set(found.findings["address"]), set(found.members["address"])
        print(f"\n{title}: {found.members['campaign'].n_unique():,} campaigns of {len(members):,} accounts")
        for name, group in (("early-2022", set(withheld)), ("normal", set(normal))):
            counts = (
                len(group & flagged),
                len(group & linked),
                len(group & linked - flagged),
                len(group & members - flagged),
            )
            print("{}: of {:,}, {} flagged, {} linked, {} only linked, {} drawn in".format(name, len(group), *counts))
        print("Named members:", sorted(names[member]["name"] for member in members if member in names))
        phish("import", data / "labels" / "etherscan_known_accounts.json")
    labels = query(home, "SELECT address, label FROM labeled_accounts")
    largest = found.members.join(labels, "address", "left").group_by("campaign", maintain_order=True)
    sizes = largest.agg(
        accounts=pl.len(),
        phishing=((pl.col("label") == "phishing") | pl.col("address").is_in(withheld.implode())).sum(),
        normal=(pl.col("label") == "normal").sum(),
        link=pl.col("link").mode().min(),
    )
    print(sizes.head(10))


def exposure(home: Home) -> None:
    scores = decide(assess_store(home, today(), None, chosen_model(home)), home).scores.filter(known_label="normal")
    unflagged = scores.filter(pl.col("kinds").list.len() == 0, decision="review")
    exposed = unflagged.select("address", "exposure").explode("exposure").unnest("exposure").filter(calls_for_review())
    gravest, linked = exposed.unique("address", keep="first"), scores["kinds"].list.contains("linked").sum()
    print(
        f"Of {scores.height:,} normal accounts, exposure alone sends {gravest.height} to review. {linked} are linked."
    )
    print(gravest.group_by("category", "direction", "hops").len().sort(pl.all()))


def timed(what: str, work: Callable[[], object]) -> None:
    started = time.perf_counter()
    work()
    print(f"| {what} | {time.perf_counter() - started:.2f} | |", flush=True)


def speed(home: Home) -> None:
    os.environ["PHISH_HOME"] = str(home.root)
    heading(home.root.name)
    judged = assess_store(home, today(), None, chosen_model(home))
    for when in ("as the home is", "again"):
        timed(f"campaigns, {when}", lambda: find_campaigns(home, None, judged))
    accounts = query(home, "SELECT address FROM coverage ORDER BY hash(address) LIMIT 10000")["address"].to_list()
    for some in (accounts, accounts[:1]):
        assessment = assess_store(home, today(), some, chosen_model(home))
        timed(f"{len(some):,} decisions, given the scores", lambda assessment=assessment: decide(assessment, home))
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as listing:
        print(*accounts, sep="\n", file=listing, flush=True)
        measure(f"phish score of those {len(accounts):,}, whole process", PHISH, "score", "--accounts", listing.name)
    # The listed accounts that paid most other held ones have the deepest traces.
    deepest = query(
        home,
        "SELECT from_address FROM transactions WHERE value_wei > 0 AND to_address IN (SELECT address FROM coverage) "
        "AND from_address IN (SELECT address FROM labeled_accounts WHERE label = 'phishing') "
        "GROUP BY ALL ORDER BY count(DISTINCT to_address) DESC, from_address LIMIT 1",
    ).item()
    timed("a trace of four hops", lambda: trace(Ledger.of_store(home), load_standings(home), deepest))
    for command in (["trace", deepest], ["campaigns"], ["blocklist", "--source", "all"]):
        measure(f"phish {command[0]}, whole process", PHISH, *command)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["links", "exposure", "speed"])
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        if arguments.what == "links":
            with empty_home() as root:
                links(folder, Home(root))
        else:
            {"exposure": exposure, "speed": speed}[arguments.what](Home(folder.resolve()))
