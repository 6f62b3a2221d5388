"""The API that Etherscan V2 and Blockscout share, and Etherscan's JSON-RPC proxy."""

import re
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from phish_assets.sources.live.endpoint import Answer
from phish_assets.sources.live.failures import BadRequest, ConfigurationError, OutOfCalls, QueryTimeout, TransientError
from phish_assets.sources.live.meter import Meter
from phish_assets.sources.live.rpc import Block, RpcClient, quantity, utc
from phish_assets.sources.live.settings import LiveSettings

PAGE_ROWS = 1_000  # the most that a free Etherscan key gets

Row = dict[str, Any]

# Errors come under HTTP 200 and are told apart only by their words. The first match counts.
_FAILURES = {
    "invalid api key|deprecated v1|unsupported chainid": ConfigurationError,
    "not supported for this chain|api pro endpoint": ConfigurationError,
    "max daily rate limit|community free api limit": OutOfCalls,
    "query timeout": QueryTimeout,
    "rate limit|too many requests|temporarily unavailable|too busy|try again|unexpected error": TransientError,
}
_PROXY_PARAMETERS = {"eth_getBlockByNumber": ["tag", "boolean"], "eth_getCode": ["address", "tag"]}


class Explorer(RpcClient):
    """As an `RpcClient` it works only if it `has_proxy`, which the first call for the newest block finds out."""

    def __init__(self, settings: LiveSettings, meter: Meter) -> None:
        super().__init__("explorer", settings.explorer_address, settings, meter, settings.explorer_key)
        self.has_proxy = True
        url = self.endpoint.url
        in_path = re.search(r"/(\d+)/api/?$", url.path)
        stated = url.params.get("chainid") or url.params.get("chain_id") or (in_path[1] if in_path else "")
        self.chain_id = int(stated) if stated.isdecimal() else settings.chain_id
        self._common = {"chainid": self.chain_id} | ({"apikey": settings.explorer_key} if settings.explorer_key else {})

    def newest_number(self) -> int:
        if self.has_proxy:
            try:
                return super().newest_number()
            except BadRequest:
                self.has_proxy = False
        return self._call(quantity, module="block", action="eth_block_number")

    def behind_newest(self, depth: int) -> Block:
        number = max(0, self.newest_number() - depth)
        # Blockscout's API does not tell a block's time.
        guess = Block(number, utc(int(time.time()) - depth * self.chain.block_seconds))
        return self.header(number) if self.has_proxy else guess

    def block_at(self, moment: datetime, closest: str) -> int:
        """The number of the block just `before` or `after` a time."""
        seconds = int(moment.replace(tzinfo=UTC).timestamp())
        return self._call(_block_number, module="block", action="getblocknobytime", timestamp=seconds, closest=closest)

    def page(self, address: str, first_block: int, last_block: int, page: int = 1) -> list[Row]:
        """One page of an account's normal transactions, oldest first."""
        span = {"startblock": first_block, "endblock": last_block, "page": page, "offset": PAGE_ROWS, "sort": "asc"}
        return self._call(_rows, module="account", action="txlist", address=address, **span)

    def ask(self, method: str, calls: Sequence[list[Any]], read: Callable[[Any], Answer]) -> list[Answer]:
        named = [dict(zip(_PROXY_PARAMETERS.get(method, []), call, strict=True)) for call in calls]
        return [self._call(read, module="proxy", action=method, **parameters) for parameters in named]

    def _call(self, read: Callable[[Any], Answer], **query: Any) -> Answer:
        query = self._common | query
        return self.endpoint.retrying(lambda: self._result(self._checked(self.endpoint.json(query)), read))

    def _checked(self, reply: Any) -> Any:
        """The reply, unless its envelope says that `result` is not data."""
        if not isinstance(reply, dict) or "status" not in reply:
            return reply  # JSON-RPC has no envelope
        status, message, result = str(reply["status"]), str(reply.get("message")), reply.get("result")
        if status == "2":
            raise self.endpoint.failure(TransientError, f"has not indexed all of it yet: {message}")
        text = result if isinstance(result, str) and result else message
        if (status == "1" and not text.startswith("Error!")) or (result == [] and "no transactions" in message.lower()):
            return reply
        kind = next((kind for words, kind in _FAILURES.items() if re.search(words, text, re.I)), BadRequest)
        advice = ". Check PHISH_EXPLORER_API_KEY" if "api key" in text.lower() and kind is ConfigurationError else ""
        raise self.endpoint.failure(kind, f"answered: {text.rstrip('.')}{advice}")


def _block_number(result: Any) -> int:
    return int(result["blockNumber"] if isinstance(result, dict) else result)


def _rows(result: Any) -> list[Row]:
    if not isinstance(result, list):
        raise TypeError("not a list of rows")
    # Past its selector, `input` is of no use here, and it can be most of a megabyte.
    return [row | {"blockNumber": int(row["blockNumber"]), "input": (row.get("input") or "")[:10]} for row in result]
