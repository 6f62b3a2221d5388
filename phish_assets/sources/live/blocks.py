"""Whole blocks as facts, with as much of their logs as the source gives."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from phish_assets.chain.calls import decode_calls
from phish_assets.chain.delegations import decode_authorizations
from phish_assets.chain.facts import TIME, TRANSACTIONS, WEI, conform
from phish_assets.chain.logs import TOPICS, decode_logs
from phish_assets.chain.token_facts import CREATIONS, Facts
from phish_assets.sources.live.endpoint import Answer, Item
from phish_assets.sources.live.failures import BadRequest, TransientError
from phish_assets.sources.live.logs import Log, Receipt, fetch_logs, fetch_receipts
from phish_assets.sources.live.methods import Method
from phish_assets.sources.live.node import Node
from phish_assets.sources.live.rpc import Block, RpcClient

_CHEAP_SECONDS = 2 * 3_600  # the longest that a day's blocks may take with their receipts
_CHEAP_SHARE = 2 / 3  # and the most of the day's calls
_USUAL_LOG_BLOCKS = 10  # Alchemy's free limit, the narrowest of the plans that the defaults fit
_DECODED = frozenset(TOPICS)


def calls_per_block(source: RpcClient, method: Method) -> float:
    """Return about how much of the day's budget one block takes."""
    if not isinstance(source, Node):
        return 1
    batch = 1 / source.batch_size if source.batch_size > 1 else 0
    extra = {
        Method.receipts: source.cost("eth_getBlockReceipts") + batch,
        Method.logs: source.cost("eth_getLogs") / _USUAL_LOG_BLOCKS,
        Method.calls: 0,
    }
    return 1 + batch + extra[method]


def best_method(source: RpcClient, chosen: str = "auto") -> Method:
    """Return the richest method that the source's rate and budget afford for every block of a day."""
    if not isinstance(source, Node):
        return Method.calls
    if chosen != "auto":
        return Method(chosen)
    calls = source.chain.blocks_in(timedelta(days=1)) * calls_per_block(source, Method.receipts)
    is_cheap = calls <= min(_CHEAP_SHARE * source.meter.per_day, _CHEAP_SECONDS * source.meter.per_second)
    return Method.receipts if is_cheap else Method.logs


def read_blocks(source: RpcClient, numbers: range, method: Method) -> tuple[Facts, Method]:
    """Return the facts of consecutive blocks, and the method that worked: `method`, or the next poorer one.

    Beyond its schema, `transactions` has each sender's `nonce`.
    """
    return with_logs(source, fetch_blocks(source, numbers), method)


def fetch_blocks(source: RpcClient, numbers: range) -> list[Block]:
    return _in_batches(source, source.blocks, numbers)


def with_logs(source: RpcClient, blocks: Sequence[Block], method: Method) -> tuple[Facts, Method]:
    """Return what `read_blocks` does, for blocks that are at hand."""
    receipts: list[Receipt] = []
    logs: list[Log] = []
    used = Method.calls
    if isinstance(source, Node) and method == Method.receipts:
        with suppress(BadRequest, TransientError):
            receipts = _in_batches(source, lambda batch: fetch_receipts(source, batch), blocks)
            logs, used = [log for receipt in receipts for log in receipt.logs], Method.receipts
    if isinstance(source, Node) and method != Method.calls and used == Method.calls:
        # Logs that fail only for now are worth waiting for, so that error leaves the blocks unread.
        with suppress(BadRequest):
            logs, used = fetch_logs(source, blocks), Method.logs
    try:
        return block_facts(blocks, receipts, logs), used
    except (pl.exceptions.InvalidOperationError, pl.exceptions.ComputeError) as error:
        raise source.endpoint.failure(BadRequest, f"sent a number that cannot be read: {error}") from None


