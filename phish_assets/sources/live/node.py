"""A JSON-RPC node, asked in batches."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Generic

import msgspec

from phish_assets.sources.live.endpoint import Answer
from phish_assets.sources.live.failures import BadRequest, QueryTimeout, TransientError
from phish_assets.sources.live.meter import Meter
from phish_assets.sources.live.rpc import Check, Quantity, RpcClient, Shape
from phish_assets.sources.live.settings import LiveSettings

_LARGEST_BATCH = 10
# In calls for a block. Infura, the dearest free plan, charges 80 credits for that, and 255 and 1,000 for these.
_PROVIDER_COSTS = {"eth_getLogs": 4, "eth_getBlockReceipts": 13}
_UNMETERED_RATE = 100  # calls a second that no free plan allows

Request = dict[str, Any]


class Reply(Shape, Generic[Answer]):
    id: int | str | None = None
    result: Answer | None = None
    error: Any = None


class Node(RpcClient):
    def __init__(self, settings: LiveSettings, meter: Meter) -> None:
        super().__init__("node", settings.node_address, settings, meter)
        # Providers answer 403 to what the plan lacks, such as old blocks, and go on serving the rest.
        self.endpoint.forbidden = BadRequest
        # They count a batch, and each of its items, against the second in which it arrives.
        self.batch_size = max(1, min(_LARGEST_BATCH, int(meter.per_second) - 1))
        self.log_blocks: int | None = None  # the range of `eth_getLogs` to try next; None until one is refused
        self.most_log_blocks: int | None = None  # the widest range, if the provider has named it

    def cost(self, method: str) -> int:
        """Return how many calls of the budget one request counts as."""
        return _PROVIDER_COSTS.get(method, 1) if self.meter.per_second < _UNMETERED_RATE else 1

    def chain_id(self) -> int:
        return int(self.ask("eth_chainId", [[]], Quantity)[0], 16)

    def ask(self, method: str, calls: Sequence[list[Any]], shape: Any, check: Check | None = None) -> list[Any]:
        answers: dict[int, Any] = {}

        def ask_for_the_rest() -> None:
            rest = [at for at in range(len(calls)) if at not in answers]
            requests = [{"jsonrpc": "2.0", "id": at, "method": method, "params": calls[at]} for at in rest]
            failures = []
            for at, reply in zip(rest, self._replies(requests, Reply[shape]), strict=True):
                read = partial(_present, reply.result, shape)
                try:
                    answers[at] = self._result(reply.error, read, partial(check or _anything, at))
                except TransientError as failure:
                    failures.append(failure)
            if failures:
                raise failures[0]

        is_range = method == "eth_getLogs" and calls[0][0]["fromBlock"] != calls[0][0]["toBlock"]
        self.endpoint.retrying(ask_for_the_rest, unless=(QueryTimeout,) if is_range else ())
        return [answers[at] for at in range(len(calls))]

    def _replies(self, requests: list[Request], shape: Any) -> list[Reply[Any]]:
        """Return each request's reply, which is empty if none came."""
        replies: list[Reply[Any]] = []
        while rest := requests[len(replies) :]:
            cost = self.cost(rest[0]["method"])
            batch = rest[: max(1, min(self.batch_size, int(self.meter.per_second - 1) // cost))]
            if len(batch) > 1 and (answered := self._batch(batch, shape, cost)):
                replies += answered
                continue
            replies.append(self.endpoint.decoded(shape, batch[0], cost))
            if len(batch) > 1 and not replies[-1].error:  # so it was the batch that was refused, not what it asked
                self.batch_size = min(self.batch_size, len(batch) // 2)
        return replies

    def _batch(self, requests: list[Request], shape: Any, cost: int) -> list[Reply[Any]] | None:
        """Return the replies in the requests' order, or None if the batch as a whole was refused."""
        try:
            replies = self.endpoint.decoded(list[shape] | shape, requests, 1 + cost * len(requests))
        except BadRequest:
            return None
        by_id = {reply.id: reply for reply in (replies if isinstance(replies, list) else [replies])}
        refusal = by_id.get(None) or (by_id.get(requests[0]["id"]) if len(by_id) == 1 else None)
        if len(by_id) > 1 or (isinstance(replies, list) and not (refusal and refusal.error)):
            return [by_id.get(request["id"], Reply()) for request in requests]
        if not isinstance(failure := self._failure(refusal and refusal.error, BadRequest), BadRequest):
            raise failure  # such as a rate limit, which says nothing against batches
        return None


def _present(result: Any, shape: Any) -> Any:
    """Return the result. Null raises, unless the shape allows it."""
    return msgspec.convert(None, shape) if result is None else result


def _anything(position: int, result: Any) -> bool:
    return True
