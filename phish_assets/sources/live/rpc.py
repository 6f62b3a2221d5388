"""Blocks and account code over JSON-RPC, whether a node or an explorer's proxy answers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import polars as pl

from phish_assets.chain.chains import chain_by_id
from phish_assets.sources.live.endpoint import Answer, Endpoint
from phish_assets.sources.live.failures import BadRequest, ConfigurationError, OutOfCalls, SourceError, TransientError
from phish_assets.sources.live.meter import Meter
from phish_assets.sources.live.settings import LiveSettings

FINALITY = timedelta(seconds=3 * 32 * 12)  # Ethereum finalizes a block within three epochs
_DELEGATION = re.compile(r"0xef0100[0-9a-f]{40}")  # EIP-7702
# Invalid request, unknown method, invalid parameters, no finality, pruned history.
_LASTING_CODES = (-32600, -32601, -32602, -39001, 4444)
# What a block says of a transaction. Whether it succeeded is only in its receipt.
SENT = pl.Schema({"sender": str, "receiver": str, "nonce": int, "has_value": bool, "has_input": bool})


class Block(NamedTuple):
    number: int
    time: datetime


def utc(seconds: float) -> datetime:
    """A Unix time, as the store keeps times."""
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)


class RpcClient(ABC):
    batch_size = 1

    def __init__(self, name: str, url: str, settings: LiveSettings, meter: Meter, key: str = "") -> None:
        self.endpoint, self.meter = Endpoint(name, url, settings, meter, key), meter
        self.chain = chain_by_id(settings.chain_id)

    def close(self) -> None:
        self.endpoint.close()
        self.meter.close()

    @abstractmethod
    def ask(self, method: str, calls: Sequence[list[Any]], read: Callable[[Any], Answer]) -> list[Answer]:
        """Call a method once per list of parameters, and `read` each result."""

    def finalized(self) -> Block:
        """The newest block that no reorg can undo, without its transactions."""
        try:
            [block] = self.ask("eth_getBlockByNumber", [["finalized", False]], lambda found: found and _header(found))
        except BadRequest:
            block = None
        return block or self.behind_newest(self.chain.blocks_in(FINALITY))

    def behind_newest(self, depth: int) -> Block:
        return self.header(max(0, self.newest_number() - depth))

    def newest_number(self) -> int:
        return self.ask("eth_blockNumber", [[]], quantity)[0]

    def header(self, number: int) -> Block:
        return self.ask("eth_getBlockByNumber", [[hex(number), False]], _header)[0]

    def transactions(self, numbers: Sequence[int]) -> pl.DataFrame:
        """Return the transactions of these blocks."""
        blocks = self.ask("eth_getBlockByNumber", [[hex(number), True] for number in numbers], _block)
        if [number for number, _ in blocks] != list(numbers):
            raise self.endpoint.failure(BadRequest, f"sent another block when asked for {numbers[0]:,}")
        return pl.concat(rows for _, rows in blocks)

    def is_contract(self, address: str) -> bool:
        """A wallet that delegates to a contract is still a wallet."""
        [code] = self.ask("eth_getCode", [[address, "latest"]], str.lower)
        return code != "0x" and not _DELEGATION.fullmatch(code)

    def _result(self, reply: Any, read: Callable[[Any], Answer]) -> Answer:
        if isinstance(reply, dict) and reply.get("error"):
            raise self._failure(reply["error"])
        try:
            return read(reply["result"])
        except (AttributeError, KeyError, TypeError, ValueError):
            # A node behind a load balancer answers null for a block that its neighbour has.
            raise self.endpoint.failure(TransientError, "sent a missing, null or malformed result") from None

    def _failure(self, error: Any) -> SourceError:
        code, text = (error.get("code"), str(error.get("message"))) if isinstance(error, dict) else (None, str(error))
        kind: type[SourceError] = BadRequest if code in _LASTING_CODES else TransientError
        if code == 402 or re.search("monthly capacity|daily request", text, re.I):
            kind = OutOfCalls
        elif re.search("invalid (api key|project id)|unauthorized|must be authenticated", text, re.I):
            kind = ConfigurationError
        return self.endpoint.failure(kind, f"answered: {text}")


def quantity(text: str) -> int:
    return int(text, 16)


def _header(block: dict[str, Any]) -> Block:
    return Block(quantity(block["number"]), utc(quantity(block["timestamp"])))


def _block(block: dict[str, Any]) -> tuple[int, pl.DataFrame]:
    rows = [
        (row["from"], row.get("to") or None, quantity(row["nonce"]), quantity(row["value"]) > 0, len(row["input"]) > 2)
        for row in block["transactions"]
    ]
    return _header(block).number, pl.DataFrame(rows, SENT, orient="row").with_columns(pl.col(str).str.to_lowercase())
