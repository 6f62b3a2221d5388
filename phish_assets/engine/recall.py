"""Reads the evidence from blocks that a question needs. Most of it is about routers and exchanges, and stays unread."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import Path

import polars as pl
from polars import col

from phish_assets.chain.facts import conform
from phish_assets.clock import today
from phish_assets.detectors.registry import built_in, detectors, signs, version_of
from phish_assets.detectors.standings import Standings
from phish_assets.engine.judging import judged_steps
from phish_assets.engine.observing import OBSERVED
from phish_assets.engine.screening import SCREENED
from phish_assets.files import atomic_file
from phish_assets.frames import among
from phish_assets.store.home import Home
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import named_query, query, reading, revision

Addresses = Sequence[str] | pl.Series

RECALLED = pl.Schema({**OBSERVED, "dormant": pl.Boolean()})
AN_ADDRESS = r"0x[0-9a-f]{40}\b"
_MOST_SUMMARIES = 4  # files, each for one date and state of the store
_NOBODY = pl.Series("address", [], pl.String)
_LOADED = "SELECT batch FROM loaded_facts WHERE part IN ('screened', 'evidence', 'brief_evidence') ORDER BY ALL"
_MAY_BE_ACCUSED = """
    SELECT DISTINCT address FROM kept_evidence_on($day)
    WHERE found_on > $day - 30 AND (NOT minor OR victim IS NOT NULL AND sign IN (SELECT unnest($background)))
"""


def kept_evidence(
    home: Home,
    day: date,
    addresses: Addresses,
    newest: int = 0,
    beside: pl.DataFrame | None = None,
    standings: Standings | None = None,
    everyone: bool = True,
) -> pl.DataFrame:
    """Return the RECALLED evidence for the findings against some addresses and against those who wronged them.

    `beside` is other evidence that will be judged with it. For `everyone`, it also gives each finding that is neither
    minor nor dormant, and the `newest` so many minor ones. The chain's head counts from today on.
    """
    head = _head(home) if day >= today() else SCREENED.to_frame()
    if not _has_screened(home):
        return head.select(*OBSERVED, dormant=False)
    asked, suspects, listed = pl.Series("address", addresses, pl.String), [_NOBODY], _NOBODY
    if beside is not None:
        asked, suspects = pl.concat([asked, beside["address"]]), [tied_by(beside)]
    if everyone:
        # The head changes with every block, so nothing has been ruled out of it.
        unexplained = head.remove(among("sign", _background_signs()) & col("victim").is_null())
        suspects += [_accused(home, day), unexplained["address"]]
        listed = (standings or load_standings(home, day)).listed
    return _around(home, day, head, pl.concat(suspects), asked, listed, newest)


def landed_evidence(home: Home, day: date, newest: int = 0) -> pl.DataFrame:
    """Return the RECALLED evidence around every address that could have more than a minor finding."""
    if not _has_screened(home):
        return RECALLED.to_frame()
    with reading(home):
        suspects = query(home, _MAY_BE_ACCUSED, day=day, background=_background_signs().to_list())["address"]
        return _around(home, day, SCREENED.to_frame(), suspects, newest=newest)


def head_evidence(home: Home) -> pl.DataFrame:
    """Return the evidence that the follower has found and not yet landed. It does not open the store."""
    return _head(home).select(*OBSERVED, dormant=False)


def head_file(home: Home) -> Path:
    """Return where the follower keeps the SCREENED evidence of the blocks that have not landed yet."""
    return home.root / "head" / "evidence.parquet"


def tied_by(evidence: pl.DataFrame) -> pl.Series:
    """Return the addresses that are judged together: all parties to a victim's row whose details name one of them."""
    rows = evidence.filter(col("victim").is_not_null(), col("details").str.contains(AN_ADDRESS))
    named = rows["details"].str.extract_all(AN_ADDRESS).explode()
    return pl.concat([rows["address"], rows["counterparty"], named]).drop_nulls().unique()


