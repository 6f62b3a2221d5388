"""What a transaction's call data asks for: its selector, and the transfers and approvals encoded in it.

Multicalls, batches and wallets all wrap an inner call as plain bytes. So no wrapper is parsed: the known selectors
are searched for, and a hit counts if its arguments are laid out as that function's must be.
"""

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.orders import free_sales
from phish_assets.chain.token_facts import CALL_ACTIONS, CALLS, Facts
from phish_assets.chain.words import (
    ADDRESS_PADDING,
    DIGITS,
    MAX_UINT256,
    as_address,
    as_flag,
    as_small_number,
    as_uint256,
    word_at,
)

# Calls that make the wallet which receives them act for itself, so the tokens that it moves are its own.
WALLET_SELECTORS = (
    "0x6a761202",  # Safe: execTransaction
    "0xb61d27f6",  # execute(address,uint256,bytes)
    "0x18dfb3c7",  # executeBatch(address[],bytes[])
    "0x47e1da2a",  # executeBatch(address[],uint256[],bytes[])
    "0x34fcd5be",  # executeBatch((address,uint256,bytes)[])
    "0xe9ae5c53",  # ERC-7579 and ERC-7821: execute(bytes32,bytes)
)
_LONGEST_HEAD = 10  # words before a wrapped call's length: execTransaction has the most


def _word(index: int | pl.Expr) -> pl.Expr:
    return word_at(pl.col("arguments"), index)


def _address(index: int | pl.Expr) -> pl.Expr:
    return as_address(_word(index))


def _number(index: int | pl.Expr) -> pl.Expr:
    return as_uint256(_word(index))


def _follow(index: int | pl.Expr) -> pl.Expr:
    """Return the offset that this word holds, in words."""
    return as_small_number(_word(index)) // 32


def _entry(array: pl.Expr, words: int = 1) -> pl.Expr:
    """Return where the current entry of an array begins, given where its length stands."""
    return array + 1 + pl.col("entry") * words


class _Layout:
    """Where a function's arguments stand. `token` defaults to the contract called, and `owner` to its caller."""

    def __init__(self, action: str, array: pl.Expr | None = None, **arguments: pl.Expr) -> None:
        self.action = action
        self.array = array  # where a batch's length stands
        self.arguments = arguments


