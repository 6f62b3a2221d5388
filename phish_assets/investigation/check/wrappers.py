"""Opens the calls by which a wallet or a contract makes other calls, so that each is judged with its own target."""

from collections.abc import Callable, Iterator
from typing import Any

from phish_assets.chain.known_contracts import SAFE_MULTI_SENDS
from phish_assets.chain.protocols import selectors
from phish_assets.investigation.check.request import MOST_WEI, Call, Unreadable

MOST_CALLS = 1_000
DEEPEST = 8
_ERC7579_BATCH, _ERC7579_DELEGATE = 0x01, 0xFF
[_MULTI_SEND] = selectors("multiSend(bytes)")

Inner = tuple[str, int, bytes, bool]  # target, value, data, and whether it is a delegate call


def decoded(types: list[str], raw: bytes) -> tuple[Any, ...]:
    """Return ABI-encoded values, or raise ValueError."""
    from eth_abi import decode
    from eth_abi.exceptions import DecodingError

    try:
        return decode(types, raw, strict=False)
    except (DecodingError, OverflowError) as error:
        raise ValueError(str(error)) from None


def _word(raw: bytes, at: int) -> int:
    if at + 32 > len(raw):
        raise ValueError("the data ends early")
    return int.from_bytes(raw[at : at + 32])


def _batch(raw: bytes, types: str) -> Any:
    """Return the array that the data begins with. Entries may overlap, so their number is bounded first."""
    if _word(raw, _word(raw, 0)) > MOST_CALLS:
        raise Unreadable(f"it holds over {MOST_CALLS:,} calls")
    return decoded([types], raw)[0]


def _tuples(raw: bytes) -> list[Inner]:
    return [(to, value, data, False) for to, value, data in _batch(raw, "(address,uint256,bytes)[]")]


def _erc7579(raw: bytes) -> list[Inner]:
    mode, calls = decoded(["bytes32", "bytes"], raw)
    if mode[0] == _ERC7579_BATCH:
        return _tuples(calls)
    target = "0x" + calls[:20].rjust(20, b"\0").hex()
    if mode[0] == _ERC7579_DELEGATE:
        return [(target, 0, calls[20:], True)]
    if _word(calls, 20) > MOST_WEI:  # some wallets lay their own format out under this selector
        raise ValueError("it is no packed call")
    return [(target, _word(calls, 20), calls[52:], False)]


def _single(raw: bytes) -> list[Inner]:
    target, value, data = decoded(["address", "uint256", "bytes"], raw)
    return [(target, value, data, False)]


def _ds_proxy(raw: bytes) -> list[Inner]:
    target, data = decoded(["address", "bytes"], raw)
    return [(target, 0, data, True)]


def _safe(raw: bytes) -> list[Inner]:
    target, value, data, operation = decoded(["address", "uint256", "bytes", "uint8"], raw)
    return [(target, value, data, bool(operation))]


def _multi_send(raw: bytes) -> list[Inner]:
    [packed], calls, at = decoded(["bytes"], raw), [], 0
    while at < len(packed):
        end = at + 85 + _word(packed, at + 53)
        calls.append(
            ("0x" + packed[at + 1 : at + 21].hex(), _word(packed, at + 21), packed[at + 85 : end], packed[at] > 0)
        )
        at = end
    return calls


def _columns(raw: bytes, paid: bool) -> list[Inner]:
    targets = _batch(raw, "address[]")
    values = _batch(raw[32:64] + raw[32:], "uint256[]") if paid else ()
    datas = _batch(raw[32 + 32 * paid :][:32] + raw[32:], "bytes[]")
    return [(*inner, False) for inner in zip(targets, values or [0] * len(targets), datas, strict=True)]


_SAFE = "execTransaction(address,uint256,bytes,uint8,uint256,uint256,uint256,address,address,bytes)"
# The account that receives one of these makes the inner calls.
_BY_WALLET: dict[str, Callable[[bytes], list[Inner]]] = {
    _SAFE: _safe,
    "execute(address,uint256,bytes)": _single,
    "execute(address,bytes)": _ds_proxy,
    "execute(bytes32,bytes)": _erc7579,
    "executeBatch((address,uint256,bytes)[])": _tuples,
    "execute((address,uint256,bytes)[])": _tuples,
    "executeBatch(address[],bytes[])": lambda raw: _columns(raw, paid=False),
    "executeBatch(address[],uint256[],bytes[])": lambda raw: _columns(raw, paid=True),
}
_WALLET_READERS = dict(zip(selectors(*_BY_WALLET), _BY_WALLET.values(), strict=True))
[_MULTICALL] = selectors("multicall(bytes[])")


def unwrap(calls: list[Call]) -> list[Call]:
    """Return the calls, each followed by those that it holds."""
    found: list[Call] = []
    for call in calls:
        for each in _with_inner(call, DEEPEST):
            found.append(each)
            if len(found) > MOST_CALLS:
                raise Unreadable(f"it holds over {MOST_CALLS:,} calls")
    return found


def _with_inner(call: Call, depth: int) -> Iterator[Call]:
    try:
        inner = _inner_calls(call)
    except Unreadable:
        raise
    except ValueError:  # another function may share the selector, and the search for nested calls still runs
        inner = []
    if inner and not depth:
        raise Unreadable(f"its calls are nested over {DEEPEST} deep")
    if not (inner and call.runs_as_sender):
        yield call._replace(unwrapped=bool(inner))
    for each in inner:
        yield from _with_inner(each, depth - 1)


def _inner_calls(call: Call) -> list[Call]:
    selector = call.data[:10]
    if call.to is None or not (selector in _WALLET_READERS or selector in (_MULTICALL, _MULTI_SEND)):
        return []
    raw = bytes.fromhex(call.data[10:])
    if call.runs_as_sender:
        inner = _multi_send(raw) if selector == _MULTI_SEND and call.to in SAFE_MULTI_SENDS else []
        return [Call(call.sender, to, value, "0x" + data.hex(), own, call.implied) for to, value, data, own in inner]
    if selector == _MULTICALL:  # the contract calls itself, and the sender stays the same
        return [Call(call.sender, call.to, 0, "0x" + data.hex(), implied=True) for data in _batch(raw, "bytes[]")]
    inner = _WALLET_READERS[selector](raw) if selector != _MULTI_SEND else []
    return [Call(call.to, to, value, "0x" + data.hex(), own, implied=True) for to, value, data, own in inner]
