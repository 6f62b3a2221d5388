"""Which landed files a date reflects, and whose histories some of them touch."""

from datetime import date
from functools import lru_cache

import polars as pl
from polars import col

from phish_assets.chain.merge import merge_facts
from phish_assets.chain.token_facts import KINDS, MERGED, Facts
from phish_assets.frames import among
from phish_assets.parts import collected
from phish_assets.store.facts import parties_of
from phish_assets.store.home import Home
from phish_assets.store.landing import Batch, scan_batches
from phish_assets.store.warehouse import query, revision

_COVERAGE = ["coverage", "fact_coverage"]
_FILES = "FROM loaded_facts WHERE left(batch, 10)::DATE <= $day AND part IN $parts ORDER BY ALL"
_CREATED = "SELECT from_address, created_address FROM transaction_versions WHERE created_address NOTNULL"
_HELD = "SELECT address FROM coverage_on($day) UNION SELECT address FROM fact_coverage_on($day) ORDER BY ALL"


def loaded_files(home: Home, day: date) -> pl.DataFrame:
    """Return the `batch` and the `part` of each landed file of facts that was loaded by a date."""
    return _loaded_files(home, day, revision(home))


@lru_cache(maxsize=4)
def _loaded_files(home: Home, day: date, at_revision: object) -> pl.DataFrame:
    return query(home, _FILES, day=day, parts=[*MERGED, *_COVERAGE])


def held_on(home: Home, day: date) -> pl.Series:
    """Return the accounts of whose own history the store held anything by a date."""
    return query(home, _HELD, day=day)["address"]


def touched_by(home: Home, day: date, files: pl.DataFrame, tokens: pl.Series) -> pl.Series | None:
    """Return the addresses whose history these files may change, and those who deal in the tokens.

    If a file was withdrawn, it may be anyone: None.
    """
    nobody = pl.Series(dtype=pl.String)
    named, hashes = [nobody], {"transactions": nobody}
    for (kind,), own in files.group_by("part"):
        batches = [Batch(home.landing / batch) for batch in own["batch"]]
        if not all(batch.path(kind).exists() for batch in batches):
            return None
        rows = scan_batches(batches, kind)
        named += [rows.select(col(party).unique()).collect().to_series() for party in KINDS[kind].parties]
        if "hash" in KINDS[kind].schema:
            hashes[kind] = rows.select(col("hash").drop_nulls().unique()).collect().to_series()
    if files.is_empty() and tokens.is_empty():
        return nobody
    others = parties_of(home, day, pl.concat(hashes.values()), tokens, known=hashes["transactions"])
    parties = pl.concat([*named, others]).unique()
    # A copy that does not name the contract which it created can still add to that contract's history.
    return pl.concat([parties, query(home, _CREATED).filter(among("from_address", parties))["created_address"]])


def dumps_among(home: Home, files: pl.DataFrame) -> pl.DataFrame:
    """Return the files of the batches that hold rows of nobody's history."""
    histories = files.filter(col("part").is_in(_COVERAGE))["batch"].unique()
    owned = [batch for batch in histories if not Batch(home.landing / batch).manifest.get("unowned")]
    return files.remove(col("batch").is_in(owned) | col("part").is_in(["tokens", *_COVERAGE]))


def dumped_facts(home: Home, files: pl.DataFrame) -> Facts:
    """Return the facts of the batches that are nobody's history, such as imported dumps of blocks."""
    copies = {
        kind: collected(scan_batches([Batch(home.landing / id) for id in rows["batch"]], kind).collect_batches())
        for (kind,), rows in dumps_among(home, files).group_by("part")
    }
    return merge_facts(copies)
