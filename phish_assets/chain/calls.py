"""What a transaction's call data asks for: its selector, and the transfers and approvals encoded in it.

Multicalls, batches and wallets all wrap an inner call as plain bytes. So no wrapper is parsed: the known selectors
are searched for, and a hit counts if its arguments are laid out as that function's must be.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import polars as pl
from polars import col

from phish_assets.chain.arguments import Action, CallData, Words
from phish_assets.chain.facts import conform
from phish_assets.chain.functions import FUNCTIONS, WRAPS_A_CALL
from phish_assets.chain.orders import ORDERS
from phish_assets.chain.token_facts import CALL_ACTIONS, CALLS, Facts
from phish_assets.chain.tokens import WRAPPED_COINS
from phish_assets.chain.wallets import BUNDLES, SAFE_CALLS, WALLET_CALLS, wrapped_target
from phish_assets.chain.words import ADDRESS_PADDING, DIGITS, as_uint256

T = TypeVar("T")
_TOP, _FIRST_ARGUMENT = 2, 10  # where the transaction's own selector and arguments begin, after the 0x
# Every function begins with an address or an offset, so a hit is 16 bytes long and never chance.
_HITS = [selector + ADDRESS_PADDING for selector in (*FUNCTIONS, *SAFE_CALLS)]
_HIT = re.compile(f"(?:{'|'.join((*FUNCTIONS, *SAFE_CALLS))})(?={ADDRESS_PADDING})")
_WHOLE_CALLS = [f"0x{selector}" for selector in (*ORDERS, *BUNDLES)]
# Nine in ten decoded calls are one of these and nothing else, so they are read as columns.
_COMMON = {"0xa9059cbb": "transfer", "0x095ea7b3": "approve"}
_COMMON_LAYOUT = f"^0x(a9059cbb|095ea7b3){ADDRESS_PADDING}[0-9a-f]{{104}}$"
_TEXTS = ("action", "token", "owner", "receiver", "amount", "token_id")
_DECODED = pl.Schema(
    {"row": pl.UInt32(), "position": pl.Int32(), "nested": pl.Boolean(), **dict.fromkeys(_TEXTS, pl.String())}
)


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
    return Facts(calls=conform(calls, CALLS), call_actions=_actions(calls.filter(pl.col("input_bytes") >= 36)))


def actions_of_call(data: str, caller: str, contract: str) -> list[tuple[Any, ...]]:
    """Return one call's actions without a frame: each has nested, action, token, owner, receiver, amount, token_id."""
    return [*_actions_of(data, caller, contract, [hit.start() for hit in _HIT.finditer(data)])]


def _actions(calls: pl.DataFrame) -> pl.DataFrame:
    data = col("input")
    rows = calls.select("input", "selector", "from_address", "to_address").with_row_index("row")
    is_common = rows["input"].str.contains(_COMMON_LAYOUT)
    parts = [_common_actions(rows.filter(is_common))] if is_common.any() else []
    if not is_common.all():
        others = rows.filter(~is_common)
        # This is four times as fast as finding where the hits are.
        others = others.filter(data.str.contains("|".join(_HITS)) | col("selector").is_in(_WHOLE_CALLS))
        others = others.select("row", "input", "from_address", "to_address", starts=data.str.find_many(_HITS))
        decoded = [
            (row, position, *action)
            for row, *call in others.iter_rows(buffer_size=64)
            for position, action in enumerate(_actions_of(*call))
        ]
        parts += [pl.DataFrame(decoded, _DECODED, orient="row")] if decoded else []
    if not parts:
        return CALL_ACTIONS.to_frame()
    actions = pl.concat(parts).sort("row", "position") if len(parts) > 1 else parts[0]
    transactions = calls.drop("input")[actions["row"]].rename({"from_address": "caller", "to_address": "contract"})
    return conform(actions.hstack(transactions), CALL_ACTIONS)


def _common_actions(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        "row",
        position=pl.lit(0, pl.Int32),
        nested=False,
        action=col("selector").replace_strict(_COMMON),
        token="to_address",
        owner="from_address",
        receiver="0x" + col("input").str.slice(_FIRST_ARGUMENT + len(ADDRESS_PADDING), 40),
        amount=as_uint256(col("input").str.slice(_FIRST_ARGUMENT + DIGITS)),
        token_id=pl.lit(None, pl.String),
    )


def _actions_of(digits: str, caller: str, contract: str, starts: list[int]) -> Iterator[tuple[bool | str | None, ...]]:
    """Yield whether each action of one transaction is nested, and then its _TEXTS."""
    data, selector = CallData(digits), digits[_TOP:_FIRST_ARGUMENT]
    arguments, starts = Words(data, _FIRST_ARGUMENT), [start for start in starts if start % 2 == 0]
    if selector in FUNCTIONS and selector not in WRAPS_A_CALL:
        starts = [start for start in starts if start == _TOP]  # anyone can append anything to a token's call
    if selector in ORDERS:
        yield from (_row(sale, False, contract, caller) for sale in _readable(ORDERS[selector], arguments, caller))
    runs = [*_readable(BUNDLES[selector], arguments)] if selector in BUNDLES else []
    runs = sorted([*runs, *_nested_safes(data, starts)], key=lambda run: run[1].start)
    yield from (_row(Action("execute", None, None), True, None, account) for account, _ in runs)
    run_starts, wallet = [span.start for _, span in runs], contract if selector in WALLET_CALLS else None
    for start in starts:
        if not (decoder := FUNCTIONS.get(digits[start : start + 8])):
            continue
        target: str | None = contract
        actor: str | None = caller
        if nested := start > _TOP:
            last = bisect_right(run_starts, start) - 1
            target, actor = wrapped_target(digits, start), runs[last][0] if runs and start in runs[last][1] else wallet
        for action in _readable(decoder, Words(data, start + 8)):
            if action.action != "unwrap" or target in WRAPPED_COINS.values():  # many contracts have a withdraw()
                yield _row(action, nested, target, actor)


def _nested_safes(data: CallData, starts: list[int]) -> Iterator[tuple[str, range]]:
    """Yield each Safe whose transaction a relayer wrapped in another call, and where that transaction's data lies."""
    for start in starts:
        if data.digits[start : start + 8] in SAFE_CALLS and (safe := wrapped_target(data.digits, start)):
            with suppress(ValueError):
                yield safe, Words(data, start + 8).follow(2).span()


def _readable(decoder: Callable[..., Iterable[T]], *arguments: object) -> Iterator[T]:
    """Yield what a decoder reads until the data ends or stops making sense."""
    with suppress(ValueError):
        yield from decoder(*arguments)


def _row(action: Action, nested: bool, target: str | None, actor: str | None) -> tuple[bool | str | None, ...]:
    amount, token_id = (None if number is None else str(number) for number in (action.amount, action.token_id))
    return nested, action.action, action.token or target, action.owner or actor, action.receiver, amount, token_id
