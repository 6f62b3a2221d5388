"""A JSON-RPC node, asked in batches."""

from collections.abc import Callable, Sequence
from typing import Any

from phish_assets.sources.live.endpoint import Answer
from phish_assets.sources.live.failures import BadRequest, TransientError
from phish_assets.sources.live.meter import Meter
from phish_assets.sources.live.rpc import RpcClient, quantity
from phish_assets.sources.live.settings import LiveSettings

_LARGEST_BATCH = 10


class Node(RpcClient):
    def __init__(self, settings: LiveSettings, meter: Meter) -> None:
        super().__init__("node", settings.node_address, settings, meter)
        # Providers count each item of a batch against the second in which it arrives.
        self.batch_size = max(1, min(_LARGEST_BATCH, int(meter.per_second)))
        self._takes_batches = True

    def chain_id(self) -> int:
        return self.ask("eth_chainId", [[]], quantity)[0]

    def ask(self, method: str, calls: Sequence[list[Any]], read: Callable[[Any], Answer]) -> list[Answer]:
        requests = [{"jsonrpc": "2.0", "id": i, "method": method, "params": call} for i, call in enumerate(calls)]
        answers: dict[Any, Answer] = {}

        def ask_for_the_rest() -> None:
            unanswered = [request for request in requests if request["id"] not in answers]
            failures = []
            for request, reply in zip(unanswered, self._replies(unanswered), strict=True):
                try:
                    answers[request["id"]] = self._result(reply, read)
                except TransientError as failure:
                    failures.append(failure)
            if failures:
                raise failures[0]

        self.endpoint.retrying(ask_for_the_rest)
        return [answers[request["id"]] for request in requests]

    def _replies(self, requests: list[dict[str, Any]]) -> list[Any]:
        """Each request's reply, or None. A batch comes back in any order."""
        if len(requests) > 1 and self._takes_batches:
            try:
                replies = self.endpoint.json(body=requests)
            except BadRequest:
                replies = None
            if isinstance(replies, list):
                by_id = {reply.get("id"): reply for reply in replies if isinstance(reply, dict)}
                return [by_id.get(request["id"]) for request in requests]
            self._takes_batches = False
        return [self.endpoint.json(body=request) for request in requests]
