"""Facts from files that are too large for memory, handed to the detectors some accounts at a time."""

import math
from collections.abc import Iterator

import polars as pl

from phish_assets.chain.token_facts import KINDS, Facts
from phish_assets.detectors.signs import among
from phish_assets.parts import release_pages

MOST_ROWS = 1_500_000  # of transactions that the detectors read at once


def by_accounts(facts: Facts) -> Iterator[Facts]:
    """Yield the facts that some of the held accounts take part in, with the other rows of the same transactions."""
    accounts = facts["coverage"].select("address")
    share = math.ceil(accounts.height / math.ceil(facts["transactions"].height / MOST_ROWS))
    for (addresses,) in accounts.iter_slices(share):
        own = {name: [among(party, addresses) for party in KINDS[name].parties] for name in facts}
        telling = [name for name in ("call_actions", "token_transfers") if name in facts]
        hashes = pl.concat([pl.Series(dtype=pl.String), *(_any(facts[name], own[name])["hash"] for name in telling)])
        for name in {*telling, "calls"} & set(facts):
            own[name].append(among("hash", hashes))
        yield Facts({name: _any(rows, own[name]) for name, rows in facts.items()})


def _any(rows: pl.DataFrame, conditions: list[pl.Expr]) -> pl.DataFrame:
    if not conditions:
        return rows
    chosen = rows.lazy().filter(pl.any_horizontal(conditions)).collect()
    release_pages()
    return chosen