def block_facts(blocks: Sequence[Block], receipts: Sequence[Receipt] = (), logs: Sequence[Log] = ()) -> Facts:
    """Return the facts in decoded replies. A log that was removed or sent twice counts once at most."""
    times = _columns(blocks, "number", "timestamp").select(
        block_number=_number("number"), block_time=(_number("timestamp") * 10**6).cast(TIME)
    )
    events = _log_rows(logs).join(times, on="block_number", maintain_order="left")
    rows = _transaction_rows(blocks, times, receipts, events["hash"])
    created = rows.filter(pl.col("created_address").is_not_null(), ~pl.col("failed").fill_null(False))
    return Facts(
        transactions=conform(rows, TRANSACTIONS).with_columns(rows["nonce"]),
        creations=conform(created.rename({"created_address": "address", "from_address": "creator"}), CREATIONS),
        **decode_calls(rows),
        **decode_logs(events),
        **decode_authorizations(rows),
    )


def _transaction_rows(
    blocks: Sequence[Block], times: pl.DataFrame, receipts: Sequence[Receipt], logged: pl.Series
) -> pl.DataFrame:
    sent = [transaction for block in blocks for transaction in block.transactions]
    lists = [msgspec.json.encode(found).decode() if (found := row.authorization_list) else None for row in sent]
    of_block = [at for at, block in enumerate(blocks) for _ in block.transactions]
    outcomes = _columns(receipts, "hash", "status", "gas_used", "effective_gas_price", "contract_address").unique(
        "hash"
    )
    receiver = pl.col("to_address")
    return (
        _columns(sent, "hash", "from_address", "to_address", "value", "input", "nonce")
        .hstack(times[pl.Series(of_block, dtype=pl.UInt32)])
        .with_columns(pl.Series("authorization_list", lists, pl.String), receiver.replace(["", "0x"], None))
        .join(outcomes, on="hash", how="left", maintain_order="left")
        .with_columns(
            nonce=_number("nonce", strict=False),
            value_wei=_number("value", pl.Int128).cast(WEI),
            value_exact=True,
            gas_used=_number("gas_used"),
            fee_wei=(_number("gas_used", pl.Int128) * _number("effective_gas_price", pl.Int128)).cast(WEI),
            created_address=pl.when(receiver.is_null()).then("contract_address"),
            # Only a transaction that succeeded leaves a log.
            failed=pl.coalesce(_number("status") == 0, pl.when(pl.col("hash").is_in(logged.implode())).then(False)),
            kind=pl.when(receiver.is_null())
            .then(pl.lit("create"))
            .when(pl.col("input").str.len_bytes() > 2)
            .then(pl.lit("call"))
            .otherwise(pl.lit("transfer")),
        )
    )


def _log_rows(logs: Sequence[Log]) -> pl.DataFrame:
    logs = [log for log in logs if log.topics and log.topics[0] in _DECODED and not log.removed]
    # Polars builds a column of lists row by row, and a flat one in a single pass.
    flat = pl.Series(list(chain.from_iterable(map(attrgetter("topics"), logs))), dtype=pl.String).str.to_lowercase()
    counts = pl.Series([len(log.topics) for log in logs], dtype=pl.Int64)
    starts = counts.cum_sum() - counts
    topics = {f"topic{at}": flat.gather((starts + at).set(counts <= at, None)) for at in range(4)}
    return (
        _columns(logs, "hash", "block_number", "log_index", "address", "data")
        .with_columns(**topics, block_number=_number("block_number"), log_index=_number("log_index"))
        .unique(["block_number", "log_index", "hash"])
        .sort("block_number", "log_index")
    )


def _columns(shapes: Sequence[Any], *fields: str) -> pl.DataFrame:
    columns = [pl.Series(field, list(map(attrgetter(field), shapes)), pl.String) for field in fields]
    return pl.DataFrame(columns).select(pl.all().str.to_lowercase())


def _number(column: str, dtype: Any = pl.Int64, strict: bool = True) -> pl.Expr:
    digits = pl.col(column).str.slice(2).replace("", "0")  # some services write zero as 0x
    return digits.str.to_integer(base=16, dtype=dtype, strict=strict)


def _in_batches(
    source: RpcClient, fetch: Callable[[Sequence[Item]], list[Answer]], items: Sequence[Item]
) -> list[Answer]:
    size = source.batch_size
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    with source.endpoint.map_concurrently(fetch, batches, calls_each=size) as answers:
        return list(chain.from_iterable(answers))