_FROM_TO = {"owner": _address(0), "receiver": _address(1)}
_SIGNED_TRANSFER = _Layout("transfer", **_FROM_TO, amount=_number(2))
_INCREASE = _Layout("approve", receiver=_address(0), amount=_number(1).replace("0", None))  # adding 0 revokes nothing
_NFT_TRANSFER = _Layout("transfer_from", **_FROM_TO, token_id=_number(2), amount=pl.lit("1"))
_PERMIT2_PULL = _Layout("transfer_from", token=_address(0), receiver=_address(4), amount=_number(5), owner=_address(6))
_PERMIT2_PULLS = _Layout(
    "transfer_from",
    _follow(1),
    token=_address(_entry(_follow(0) + _follow(_follow(0)), 2)),
    receiver=_address(_entry(_follow(1), 2)),
    amount=_number(_entry(_follow(1), 2) + 1),
    owner=_address(2),
)
_PERMITTED = _follow(1) + _follow(_follow(1))
_LAYOUTS = {
    "a9059cbb": _Layout("transfer", receiver=_address(0), amount=_number(1)),
    # EIP-3009: the owner signed this very transfer, and anyone may submit it.
    "e3ee160e": _SIGNED_TRANSFER,
    "cf092995": _SIGNED_TRANSFER,
    "ef55bec6": _SIGNED_TRANSFER,
    "23b872dd": _Layout("transfer_from", **_FROM_TO, amount=_number(2)),
    "42842e0e": _NFT_TRANSFER,  # safeTransferFrom
    "b88d4fde": _NFT_TRANSFER,  # the same, with data
    "f242432a": _Layout("transfer_from", **_FROM_TO, token_id=_number(2), amount=_number(3)),  # ERC-1155
    "2eb2c2d6": _Layout(  # ERC-1155's batch
        "transfer_from",
        _follow(2),
        **_FROM_TO,
        token_id=_number(_entry(_follow(2))),
        amount=_number(_entry(_follow(3))),
    ),
    "095ea7b3": _Layout("approve", receiver=_address(0), amount=_number(1)),
    "39509351": _INCREASE,  # increaseAllowance
    "d73dd623": _INCREASE,  # increaseApproval
    "a22cb465": _Layout("approve_all", receiver=_address(0), amount=as_flag(_word(1))),
    "d505accf": _Layout("permit", **_FROM_TO, amount=_number(2)),  # ERC-2612
    "8fcbaf0c": _Layout("permit", **_FROM_TO, amount=as_flag(_word(4)).replace("1", MAX_UINT256)),  # DAI's
    # Permit2: approve, permit, transferFrom, permitTransferFrom and permitWitnessTransferFrom, each with its batch.
    "87517c45": _Layout("approve", token=_address(0), receiver=_address(1), amount=_number(2)),
    "2b67b570": _Layout("permit", owner=_address(0), token=_address(1), amount=_number(2), receiver=_address(5)),
    "2a2d80d1": _Layout(
        "permit",
        _PERMITTED,
        owner=_address(0),
        token=_address(_entry(_PERMITTED, 4)),
        amount=_number(_entry(_PERMITTED, 4) + 1),
        receiver=_address(_follow(1) + 1),
    ),
    "36c78516": _Layout("transfer_from", **_FROM_TO, amount=_number(2), token=_address(3)),
    "0d58b1db": _Layout(
        "transfer_from",
        _follow(0),
        owner=_address(_entry(_follow(0), 4)),
        receiver=_address(_entry(_follow(0), 4) + 1),
        amount=_number(_entry(_follow(0), 4) + 2),
        token=_address(_entry(_follow(0), 4) + 3),
    ),
    "30f28b7a": _PERMIT2_PULL,
    "edd9444b": _PERMIT2_PULLS,
    "137c29fe": _PERMIT2_PULL,
    "fe8ec1a7": _PERMIT2_PULLS,
}


