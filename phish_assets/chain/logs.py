"""The transfers, approvals and runs of smart accounts that event logs report.

Any contract can emit any event, so a row says only what its `token` claims.
"""

from datetime import UTC, datetime

import polars as pl

from phish_assets.chain.facts import TIME, ZERO_ADDRESS, conform
from phish_assets.chain.token_facts import APPROVALS, TOKEN_TRANSFERS, Facts
from phish_assets.chain.tokens import COIN_EVENTS, PERMIT2, WRAPPED_COINS
from phish_assets.chain.wallets import ENTRY_POINTS
from phish_assets.chain.words import DIGITS, as_address, as_flag, as_small_number, as_uint256, word_at

TRANSFER = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef"
TRANSFER_SINGLE = "0xc3d58168c5ae7397731d063d5bbf3d657854427343f4c083240f7aacaa2d0f62"
TRANSFER_BATCH = "0x4a39dc06d4c0dbc64b70af90fd698a233a518aa5d07e595d983b8c0526c8f7fb"
APPROVAL = "0x8c5be1e5ebec7d5bd14f71427d1e84f3dd0314c0f7b2291e5b200ac8c7c3b925"
APPROVAL_FOR_ALL = "0x17307eab39ab6107e8899845ad3d59bd9653f200f220920489ca2b5937696c31"
PERMIT2_APPROVAL = "0xda9fa7c1b00402c17d0161b249b1ab8bbec047c5a52207b9c112deffd817036b"
PERMIT2_PERMIT = "0xc6a377bfc4eb120024a8ac08eef205be16b817020812c73223e81d1bdb9708ec"
PERMIT2_LOCKDOWN = "0x89b1add15eff56b3dfe299ad94e01f2b52fbcb80ae1a3baea6ae8c04cb2b98a4"
DEPOSIT = "0xe1fffcc4923d04b559f4d29a8bfc6cda04eb5b0d3c460751c2402c5c5cc9109c"
WITHDRAWAL = "0x7fcf532c15f0a6db0bd6d0e038bea71d30d808c7d98cb3bf7268a95bf5081b65"
MODULE_EXECUTION = "0x6895c13664aa4f67288b25d7a21d7aaa34916e355fb9b6fae0a139a9085becb8"  # a Safe's
USER_OPERATION = "0x49628fd1471006c1482da88028e9ce4dbb080b815c9b0344d39e5a8e6ec1419f"  # ERC-4337
_WRAPPING_TOPICS, _EXECUTION_TOPICS = (DEPOSIT, WITHDRAWAL), (MODULE_EXECUTION, USER_OPERATION)
_TRANSFER_TOPICS = (TRANSFER, TRANSFER_SINGLE, TRANSFER_BATCH)
_PERMIT2_TOPICS = (PERMIT2_APPROVAL, PERMIT2_PERMIT, PERMIT2_LOCKDOWN)
# All that is decoded.
TOPICS = (*_TRANSFER_TOPICS, APPROVAL, APPROVAL_FOR_ALL, *_PERMIT2_TOPICS, *_WRAPPING_TOPICS, *_EXECUTION_TOPICS)
# Some events count only from these contracts: they speak for others, or many contracts use their names.
_EMITTERS = {
    _PERMIT2_TOPICS: [PERMIT2],
    # Arbitrum's wrapper reports its mints and burns as transfers.
    _WRAPPING_TOPICS: [wrapper for chain, wrapper in WRAPPED_COINS.items() if chain != 42161],
    (USER_OPERATION,): ENTRY_POINTS,
}

LOGS = pl.Schema(
    {
        "hash": pl.String(),
        "block_number": pl.Int64(),
        "block_time": TIME,
        "log_index": pl.Int32(),
        "address": pl.String(),
        **{f"topic{index}": pl.String() for index in range(4)},  # null where the log has fewer
        "data": pl.String(),
    }
)

_LAST_SECOND = int(datetime(9999, 12, 31, tzinfo=UTC).timestamp())  # Permit2's "never" is beyond any calendar


def decode_logs(rows: pl.DataFrame) -> Facts:
    """Return the `token_transfers` and `approvals` in logs, given as the columns of LOGS in lower-case hexadecimal.

    Other events are left out, and so are those whose words do not fit their event.
    """
    topic, emitter = pl.col("topic0"), pl.col("address")
    is_topic = (pl.col(f"topic{index}").str.len_bytes().fill_null(0) == DIGITS + 2 for index in (1, 2, 3))
    logs = (
        conform(rows, LOGS)
        .with_row_index("row")
        .filter(topic.is_in(TOPICS), ~emitter.is_in(COIN_EVENTS))
        .with_columns(indexed=pl.sum_horizontal(is_topic), data=pl.col("data").cast(pl.Binary).bin.slice(2))
    )
    shapes = logs.partition_by("topic0", "indexed", as_dict=True).items()
    decoded = pl.collect_all(_decode(found.lazy(), str(event), int(indexed)) for (event, indexed), found in shapes)
    transfers = [frame for frame in decoded if "from_address" in frame.columns]
    approvals = [frame for frame in decoded if "owner" in frame.columns]
    return Facts(
        token_transfers=_in_order(transfers, TOKEN_TRANSFERS, ["from_address", "to_address"]),
        approvals=_in_order(approvals, APPROVALS, ["kind", "owner", "spender"]),
    )


