"""Reads the evidence from blocks that a question needs. Most of it is about routers and exchanges, and stays unread."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache, partial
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
Around = Callable[[pl.Series], tuple[pl.DataFrame, pl.Series]]  # as `evidence_around`

RECALLED = pl.Schema({**OBSERVED, "dormant": pl.Boolean()})
AN_ADDRESS = r"0x[0-9a-f]{40}\b"
ROWS_AT_ONCE = 200_000  # of evidence that is judged only to learn whom it accuses
_MOST_SUMMARIES = 4  # files, each for one date and state of the store
_NOBODY = pl.Series("address", [], pl.String)
_SUMMARY = pl.Schema({"address": pl.String(), "if_listed": pl.String()})
_LOADED = "SELECT batch FROM loaded_facts WHERE part IN ('screened', 'evidence', 'brief_evidence') ORDER BY ALL"


def kept_evidence(
    home: Home,
    day: date,
    addresses: Addresses,
    newest: int = 0,
    beside: pl.DataFrame | None = None,
    standings: Standings | None = None,
    everyone: bool = True,
    scanned: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Return the RECALLED evidence for the findings against some addresses and against those who wronged them.

    `beside` is other evidence that will be judged with it. For `everyone`, it also gives each finding that is neither
    minor nor dormant, and the `newest` so many minor ones. The chain's head counts from today on. So does the evidence
    of `scanned` blocks, of any size, whose findings it gives too.
    """
    head = _head(home) if day >= today() else SCREENED.to_frame()
    has_landed, scanned = _has_screened(home), SCREENED.to_frame() if scanned is None else scanned
    unlanded = pl.concat(rows.select(*OBSERVED, dormant=False) for rows in (head, scanned))
    if not has_landed and scanned.is_empty():
        return unlanded
    around = partial(_around, home, day, unlanded) if has_landed else partial(evidence_around, unlanded)
    asked, suspects = pl.Series("address", addresses, pl.String), [_NOBODY]
    if beside is not None:
        asked, suspects = pl.concat([asked, beside["address"]]), [tied_by(beside)]
    if has_landed:
        suspects.append(_involved(home, day, head, asked, newest))
    if everyone:
        standings = standings or load_standings(home, day)
        summary = _summary(home, day, standings.services) if has_landed else _SUMMARY.to_frame()
        suspects.append(summary.filter(col("if_listed").is_null() | among("if_listed", standings.listed))["address"])
        suspects.append(_unlanded_suspects(unlanded, summary["address"], around, standings))
    return around(pl.concat([asked, *suspects]))[0]


def landed_evidence(home: Home, day: date, newest: int = 0) -> pl.DataFrame:
    """Return the RECALLED evidence around every address that could have more than a minor finding."""
    if not _has_screened(home):
        return RECALLED.to_frame()
    with reading(home):
        baited = _involved(home, day, SCREENED.to_frame(), _NOBODY, newest)
        return _around(home, day, RECALLED.to_frame(), pl.concat([_landed_suspects(home, day)["address"], baited]))[0]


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
    return pl.concat([rows, _context(evidence, rows, whole)]), whole


