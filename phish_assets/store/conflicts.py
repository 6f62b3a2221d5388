"""Keeps out of the store what contradicts it: another chain's facts, or another version of a transaction."""

from collections.abc import Mapping

import polars as pl

from phish_assets.chain.chains import chain_name
from phish_assets.chain.conflicts import disagreeing
from phish_assets.chain.facts import TRANSACTIONS, conform
from phish_assets.chain.merge import needs_merge
from phish_assets.chain.token_facts import KINDS, Facts
from phish_assets.errors import PhishError
from phish_assets.parts import collected
from phish_assets.sources.files.rows.blocks import (
    SEVERAL_IN_A_TRANSACTION,
    in_two_blocks,
    is_another_block,
    other_chain,
)
from phish_assets.store.facts import look_up
from phish_assets.store.home import Home
from phish_assets.store.landing import landed, scan_batches
from phish_assets.store.warehouse import query, reading

_SHOWN = 5
_CONFLICTS = pl.Schema({"hash": pl.String(), "problem": pl.String()})


def held_chain(home: Home) -> int | None:
    """Return the id of the chain that the home's imports, scans and crawls were of, if any has said so."""
    stated = min(home.landing.glob("[0-9]*/*/chain.parquet"), default=None)
    return int(pl.read_parquet(stated, glob=False)["chain_id"][0]) if stated else None


def require_chain(home: Home) -> dict[str, pl.DataFrame]:
    """Raise a `PhishError` if the home holds another chain. Return the part that binds it to its own as it lands."""
    if (held := held_chain(home)) and held != home.chain.id:
        raise PhishError(
            f"{home.root} holds {chain_name(held)} (chain {held}), but PHISH_CHAIN_ID is {home.chain.id}. "
            "Give each chain its own PHISH_HOME."
        )
    return {"chain": pl.DataFrame({"chain_id": [home.chain.id]})}


def refuse_other_blocks(home: Home, rows: pl.DataFrame) -> None:
    """Raise a `PhishError` if the rows' `block_number` and `block_time` show that they are another chain's."""
    if rows.height and (other := other_chain(rows, home.chain)):
        raise PhishError(
            f"Some blocks' numbers and times are those of {other}, not of {home.chain.name}. Nothing was stored. "
            "Set PHISH_CHAIN_ID, and give each chain its own PHISH_HOME."
        )


def refuse_conflicts(home: Home, source: str, given: Mapping[str, pl.DataFrame]) -> None:
    """Raise a `PhishError` if any of the facts contradicts another of them, or one that has landed."""
    require_chain(home)
    facts = Facts(given)
    for kind in ("transactions", *SEVERAL_IN_A_TRANSACTION):
        refuse_other_blocks(home, facts[kind])
    moved = (_in_another_block(home, source, kind, facts[kind]) for kind in SEVERAL_IN_A_TRANSACTION)
    if (found := pl.concat([_conflicts(home, source, facts["transactions"]), *moved])).height:
        lines = [f"{hash} {problem}" for hash, problem in found.head(_SHOWN).iter_rows()]
        more = [f"... and {found.height - _SHOWN:,} more."] if found.height > _SHOWN else []
        advice = "Nothing was stored. Mend the file or, if an earlier import is wrong, `phish withdraw` that one."
        raise PhishError("\n".join([*lines, *more, advice]))


def without_conflicts(
    home: Home, facts: Mapping[str, pl.DataFrame], source: str = "explorer"
) -> tuple[Facts, pl.DataFrame]:
    """Return the facts without those of conflicting transactions, and the `hash` and `problem` of each of these."""
    found = _conflicts(home, source, Facts(facts)["transactions"])
    of_transaction = {"transactions", "calls", "call_actions"} & facts.keys()
    kept = {name: facts[name].join(found, on="hash", how="anti", maintain_order="left") for name in of_transaction}
    return Facts({**facts, **kept}), found


def _conflicts(home: Home, source: str, transactions: pl.DataFrame) -> pl.DataFrame:
    new = conform(transactions, TRANSACTIONS)
    new = new.drop_nulls("hash") if new["hash"].has_nulls() else new
    if not new.height:
        return _CONFLICTS.to_frame()
    with_landed = disagreeing(new, _landed_copies(home, new))
    repeated = new.filter(needs_merge(KINDS["transactions"], new))
    among_new = disagreeing(repeated, repeated)
    if with_landed.height:
        with_landed = with_landed.join(_origins(home, with_landed["hash"]), on="hash", how="left")
    elsewhere = pl.coalesce(pl.col("^origin$"), pl.lit(f"another row of {source}"))
    problem = pl.format("has {} in {}, but {} in {}.", "ours", pl.lit(source), "theirs", elsewhere)
    both = pl.concat([with_landed, among_new], how="diagonal")
    return both.select("hash", problem=problem).unique("hash", keep="first").sort("hash")


def _in_another_block(home: Home, source: str, kind: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Return the transactions whose rows of a kind would be stored twice, from the two sides of a reorg."""
    if rows.is_empty():
        return _CONFLICTS.to_frame()
    new = rows.lazy().select("hash", "block_number", "block_time")
    held = scan_batches([batch for batch in landed(home) if batch.path(kind).exists()], kind)
    both = pl.concat([new, held.select(new.collect_schema().names()).join(new, on="hash", how="semi")]).collect()
    if (moved := in_two_blocks(both)).is_empty():
        return _CONFLICTS.to_frame()
    earlier = both.join(moved, on="hash").filter(is_another_block("_last")).unique("hash")
    first, last = (
        pl.format("block {} of {}", f"block_number{side}", pl.col(f"block_time{side}").dt.to_string("%F %T"))
        for side in ("", "_last")
    )
    stands = "stands in {} and {}, in {} or the store. A reorg has dropped one of them."
    return earlier.select("hash", problem=pl.format(stands, first, last, pl.lit(source))).sort("hash")


def _landed_copies(home: Home, new: pl.DataFrame) -> pl.DataFrame:
    """Return what is known of these hashes, whether it is loaded yet or not."""
    if not (batches := [batch for batch in landed(home) if batch.path("transactions").exists()]):
        return TRANSACTIONS.to_frame()
    with reading(home):
        loaded = set(query(home, "SELECT batch FROM loaded_facts WHERE part = 'transactions'")["batch"])
        held = TRANSACTIONS.to_frame()
        if loaded <= {batch.id for batch in batches}:
            sql = "FROM transactions_on(DATE 'infinity') WHERE hash IN (FROM wanted)"
            held = look_up(home, sql, TRANSACTIONS, "transactions", ["hash"], new["hash"])
        else:  # the tables still hold a withdrawn batch
            loaded.clear()
    waiting = scan_batches([batch for batch in batches if batch.id not in loaded], "transactions")
    return collected([held, *waiting.join(new.lazy(), on="hash", how="semi").collect_batches()]).select(*TRANSACTIONS)


def _origins(home: Home, hashes: pl.Series) -> pl.DataFrame:
    """Return the first batch that holds each hash, as its `origin`."""
    found = [
        scan_batches([batch], "transactions").select("hash", origin=pl.lit(f"{batch.source} (landed as {batch.id})"))
        for batch in landed(home)
        if batch.path("transactions").exists()
    ]
    return pl.concat(found).filter(pl.col("hash").is_in(hashes.implode())).unique("hash", keep="first").collect()
