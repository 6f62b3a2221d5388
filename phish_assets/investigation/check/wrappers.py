"""Opens the calls by which a wallet or a contract makes other calls, so that each is judged with its own target."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from phish_assets.chain.arguments import CallData, Words, words_of
from phish_assets.chain.known_contracts import SAFE_MULTI_SENDS
from phish_assets.chain.protocols import selectors
from phish_assets.chain.words import DIGITS
from phish_assets.investigation.check.request import MOST_WEI, Call, Unreadable

MOST_CALLS = 1_000
DEEPEST = 8
_ERC7579_BATCH, _ERC7579_DELEGATE = "01", "ff"
_MULTI_SEND, _MULTICALL = selectors("multiSend(bytes)", "multicall(bytes[])")


class Inner(NamedTuple):
    target: str
    value: int
    digits: str
    is_delegate_call: bool = False


def _single(words: Words) -> list[Inner]:
    return [Inner(words.address(0), words.number(1), words.follow(2).content())]


def _safe(words: Words) -> list[Inner]:
    return [_single(words)[0]._replace(is_delegate_call=words.number(3) > 0)]


def _ds_proxy(words: Words) -> list[Inner]:
    return [Inner(words.address(0), 0, words.follow(1).content(), is_delegate_call=True)]


def _entries(words: Words, index: int) -> Iterator[Words]:
    """Yield the entries of an array of calls. They may overlap, so their number is bounded first."""
    if words.follow(index).number(0) > MOST_CALLS:
        raise Unreadable(f"it holds over {MOST_CALLS:,} calls")
    return words.tuples(index)


def _tuples(words: Words) -> list[Inner]:
    return [inner for entry in _entries(words, 0) for inner in _single(entry)]


def _columns(words: Words, paid: bool) -> list[Inner]:
    targets = [entry.address(0) for entry in words.array(0)]
    values = [entry.number(0) for entry in words.array(1)] if paid else []
    calls = [entry.content() for entry in _entries(words, 1 + paid)]
    return [Inner(*inner) for inner in zip(targets, values or [0] * len(targets), calls, strict=True)]


def _erc7579(words: Words) -> list[Inner]:
    mode, packed = words.word(0)[:2], words.follow(1).content()
    if mode == _ERC7579_BATCH:
        return _tuples(words_of(packed))
    target, rest = "0x" + packed[:40].rjust(40, "0"), packed[40:]
    if mode == _ERC7579_DELEGATE:
        return [Inner(target, 0, rest, is_delegate_call=True)]
    if (value := words_of(rest).number(0)) > MOST_WEI:  # some wallets lay their own format out under this selector
        raise ValueError("it is no packed call")
    return [Inner(target, value, rest[DIGITS:])]


def _multi_send(words: Words) -> Iterator[Inner]:
    """Each call is packed as its operation, target, value, length and data."""
    packed, at = CallData(words.follow(0).content()), 0
    while head := packed.digits[at : at + 42]:
        rest = Words(packed, at + len(head))
        span = rest.skip(1).span()
        yield Inner("0x" + head[2:], rest.number(0), packed.digits[span.start : span.stop], head[:2] != "00")
        at = span.stop


_SAFE = "execTransaction(address,uint256,bytes,uint8,uint256,uint256,uint256,address,address,bytes)"
# The account that receives one of these makes the inner calls.
_BY_WALLET: dict[str, Callable[[Words], list[Inner]]] = {
    _SAFE: _safe,
    "execute(address,uint256,bytes)": _single,
    "execute(address,bytes)": _ds_proxy,
    "execute(bytes32,bytes)": _erc7579,
    "executeBatch((address,uint256,bytes)[])": _tuples,
    "execute((address,uint256,bytes)[])": _tuples,
    "executeBatch(address[],bytes[])": lambda words: _columns(words, paid=False),
    "executeBatch(address[],uint256[],bytes[])": lambda words: _columns(words, paid=True),
}
_WALLET_READERS = dict(zip(selectors(*_BY_WALLET), _BY_WALLET.values(), strict=True))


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
    selector, words = call.data[:10], words_of(call.data[10:])
    if call.runs_as_sender:
        is_batch = selector == _MULTI_SEND and call.to in SAFE_MULTI_SENDS
        return _made_by(call.sender, _multi_send(words), call.implied) if is_batch else []
    if call.to and selector == _MULTICALL:  # the contract calls itself, and the sender stays the same
        return _made_by(call.sender, (Inner(call.to, 0, entry.content()) for entry in _entries(words, 0)), implied=True)
    if call.to and selector in _WALLET_READERS:
        return _made_by(call.to, _WALLET_READERS[selector](words), implied=True)
    return []


def _made_by(sender: str, calls: Iterable[Inner], implied: bool) -> list[Call]:
    return [Call(sender, to, value, "0x" + digits, delegates, implied) for to, value, digits, delegates in calls]
