"""How many real accounts and transactions each detector flags, in an empty home at default settings.

python benchmarks/detection.py DATA [MODEL]

DATA holds early-2022, both crawls with their extras, wallets-2025, blocks and blocks-listed.csv. Every account counts,
and no label is shown to a detector. MODEL is the folder of a payment model. The bundled one, which is the default,
was trained on these accounts, so its own figures here flatter it.
"""

import sys
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from timing import empty_home

from phish_assets.api import scan, score_frames
from phish_assets.models.package import BUNDLED, Model
from phish_assets.settings import configured_home

KINDS = ["payment_scam", "approval_theft", "payable_lure", "address_poisoning", "linked"]
MARCH = datetime(2022, 3, 1, tzinfo=UTC).timestamp()
WEEK = 7 * 86_400
TIME = pl.col("timeStamp").cast(pl.Int64)


def print_row(what: str, scores: pl.DataFrame) -> None:
    flags = [scores["kinds"].list.contains(kind) for kind in KINDS]
    by_rule = scores["kinds"].list.set_difference(["payment_scam"]).list.len() > 0
    counts = (f"{flag.sum():,} ({flag.mean():.1%})" for flag in [*flags, by_rule, scores["verdict"] == "phishing"])
    print(f"| {what} | {scores.height:,} | {' | '.join(counts)} |", flush=True)


def phishing_of_2022(data: Path, model: Model) -> None:
    """Each span is scored alone, so that an account of one gets no help from the other."""
    frames = [pl.read_parquet(data / "early-2022" / f"{name}.parquet") for name in ("transactions", "token_transfers")]
    born = frames[0].group_by("account").agg(born=TIME.min())
    for span, within in {
        "January and February": pl.col("born") < MARCH,
        "March and April": pl.col("born") >= MARCH,
    }.items():
        for part, kept in {"whole history": pl.lit(True), "first 7 days": pl.col("born") + WEEK >= TIME}.items():
            cut = [frame.join(born.filter(within), "account").filter(kept).drop("born") for frame in frames]
            print_row(f"Phishing, {span} 2022, {part}", score_frames(configured_home(), cut, None, model))


def crawls(data: Path, model: Model) -> None:
    for name, extras in {"crawl-2022": [*(data / "crawl-2022-extras").glob("*.parquet")], "crawl-2025": []}.items():
        frames = [*map(pl.read_parquet, [data / name / "transactions.parquet", *extras])]
        scores = score_frames(configured_home(), frames, None, model)
        labelled = scores.join(pl.read_csv(data / name / "labels.csv"), "address")
        for (label,), rows in labelled.sort("label").group_by("label", maintain_order=True):
            print_row(f"{str(label).capitalize()}, {name}", rows)


def blocks(data: Path) -> None:
    file, listed = data / "blocks" / "transactions.parquet", pl.read_csv(data / "blocks-listed.csv")
    findings, total = scan(file), pl.scan_parquet(file).select(pl.len()).collect().item()
    print(f"\n| Of {total:,} transactions | Listed, and cited | Unlisted, and cited | In 1,000 |\n|---|---|---|---|")
    for kind, step in {"approval_theft": "pull", "payable_lure": "payable_lure"}.items():
        cited = set(findings.filter(kind=kind)["transactions"].explode())
        wanted, unlisted = set(listed.filter(step=step)["hash"]), len(cited - set(listed["hash"]))
        print(f"| {kind} | {len(cited & wanted)} of {len(wanted)} | {unlisted} | {1000 * unlisted / total:.2f} |")


if __name__ == "__main__":
    folder, payment_model = Path(sys.argv[1]), Model.load(Path(sys.argv[2]) if sys.argv[2:] else BUNDLED)
    with empty_home():
        print(f"| Accounts | Number | {' | '.join(KINDS)} | Any but payment_scam | Any |\n|---|{'---|' * 8}")
        phishing_of_2022(folder, payment_model)
        crawls(folder, payment_model)
        wallets = pl.read_parquet(folder / "wallets-2025" / "transactions.parquet")
        print_row("Ordinary wallets of 2025", score_frames(configured_home(), wallets, None, payment_model))
        blocks(folder)
