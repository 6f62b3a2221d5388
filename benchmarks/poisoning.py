"""How many real look-alikes are found when planted in real token histories, and who else is accused.

    python benchmarks/poisoning.py DATA [ROUNDS]

Each round draws 800 accounts of the 2022 crawl, which ends before poisoning spread. For each pair of
poisoning/planted_pairs.csv, one account's real payment is redirected to the imitated address. The look-alike follows
between a minute and a day later. Only token transfers are given, and the payment may be in any token.
"""

import sys
from collections import Counter
from datetime import timedelta
from pathlib import Path
from random import Random

import polars as pl

from phish_assets.chain.facts import COVERAGE, conform
from phish_assets.chain.token_facts import TOKEN_TRANSFERS, Facts
from phish_assets.engine.answers import find

ACCOUNTS = 800


def token_histories(data: Path) -> pl.DataFrame:
    return pl.read_parquet(data / "crawl-2022-extras" / "token_transfers.parquet").select(
        "account",
        "hash",
        block_time=pl.from_epoch("timeStamp").dt.cast_time_unit("us"),
        token="contractAddress",
        from_address="from",
        to_address="to",
        amount="value",
    )


def planted(histories: pl.DataFrame, pairs: list[tuple[str, str]], random: Random) -> tuple[Facts, dict[str, str]]:
    """Return the facts of some accounts with every pair planted, and each look-alike's bait."""
    accounts = random.sample(sorted(set(histories["account"])), ACCOUNTS)
    rows = histories.filter(pl.col("account").is_in(accounts)).with_row_index()
    payments = rows.filter(pl.col("from_address") == pl.col("account"), pl.col("amount") != "0")
    victims = random.sample(sorted(set(payments["account"])), len(pairs))
    added, replaced, baits = [], [], {}
    for victim, (lookalike, imitated) in zip(victims, pairs, strict=True):
        real = random.choice(payments.filter(account=victim).to_dicts()) | {"to_address": imitated}
        baits[lookalike] = random.choice(["zero", "dust", "counterfeit"])
        bait = {
            "zero": {"to_address": lookalike, "amount": "0"},
            "dust": {"from_address": lookalike, "to_address": victim, "amount": "1000"},
            "counterfeit": {"to_address": lookalike, "token": "0x" + random.randbytes(20).hex()},
        }[baits[lookalike]]
        later = real["block_time"] + timedelta(minutes=1440 ** random.random())
        added += [real, real | bait | {"hash": "0x" + random.randbytes(32).hex(), "block_time": later}]
        replaced.append(real["index"])
    rows = pl.concat([rows.filter(~pl.col("index").is_in(replaced)), pl.DataFrame(added, rows.schema)])
    coverage = pl.DataFrame({"address": accounts, "complete": True})
    return Facts(token_transfers=conform(rows, TOKEN_TRANSFERS), coverage=conform(coverage, COVERAGE)), baits


def main(data: Path, rounds: int) -> None:
    histories = token_histories(data)
    pairs = pl.read_csv(data / "poisoning" / "planted_pairs.csv", infer_schema=False)
    pairs = pairs.select("lookalike", "imitated").rows()
    tried, found, missed, others = Counter(), Counter(), Counter(), []
    for seed in range(rounds):
        facts, baits = planted(histories, pairs, Random(seed))
        accused = set(find(facts).findings.filter(kind="address_poisoning")["address"])
        tried.update(baits.values())
        found.update(bait for lookalike, bait in baits.items() if lookalike in accused)
        missed.update(baits.keys() - accused)
        others.append(len(accused - baits.keys()))
    usual = sum(one[:5] == other[:5] and one[-4:] == other[-4:] for one, other in pairs) / len(pairs)
    print(f"Found: {found.total() / tried.total():.1%} of {tried.total()} (3 leading and 4 trailing: {usual:.1%})")
    print("By bait:", ", ".join(f"{bait} {found[bait] / tried[bait]:.1%}" for bait in sorted(tried)))
    print("Missed, in how many rounds:", dict(missed))
    print(f"Others accused among {ACCOUNTS} accounts, by round: {others}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 20)
