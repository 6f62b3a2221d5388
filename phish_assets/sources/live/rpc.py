"""Blocks and account code over JSON-RPC, whether a node or an explorer's proxy answers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple, cast

import msgspec

from phish_assets.sources.live.endpoint import Answer, Endpoint
from phish_assets.sources.live.failures import BadRequest, OutOfCalls, SourceError, TransientError, failure_kind
from phish_assets.sources.live.meter import Meter
from phish_assets.sources.live.settings import LiveSettings

FINALITY = timedelta(seconds=3 * 32 * 12)  # Ethereum finalizes a block within three epochs
_DELEGATION = re.compile(r"0xef0100[0-9a-f]{40}")  # EIP-7702
# Invalid request, unknown method, invalid parameters, unsupported method, no finality, pruned history.
_LASTING_CODES = (-32600, -32601, -32602, -32004, -39001, 4444)

Quantity = Annotated[str, msgspec.Meta(pattern="^0x[0-9a-fA-F]+$")]
Check = Callable[[int, Any], bool]  # whether the result of the call at this position is the one that was asked for


class Shape(msgspec.Struct, rename="camel", gc=False):
    """The fields that we read of a JSON object. The decoder skips the rest without building them."""


class Transaction(Shape):
    hash: str
    value: str
    input: str
    from_address: str = msgspec.field(name="from")
    to_address: str | None = msgspec.field(name="to", default=None)
    nonce: str | None = None
    authorization_list: list[Any] | None = None


class Header(Shape, kw_only=True):
    number: Quantity
    timestamp: Quantity
    hash: str | None = None
    parent_hash: str | None = None


class Block(Header, kw_only=True):
    transactions: list[Transaction]
    logs_bloom: str | None = None


class Height(NamedTuple):
    """A block's number and time."""

    number: int
    time: datetime

    @classmethod
    def of(cls, header: Header) -> "Height":
        return cls(int(header.number, 16), utc(int(header.timestamp, 16)))


def utc(seconds: int) -> datetime:
    """Return a Unix time as the store keeps times."""
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)


class RpcClient(ABC):
    batch_size = 1

    def __init__(self, name: str, url: str, settings: LiveSettings, meter: Meter, key: str = "") -> None:
        self.endpoint, self.meter = Endpoint(name, url, settings, meter, key), meter
        self.chain = settings.chain

    def close(self) -> None:
        self.endpoint.close()
        self.meter.close()

    @abstractmethod
    def ask(self, method: str, calls: Sequence[list[Any]], shape: Any, check: Check | None = None) -> list[Any]:
        """Return the method's result for each list of parameters. One that fails `shape` or `check` is asked again."""

    def finalized(self) -> Height:
        """Return the newest block that no reorg can undo."""
        try:
            [header] = self.ask("eth_getBlockByNumber", [["finalized", False]], Header | None)
        except BadRequest:
            header = None
        return Height.of(header) if header else self.behind_newest(FINALITY)

    def behind_newest(self, span: timedelta) -> Height:
        return self.height(max(0, self.newest_number() - self.chain.blocks_in(span)))

    def newest_number(self) -> int:
        return int(self.ask("eth_blockNumber", [[]], Quantity)[0], 16)

    def header(self, block: int | Literal["latest"]) -> Header | None:
        """Return a block's header, or None if the source has no such block."""
        tag = block if isinstance(block, str) else hex(block)
        return cast(Header | None, self.ask("eth_getBlockByNumber", [[tag, False]], Header | None)[0])

    def height(self, number: int) -> Height:
        return Height.of(self.ask("eth_getBlockByNumber", [[hex(number), False]], Header)[0])

    def blocks(self, numbers: Sequence[int]) -> list[Block]:
        """Return the blocks with their transactions."""
        calls = [[hex(number), True] for number in numbers]
        return self.ask("eth_getBlockByNumber", calls, Block, lambda at, block: int(block.number, 16) == numbers[at])

    def is_contract(self, address: str) -> bool:
        """Return whether the account has code. A wallet that delegates to a contract is still a wallet."""
        [code] = self.ask("eth_getCode", [[address, "latest"]], str)
        return bool(code != "0x" and not _DELEGATION.fullmatch(code.lower()))

    def _result(self, error: Any, read: Callable[[], Answer], is_right: Callable[[Answer], bool]) -> Answer:
        if error:
            raise self._failure(error)
        try:
            if is_right(result := read()):
                return result
        except (KeyError, TypeError, ValueError, msgspec.MsgspecError):
            pass
        # A node behind a load balancer answers null for a block that its neighbour has.
        raise self.endpoint.failure(TransientError, "sent a missing, null or malformed result")

    def _failure(self, error: Any, otherwise: type[SourceError] = TransientError) -> SourceError:
        code, text = (error.get("code"), str(error.get("message"))) if isinstance(error, dict) else (None, str(error))
        by_code = {402: OutOfCalls, 429: TransientError, **dict.fromkeys(_LASTING_CODES, BadRequest)}
        return self.endpoint.failure(failure_kind(text, by_code.get(code or 0, otherwise)), f"answered: {text}")
