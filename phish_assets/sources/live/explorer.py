"""The API that Etherscan V2 and Blockscout share, and Etherscan's JSON-RPC proxy."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

import msgspec

from phish_assets.clock import now
from phish_assets.sources.live.endpoint import Answer
from phish_assets.sources.live.failures import (
    BadRequest,
    ConfigurationError,
    QueryTimeout,
    TransientError,
    failure_kind,
)
from phish_assets.sources.live.meter import Meter
from phish_assets.sources.live.rpc import Check, Height, RpcClient
from phish_assets.sources.live.settings import LiveSettings

PAGE_ROWS = 1_000  # the most that a free Etherscan key gets
_PROXY_PARAMETERS = {"eth_getBlockByNumber": ["tag", "boolean"], "eth_getCode": ["address", "tag"]}

Row = dict[str, Any]


class Page(NamedTuple):
    rows: list[Row]
    is_pending: bool  # Blockscout's status 2: the rows are right, but some block of the range is not indexed yet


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
        return self._call(lambda number: int(number, 16), {"module": "block", "action": "eth_block_number"})

    def behind_newest(self, span: timedelta) -> Height:
        number = max(0, self.newest_number() - self.chain.blocks_in(span))
        # Blockscout's API does not tell a block's time.
        return self.height(number) if self.has_proxy else Height(number, now().replace(microsecond=0) - span)

    def block_at(self, moment: datetime, closest: str) -> int:
        """Return the number of the block just `before` or `after` a time."""
        seconds = int(moment.replace(tzinfo=UTC).timestamp())
        query = {"module": "block", "action": "getblocknobytime", "timestamp": seconds, "closest": closest}
        return self._call(_block_number, query)

    def page(self, action: str, address: str, blocks: range, page: int = 1) -> Page:
        """Return one page of an account's rows, in the order of `blocks`, which may run backwards."""
        first, last = sorted((blocks[0], blocks[-1]))
        span = {"startblock": first, "endblock": last, "sort": "asc" if blocks.step > 0 else "desc"}
        query = {"module": "account", "action": action, "address": address, "page": page, "offset": PAGE_ROWS, **span}

        def attempt() -> Page:
            reply = self._checked(self.endpoint.json(self._common | query))
            rows = self._result(reply.get("error"), lambda: _rows(reply["result"]), lambda _: True)
            return Page(rows, is_pending=str(reply.get("status")) == "2")

        return self.endpoint.retrying(attempt, unless=(QueryTimeout,) if len(blocks) > 1 else ())

    def ask(self, method: str, calls: Sequence[list[Any]], shape: Any, check: Check | None = None) -> list[Any]:
        read, names = partial(msgspec.convert, type=shape), _PROXY_PARAMETERS.get(method, [])
        queries = [{"module": "proxy", "action": method, **dict(zip(names, call, strict=True))} for call in calls]
        return [self._call(read, query, check and partial(check, at)) for at, query in enumerate(queries)]

    def _call(
        self,
        read: Callable[[Any], Answer],
        query: dict[str, Any],
        is_right: Callable[[Answer], bool] | None = None,
    ) -> Answer:
        def attempt() -> Answer:
            reply = self._checked(self.endpoint.json(self._common | query))
            return self._result(reply.get("error"), lambda: read(reply["result"]), is_right or (lambda _: True))

        return self.endpoint.retrying(attempt)

    def _checked(self, reply: Any) -> Row:
        """Return the reply, unless its envelope says that `result` is not data. Errors come under HTTP 200."""
        if not isinstance(reply, dict) or "status" not in reply:
            return reply if isinstance(reply, dict) else {}  # JSON-RPC has no envelope
        status, message, result = str(reply["status"]), str(reply.get("message")), reply.get("result")
        if status == "2" and not isinstance(result, list):
            raise self.endpoint.failure(TransientError, f"has not indexed all of it yet: {message}")
        text = result if isinstance(result, str) and result else message
        is_empty = result == [] and re.match(r"no .*found|no transactions", message, re.I)
        if is_empty or status == "2" or (status == "1" and not text.startswith("Error!")):
            return reply
        kind = failure_kind(text, BadRequest)
        advice = ". Check PHISH_EXPLORER_API_KEY" if "api key" in text.lower() and kind is ConfigurationError else ""
        raise self.endpoint.failure(kind, f"answered: {text.rstrip('.')}{advice}")


def block_of(row: Row) -> int:
    return int(row["blockNumber"])


def _block_number(result: Any) -> int:
    return block_of(result) if isinstance(result, dict) else int(result)


def _rows(result: Any) -> list[Row]:
    if not isinstance(result, list) or any(block_of(row) < 0 for row in result):
        raise TypeError("not a list of rows")
    return result
