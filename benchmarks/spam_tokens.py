"""How many named spam tokens are found from one transfer each, and how many honest ones are accused.

    python benchmarks/spam_tokens.py DATA

A quarter of the symbols, chosen by their checksum, were held out while the rules were written. Tokens of a chain
that is not known are judged as mainnet's.
"""

import sys
import zlib
from pathlib import Path

import polars as pl
from polars import col

from phish_assets.chain.chains import KNOWN_CHAINS, MAINNET
from phish_assets.chain.facts import TIME, conform
from phish_assets.chain.token_facts import TOKEN_TRANSFERS, TOKENS, Facts
from phish_assets.detectors.standings import Standings
from phish_assets.engine.answers import find


def judged_tokens(data: Path) -> pl.DataFrame:
    """Return the tokens that have a name, each with its `signs` if it was found, and whether it was `held_out`."""
    tokens = pl.read_parquet(data / "tokens.parquet").drop_nulls("name")
    held_out = [
        zlib.crc32((symbol or name).lower().encode()) % 4 == 0 for symbol, name in tokens["symbol", "name"].rows()
    ]
    tokens = tokens.with_columns(held_out=pl.Series(held_out), token="address")
    judged = []
    for (chain_id,), rows in tokens.group_by("chain_id"):
        chain = next((one for one in KNOWN_CHAINS if one.id == chain_id), MAINNET)
        parties = {"from_address": pl.lit("0x" + "1" * 40), "to_address": pl.lit("0x" + "2" * 40)}
        transfers = rows.select("token", hash="token", block_time=pl.lit(0, TIME), amount=pl.lit("1"), **parties)
        facts = Facts(token_transfers=conform(transfers, TOKEN_TRANSFERS), tokens=conform(rows, TOKENS))
        findings = find(facts, Standings(chain=chain)).findings.filter(kind="spam_token")
        judged.append(rows.join(findings["address", "signs"], on="address", how="left"))
    return pl.concat(judged)


if __name__ == "__main__":
    groups = judged_tokens(Path(sys.argv[1])).group_by("held_out", "label")
    for held, label, total, found in groups.agg(pl.len(), col("signs").count()).sort("held_out", "label").rows():
        print(f"{'Held out' if held else 'In view'}, {label}: {found:,} of {total:,} ({found / total:.2%})")