def _around(home: Home, day: date, unlanded: pl.DataFrame, addresses: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
    """Return the same as `evidence_around`, of the landed and some further evidence together."""

    def about(wanted: pl.Series) -> pl.DataFrame:
        landed = _select(home, "kept_evidence", {"wanted": wanted}, day=day)
        return pl.concat([conform(landed, RECALLED), unlanded.filter(among("address", wanted))])

    with reading(home):
        rows, whole = _with_tied(addresses, about)
        read = {"wanted": whole, "transactions_read": rows.drop_nulls("victim")["hash"]}
        context = conform(_select(home, "kept_context", read, day=day), RECALLED)
    return pl.concat([rows, context, _context(unlanded, rows, whole)]), whole


def _with_tied(addresses: pl.Series, about: Callable[[pl.Series], pl.DataFrame]) -> tuple[pl.DataFrame, pl.Series]:
    """Return the rows `about` the addresses and about whoever is tied to them at any remove, and who that is."""
    read = addresses.drop_nulls().unique()
    parts = [about(read)]
    while len(wanted := (tied := tied_by(parts[-1])).filter(~tied.is_in(read.implode()))):
        parts.append(about(wanted))
        read = pl.concat([read, wanted])
    return pl.concat(parts), read


def _context(evidence: pl.DataFrame, rows: pl.DataFrame, whole: pl.Series) -> pl.DataFrame:
    """Return what may explain the rows' transactions, such as who paid for the gas, and what is about nobody."""
    near = evidence.filter(among("hash", rows.drop_nulls("victim")["hash"]) & col("victim").is_null())
    explaining = near.filter(~among("address", whole), col("details").str.contains(AN_ADDRESS))
    return pl.concat([explaining, evidence.filter(col("address").is_null())])


def _involved(home: Home, day: date, head: pl.DataFrame, asked: pl.Series, newest: int) -> pl.Series:
    """Return who wronged or imitated the asked addresses, and the `newest` so many with a minor finding."""
    with reading(home) as connection:
        connection.register("head", head.with_columns(minor=among("sign", minor_signs())).to_arrow())
        sets = {"asked": asked, "background": _background_signs()}
        return _select(home, "involved_addresses", sets, day=day, newest=newest)["address"]


def _landed_suspects(home: Home, day: date) -> pl.DataFrame:
    return _select(home, "kept_suspects", {"background": _background_signs()}, day=day)


def _unlanded_suspects(unlanded: pl.DataFrame, landed: pl.Series, around: Around, standings: Standings) -> pl.Series:
    """Return at least those whom unlanded evidence helps to accuse. `landed` could be accused by other evidence."""
    is_background = among("sign", _background_signs()) & col("victim").is_null()
    is_finding = among("sign", [name for name, sign in signs().items() if sign.score is not None])
    rows = unlanded.lazy().filter(~is_background | among("address", landed)).drop_nulls("address")
    suspects = rows.group_by("address").agg(rows=pl.len(), is_accused=is_finding.any()).collect()
    in_doubt = suspects.remove("is_accused")
    if in_doubt["rows"].sum() <= ROWS_AT_ONCE:  # judging them twice would save nothing
        return suspects["address"]
    accused = (_accused_by(bucket, standings)["address"] for bucket in _buckets(in_doubt, around))
    return pl.concat([suspects.filter("is_accused")["address"], *accused])


def _summary(home: Home, day: date, services: pl.Series) -> pl.DataFrame:
    """Return each `address` that landed evidence could accuse: outright, or only `if_listed` names a listed address.

    It is worked out once for each state of the evidence. The services are part of that: without its pulls for one, a
    caller may look less like an exchange.
    """

    def current_path() -> Path:
        versions = [version_of(one) for one in detectors().values()]
        state = day, today(), query(home, _LOADED).rows(), versions, services.hash().sum()
        name = hashlib.sha256(repr(state).encode()).hexdigest()[:16]
        return home.writable / "screening" / "accused" / f"{name}.parquet"

    path = current_path()
    with suppress(FileNotFoundError):
        return pl.read_parquet(path.read_bytes())
    standings = Standings.of(services=services, chain=home.chain)
    buckets = _buckets(_landed_suspects(home, day), partial(_around, home, day, RECALLED.to_frame()))
    summary = pl.concat([_SUMMARY.to_frame(), *(_summary_of(bucket, standings) for bucket in buckets)])
    if path == current_path():  # no block has landed meanwhile
        with atomic_file(path) as draft:
            summary.write_parquet(draft)
        with suppress(FileNotFoundError):  # another process is tidying too
            for old in sorted(path.parent.glob("[!.]*"), key=lambda one: -one.stat().st_mtime_ns)[_MOST_SUMMARIES:]:
                old.unlink()
    return summary


def _summary_of(evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    recent = evidence.remove("dormant").drop_nulls("address")
    accused = recent.filter(among("address", _accused_by(evidence, standings).remove("minor")["address"]))
    is_unexplained = among("sign", _background_signs()) & col("victim").is_not_null()
    open_to_lists = recent.filter(~among("sign", minor_signs()) | is_unexplained)
    in_details = col("details").fill_null("").str.extract_all(AN_ADDRESS)
    named = open_to_lists.select("address", if_listed=pl.concat_list("address", "counterparty", "asset", in_details))
    found = (accused.select("address"), named.explode("if_listed").drop_nulls())
    return pl.concat(conform(rows.unique(), _SUMMARY) for rows in found)


def _buckets(suspects: pl.DataFrame, around: Around) -> Iterator[pl.DataFrame]:
    """Yield the evidence around each `address`, which has so many `rows`, about ROWS_AT_ONCE at a time."""
    while suspects.height:
        evidence, whole = around(suspects.filter(col("rows").cum_sum() - col("rows") < ROWS_AT_ONCE)["address"])
        yield evidence
        suspects = suspects.remove(among("address", whole))


def _accused_by(evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    """Return each accused `address`, and whether the charge is `minor`."""
    charged = judged_steps(evidence, standings)[0].drop_nulls("score").select("address", col("minor").fill_null(False))
    # How a plugin reads the lists is unknown, so none of its evidence is ruled out.
    of_plugins = evidence.remove(among("kind", [*built_in()])).select("address", minor=among("sign", minor_signs()))
    return pl.concat([charged, of_plugins]).unique()


def _select(home: Home, name: str, sets: dict[str, pl.Series], **parameters: object) -> pl.DataFrame:
    """Run a named query, which reads each of the sets as a table."""
    with reading(home) as connection:
        for table, values in sets.items():
            connection.register(table, values.drop_nulls().unique().to_frame("value").to_arrow())
        return query(home, named_query(name), **parameters)


def minor_signs() -> list[str]:
    return [name for name, sign in signs().items() if sign.minor]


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