def evidence_around(evidence: pl.DataFrame, addresses: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
    """Return the part of some evidence by which these addresses are judged, and all whom it is about in full."""
    rows, whole = _with_tied(addresses, lambda wanted: evidence.filter(among("address", wanted)))
    explains = col("victim").is_null() & col("details").str.contains(AN_ADDRESS)
    near = evidence.filter(among("hash", rows.drop_nulls("victim")["hash"]), ~among("address", whole)).filter(explains)
    return pl.concat([rows, near, evidence.filter(col("address").is_null())]), whole


def _with_tied(addresses: pl.Series, about: Callable[[pl.Series], pl.DataFrame]) -> tuple[pl.DataFrame, pl.Series]:
    """Return the rows `about` the addresses and about whoever is tied to them at any remove, and who that is."""
    read = addresses.drop_nulls().unique()
    parts = [about(read)]
    while len(wanted := (tied := tied_by(parts[-1])).filter(~tied.is_in(read.implode()))):
        parts.append(about(wanted))
        read = pl.concat([read, wanted])
    return pl.concat(parts), read


def _around(
    home: Home,
    day: date,
    head: pl.DataFrame,
    suspects: pl.Series,
    asked: pl.Series = _NOBODY,
    listed: pl.Series = _NOBODY,
    newest: int = 0,
) -> pl.DataFrame:
    """Return all rows about the suspects and whoever is tied to them, so that nobody is judged on a part."""
    minor = [name for name, sign in signs().items() if sign.minor]
    with reading(home) as connection:

        def register(**tables: pl.Series) -> None:
            for name, values in tables.items():
                connection.register(name, values.drop_nulls().unique().to_frame("value").to_arrow())

        def about(wanted: pl.Series) -> pl.DataFrame:
            register(wanted=wanted)
            return conform(query(home, named_query("kept_evidence"), day=day), RECALLED)

        connection.register("head", head.with_columns(minor=among("sign", minor)).to_arrow())
        register(asked=asked, listed=listed, background=_background_signs())
        involved = query(home, named_query("involved_addresses"), day=day, newest=newest, by_lists=len(listed) > 0)
        rows, read = _with_tied(pl.concat([suspects, asked, involved["address"]]), about)
        register(wanted=read, transactions_read=rows.drop_nulls("victim")["hash"])
        return pl.concat([rows, conform(query(home, named_query("kept_context"), day=day), RECALLED)])


def _accused(home: Home, day: date) -> pl.Series:
    """Return whom the landed evidence accuses without any list. It is worked out once for each state of it."""
    with reading(home):
        state = day, today(), query(home, _LOADED).rows(), [version_of(one) for one in detectors().values()]
        path = home.writable / "screening" / "accused" / f"{hashlib.sha256(repr(state).encode()).hexdigest()[:16]}.txt"
        with suppress(FileNotFoundError):
            return pl.Series("address", path.read_text().split(), pl.String)
        evidence = landed_evidence(home, day)
    steps, _ = judged_steps(evidence, Standings(chain=home.chain))
    charged = steps.drop_nulls("score").remove(col("minor").fill_null(False))["address"]
    # How a plugin reads the lists is unknown, so none of its evidence is ruled out.
    of_plugins = ~among("kind", [*built_in()]) & among("sign", [n for n, sign in signs().items() if not sign.minor])
    recent = evidence.remove("dormant").filter(among("address", charged) | of_plugins)
    accused = recent["address"].drop_nulls().unique()
    with atomic_file(path) as draft:
        draft.write_text("\n".join(accused))
    with suppress(FileNotFoundError):  # another process is tidying too
        for old in sorted(path.parent.glob("*.txt"), key=lambda one: -one.stat().st_mtime_ns)[_MOST_SUMMARIES:]:
            old.unlink()
    return accused


def _background_signs() -> pl.Series:
    """Return the minor signs that are no finding in themselves."""
    return pl.Series([name for name, sign in signs().items() if sign.minor and sign.score is None], dtype=pl.String)


def _head(home: Home) -> pl.DataFrame:
    return pl.read_parquet(head_file(home).read_bytes()) if head_file(home).exists() else SCREENED.to_frame()


def _has_screened(home: Home) -> bool:
    return home.warehouse.exists() and _had_screened(home, revision(home))


@lru_cache(maxsize=4)
def _had_screened(home: Home, at_revision: object) -> bool:
    return bool(query(home, "SELECT EXISTS (FROM screened_facts)").item())