def decode_calls(rows: pl.DataFrame) -> Facts:
    """Return the `calls` and `call_actions` of transactions.

    `rows` has the transaction's columns of CALLS, `input` as lower-case hexadecimal with its 0x, and `method`.
    A column that is missing is unknown. Call data may be cut: what it still holds whole is decoded.
    """
    rows = conform(rows, pl.Schema({**CALLS, "input": pl.String()}))
    data, method = pl.col("input"), pl.col("method")
    has_data = data.str.starts_with("0x") & (data.str.len_bytes() > 2)
    method_is_selector = method.str.contains("^0x[0-9a-f]{8}$")  # how exports show a method that they cannot name
    calls = rows.filter(pl.col("to_address").is_not_null(), has_data | method.is_not_null()).with_columns(
        selector=pl.when(has_data & (data.str.len_bytes() >= 10))
        .then(data.str.head(10))
        .when(method_is_selector)
        .then(method),
        method=pl.when(~method_is_selector).then(method),
        input_bytes=pl.when(has_data).then(data.str.len_bytes() // 2 - 1).otherwise(0),
    )
    return Facts(calls=conform(calls, CALLS), call_actions=_actions(calls.filter(pl.col("input_bytes") >= 68)))


def _actions(calls: pl.DataFrame) -> pl.DataFrame:
    start, digits = pl.col("start"), pl.col("digits")
    # Every layout begins with an address or an offset, so a hit is 16 bytes long and never chance.
    patterns = [selector + ADDRESS_PADDING for selector in _LAYOUTS]
    hits = (
        calls.select("input")
        .with_row_index("row")
        .filter(pl.col("input").str.contains("|".join(patterns)))  # four times as fast as finding where
        .select("row", start=pl.col("input").str.find_many(patterns), digits=pl.col("input").cast(pl.Binary))
        .explode("start")
        .filter(start % 2 == 0)
        .with_columns(start.cast(pl.Int64))
        .with_columns(function=digits.bin.slice(start, 8).cast(pl.String), arguments=digits.bin.slice(start + 8))
    )
    by_function = hits.partition_by("function", as_dict=True)
    decoded = pl.collect_all(_decode(found.lazy(), _LAYOUTS[str(key[0])]) for key, found in by_function.items())
    if not (sales := free_sales(calls)).is_empty():
        decoded.append(sales.with_columns(start=pl.lit(2, pl.Int64), digits=pl.lit(None, pl.Binary)))
    if not decoded:
        return CALL_ACTIONS.to_frame()
    actions = pl.concat(decoded, how="diagonal_relaxed").sort("row", "start", "entry")
    nested = start > 2
    unplaced = actions.select((nested & pl.col("token").is_null()).arg_true()).to_series()
    actions = actions.with_columns(actions["token"].scatter(unplaced, _wrapped_targets(actions[unplaced])))
    transactions = calls.drop("input")[actions["row"]].rename({"from_address": "caller", "to_address": "contract"})
    actions = actions.hstack(transactions).with_columns(
        position=pl.int_range(pl.len()) - pl.col("row").search_sorted(pl.col("row"), "left"),
        nested=nested,
        token=pl.coalesce("token", pl.when(~nested).then("contract")),
        owner=pl.coalesce(
            "owner", pl.when(~nested).then("caller").when(pl.col("selector").is_in(WALLET_SELECTORS)).then("contract")
        ),
    )
    return conform(actions, CALL_ACTIONS)


def _decode(hits: pl.LazyFrame, layout: _Layout) -> pl.LazyFrame:
    """Return one row for each action of these calls of one function whose arguments are all sound."""
    if layout.array is None:
        hits = hits.with_columns(entry=pl.lit(0, pl.Int64))
    else:
        held = pl.col("arguments").bin.size() // DIGITS  # a length may claim more entries than there is data
        entries = as_small_number(_word(layout.array)).clip(upper_bound=held)
        hits = hits.with_columns(entry=pl.int_ranges(entries)).explode("entry").drop_nulls("entry")
    columns = ("token", "owner", "receiver", "amount", "token_id")
    arguments = {name: layout.arguments.get(name, pl.lit(None, pl.String)) for name in columns}
    decoded = hits.select("row", "start", "entry", "digits", action=pl.lit(layout.action), **arguments)
    return decoded.drop_nulls(list(layout.arguments))


def _wrapped_targets(actions: pl.DataFrame) -> pl.Series:
    """Return the contract that each nested call is sent to, where the words before it tell that."""

    def before(words: int, length: int = DIGITS) -> pl.Expr:
        at = pl.col("start") - words * DIGITS + DIGITS - length
        return pl.when(at >= 10).then(pl.col("digits").bin.slice(at, length).cast(pl.String))

    def is_contract(address: pl.Expr) -> pl.Expr:
        return ~address.str.starts_with("0" * 20)  # a small number pads like an address

    def tail(words: int) -> pl.Expr:
        return pl.col(f"tail{words}")

    def word(words: int) -> pl.Expr:
        return pl.col(f"word{words}")

    near = actions.lazy().select(
        *(before(words).alias(f"word{words}") for words in range(1, _LONGEST_HEAD + 2)),
        *(before(words, 40).alias(f"tail{words}") for words in range(2, _LONGEST_HEAD + 2)),
        operation=before(3, 42).str.head(2),
    )
    zero, has_length = "0" * DIGITS, as_small_number(word(1)) >= 68
    # ABI: a tuple of `head` words begins with the target, and one of the others points at the call's length.
    in_a_tuple = (
        pl.when(
            has_length,
            word(head + 1).str.starts_with(ADDRESS_PADDING),
            is_contract(tail(head + 1)),
            pl.any_horizontal(word(other) == f"{head * 32:064x}" for other in range(2, head + 1)),
        ).then(tail(head + 1))
        for head in range(2, _LONGEST_HEAD + 1)
    )
    # Packed: Safe's multiSend has operation, target, value and length; ERC-7579 has target and value.
    multi_send = pl.when(has_length, word(2) == zero, pl.col("operation") == "00", is_contract(tail(3))).then(tail(3))
    single = pl.when(word(1) == zero, is_contract(tail(2))).then(tail(2))
    return near.select("0x" + pl.coalesce(*in_a_tuple, multi_send, single)).collect(engine="in-memory").to_series()