def permit2_expiry(seconds: pl.Expr) -> pl.Expr:
    """Return when a Permit2 allowance ends. It reads an expiry of 0 as the end of its own block."""
    seconds = seconds.fill_null(_LAST_SECOND).clip(upper_bound=_LAST_SECOND)
    return pl.when(seconds == 0).then("block_time").otherwise((seconds * 10**6).cast(TIME))


def _decode(logs: pl.LazyFrame, event: str, indexed: int) -> pl.LazyFrame:
    """Return the rows of one event, as emitted by contracts that index this many of its arguments."""

    def word(index: int) -> pl.Expr:
        if index < indexed:
            return pl.col(f"topic{index + 1}").str.strip_prefix("0x")
        return word_at(pl.col("data"), index - indexed)

    def entry(array: int) -> pl.Expr:
        return word_at(pl.col("data"), as_small_number(word(array)) // 32 + 1 + pl.col("entry"))

    first, second, third = (as_address(word(index)) for index in range(3))
    is_nft = indexed == 3  # ERC-721 shares ERC-20's events, but indexes the id
    for events, emitters in _EMITTERS.items():
        if event in events:
            logs = logs.filter(pl.col("address").is_in(emitters))
    logs = logs.with_columns(entry=pl.lit(0, pl.Int64), token=pl.col("address"))
    if event == TRANSFER:
        columns = {"from_address": first, "to_address": second, "amount": as_uint256(word(2))}
        if is_nft:
            columns |= {"standard": pl.lit("erc721"), "token_id": columns["amount"], "amount": pl.lit("1")}
        elif indexed == 2:  # with fewer, as in early NFTs, the event does not tell the standard
            columns["standard"] = pl.lit("erc20")
    elif event in _TRANSFER_TOPICS:
        token_id, amount = word(3), word(4)
        if event == TRANSFER_BATCH:
            length = as_small_number(word_at(pl.col("data"), as_small_number(word(3)) // 32))
            entries = pl.int_ranges(length.clip(upper_bound=pl.col("data").bin.size() // DIGITS))
            logs = logs.with_columns(entry=entries).explode("entry")
            token_id, amount = entry(3), entry(4)
        columns = {"from_address": second, "to_address": third, "standard": pl.lit("erc1155")}
        columns |= {"token_id": as_uint256(token_id), "amount": as_uint256(amount)}
    elif event in _WRAPPING_TOPICS:  # a mint or a burn, as other tokens report them
        parties = (pl.lit(ZERO_ADDRESS), first) if event == DEPOSIT else (first, pl.lit(ZERO_ADDRESS))
        columns = {"from_address": parties[0], "to_address": parties[1], "standard": pl.lit("erc20")}
        columns["amount"] = as_uint256(word(1))
    elif event in _EXECUTION_TOPICS:
        account, caller = (pl.col("address"), first) if event == MODULE_EXECUTION else (second, pl.col("address"))
        columns = {"kind": pl.lit("execution"), "owner": account, "token": account, "spender": caller}
    elif event == APPROVAL:
        columns = {"kind": pl.lit("approve"), "owner": first, "spender": second, "amount": as_uint256(word(2))}
        if is_nft:
            columns |= {"token_id": columns["amount"], "amount": (second != ZERO_ADDRESS).cast(pl.Int8).cast(pl.String)}
    elif event == APPROVAL_FOR_ALL:
        columns = {"kind": pl.lit("approve_all"), "owner": first, "spender": second, "amount": as_flag(word(2))}
    else:
        columns = {"kind": pl.lit("permit2"), "owner": first, "token": second, "spender": third, "amount": pl.lit("0")}
        if event != PERMIT2_LOCKDOWN:
            columns["amount"] = as_uint256(word(3))
            logs = logs.with_columns(expires=permit2_expiry(as_small_number(word(4))))
    unused = ("address", "topic0", "topic1", "topic2", "topic3", "data", "indexed")
    return logs.with_columns(**columns).drop(unused).drop_nulls(list(columns))


def _in_order(parts: list[pl.DataFrame], schema: pl.Schema, parties: list[str]) -> pl.DataFrame:
    """Return the rows in the order of their logs, with a transaction's identical rows numbered from 1."""
    if not parts:
        return schema.to_frame()
    rows = pl.concat(parts, how="diagonal").sort("row", "entry").with_columns(amount_exact=True, occurrence=1)
    # A log that was given twice keeps one number.
    place = rows.select(pl.coalesce("log_index", "row").cast(pl.Int64) * 2**32 + pl.col("entry")).to_series()
    rows = conform(rows, schema)
    content = rows.select("hash", "token", *parties, "amount", "token_id").hash_rows()
    twins = pl.DataFrame({"content": content, "place": place}).with_row_index().filter(content.is_duplicated())
    numbers = twins.select(pl.col("place").rank("dense").over("content")).to_series()
    return rows.with_columns(rows["occurrence"].scatter(twins["index"], numbers))
