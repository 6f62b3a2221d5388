"""From parsed fields to facts, in two steps: each row alone, and then the rows of whole transactions together."""

from collections.abc import Callable, Mapping

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import conform
from phish_assets.chain.merge import is_repeated
from phish_assets.chain.token_facts import CREATIONS, KINDS, Facts
from phish_assets.sources.files.rows import tokens, traces, transactions
from phish_assets.sources.files.rows.cells import Parsed
from phish_assets.sources.files.rows.histories import with_occurrences
from phish_assets.sources.files.rows.shared import PLACE, placed, sound

HISTORY_KINDS = ("transactions", "token_transfers", "internal_transfers")  # their rows belong to accounts
DECODED_KINDS = ("calls", "call_actions", "delegations", "approvals")


def _block_rows(parsed: Parsed, chain: Chain) -> dict[str, pl.DataFrame]:
    return {"blocks": placed(parsed, chain, {"block": None}).select(PLACE).collect()}


# By what a format holds. The first frame has a row for each of the file's, with the `cause` of its refusal.
ROWS_OF: dict[str, Callable[[Parsed, Chain], dict[str, pl.DataFrame]]] = {
    "transactions": transactions.transaction_rows,
    "receipts": transactions.receipt_rows,
    "token_transfers": tokens.token_transfer_rows,
    "approvals": tokens.approval_rows,
    "logs": tokens.log_rows,
    "tokens": tokens.token_list_rows,
    "internal_transfers": traces.trace_rows,
    "blocks": _block_rows,
}


def facts_of(rows: Mapping[str, pl.DataFrame], chain: Chain) -> Facts:
    """Return the facts in the sound rows of whole transactions. Transactions also keep their `account`."""
    found = {kind: rows[kind] for kind in (*DECODED_KINDS, "tokens") if kind in rows}
    made = []
    if "calls" in rows:
        found["calls"] = _with_most_call_data(rows["calls"])
    if "transactions" in rows:
        found["transactions"] = with_occurrences(_once_in_each_history(sound(rows["transactions"])))
        if found["transactions"]["to_address"].has_nulls():
            made.append(transactions.creations(found["transactions"]))
    if "token_transfers" in rows:
        scaled = tokens.with_base_units(sound(rows["token_transfers"]), Facts(found)["tokens"], chain)
        found["token_transfers"] = tokens.with_token_occurrences(scaled)
    if "internal_transfers" in rows:
        found |= traces.transfers_and_creations(sound(rows["internal_transfers"]), Facts(found)["transactions"])
        made.append(found["creations"])
    if made:
        found["creations"] = pl.concat(conform(each, CREATIONS) for each in made)
    return Facts({kind: conform(facts, schema_of(kind)) for kind, facts in found.items() if facts.height})


def _once_in_each_history(rows: pl.DataFrame) -> pl.DataFrame:
    """Return transactions without those that an earlier file holds just the same. That spares each user a merge."""
    if rows["file"].min() == rows["file"].max():
        return rows
    keys = rows["hash"].hash() ^ rows["account"].hash()
    if (repeated := is_repeated(keys).arg_true()).is_empty():
        return rows
    same = pl.struct(name for name in schema_of("transactions") if name in rows.columns).hash()
    copies = rows[repeated].select("file", same=same, index=repeated, hashed=pl.col("hash").is_not_null())
    spare = copies.filter("hashed", pl.col("file") > pl.col("file").min().over("same"))["index"]
    return rows.filter(pl.repeat(True, rows.height, eager=True).scatter(spare, False)) if spare.len() else rows


def _with_most_call_data(calls: pl.DataFrame) -> pl.DataFrame:
    """Return calls without the copies that differ from another only in how much of its call data they had."""
    if calls["file"].min() == calls["file"].max():
        return calls
    size = pl.col("input_bytes")
    sizes = calls.select(size, same=pl.struct(pl.exclude("file", "input_bytes")).hash())
    return calls.filter(sizes.select(size == size.max().over("same")).to_series())


def schema_of(kind: str) -> pl.Schema:
    """Return the columns in which the reader hands over a kind."""
    return pl.Schema({**KINDS[kind].schema, **({"account": pl.String()} if kind == "transactions" else {})})
