"""Asks the configured node what requests would do. A slow or broken node costs a check its deadline at most."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import msgspec

from phish_assets.investigation.check.request import Call
from phish_assets.sources.live.endpoint import Endpoint
from phish_assets.sources.live.failures import BadRequest, SourceError
from phish_assets.sources.live.rpc import Quantity, Shape
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home

DEADLINE_SECONDS = 2.0  # for all that one check asks
PAUSE_SECONDS = 5.0  # after a node failed to answer, before it is asked again
MOST_UNDER_WAY = 16


class Log(Shape):
    address: str
    topics: list[str]
    data: str


class CallResult(Shape):
    status: Quantity
    gas_used: Quantity
    logs: list[Log] | None = None


class _Block(Shape):
    calls: list[CallResult]


class _Reply(Shape):
    result: Any = None
    error: Any = None


class NoAnswer(NamedTuple):
    why: str


class Node:
    def __init__(self, settings: LiveSettings, deadline_seconds: float = DEADLINE_SECONDS) -> None:
        impatient = settings.model_copy(update={"request_timeout_seconds": deadline_seconds})
        self._endpoint = Endpoint("node", settings.node_address, impatient)
        self._pool = ThreadPoolExecutor(4 * MOST_UNDER_WAY)
        self._chain_id, self._is_right_chain = settings.chain_id, False
        self._paused_until, self._failure = 0.0, NoAnswer("")
        self.deadline_seconds = deadline_seconds

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._endpoint.close()

    def simulate(self, batches: Sequence[list[Call]]) -> list[list[CallResult] | NoAnswer]:
        """Return what each batch of calls does on top of the newest block."""
        asked = [
            [{"blockStateCalls": [{"calls": [*map(_as_json, calls)]}], "traceTransfers": True}, "latest"]
            for calls in batches
        ]
        answers = self._ask_all("eth_simulateV1", asked, tuple[_Block], share=0.75)
        return [_of_each_call(answer, calls) for answer, calls in zip(answers, batches, strict=True)]

    def has_code(self, addresses: Sequence[str]) -> list[bool | NoAnswer]:
        """Return whether each is a contract. An account that delegates (EIP-7702) still obeys its key, and is none."""
        codes = self._ask_all("eth_getCode", [[address, "latest"] for address in addresses], str, share=0.25)
        return [
            code if isinstance(code, NoAnswer) else len(code) > 2 and code[:8].lower() != "0xef0100" for code in codes
        ]

    def _ask_all(self, method: str, asked: list[list[Any]], shape: Any, share: float) -> list[Any]:
        answers: list[Any] = []
        for start in range(0, len(asked), MOST_UNDER_WAY):
            some = asked[start : start + MOST_UNDER_WAY]
            if time.monotonic() < self._paused_until:
                answers += [self._failure] * len(some)
                continue
            self._endpoint.stopped = None
            end = time.monotonic() + share * self.deadline_seconds
            for answer in [self._pool.submit(self._ask, method, params, shape) for params in some]:
                try:
                    answers.append(answer.result(max(0, end - time.monotonic())))
                except TimeoutError:
                    answer.cancel()
                    answers.append(self._pause("the node did not answer in time"))
        return answers

    def _ask(self, method: str, params: list[Any], shape: Any) -> Any:
        try:
            if not self._is_right_chain:
                if (chain_id := int(self._result("eth_chainId", [], Quantity), 16)) != self._chain_id:
                    return self._pause(f"the node serves chain {chain_id}, not chain {self._chain_id}")
                self._is_right_chain = True
            return self._result(method, params, shape)
        except msgspec.ValidationError:
            return NoAnswer("the node sent a malformed result")
        except SourceError as error:
            why = str(error).replace("The", "the", 1).rstrip(".").replace(";", ",")
            return NoAnswer(why) if isinstance(error, BadRequest) else self._pause(why)

    def _result(self, method: str, params: list[Any], shape: Any) -> Any:
        reply = self._endpoint.decoded(_Reply, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, 1)
        if reply.error:
            message = reply.error.get("message") if isinstance(reply.error, dict) else reply.error
            raise self._endpoint.failure(BadRequest, f"refused {method}: {message}")
        return msgspec.convert(reply.result, shape)

    def _pause(self, why: str) -> NoAnswer:
        self._failure, self._paused_until = NoAnswer(why), time.monotonic() + PAUSE_SECONDS
        return self._failure


def _as_json(call: Call) -> dict[str, str | None]:
    return {"from": call.sender, "to": call.to, "value": hex(call.value), "data": call.data}


def _of_each_call(answer: tuple[_Block] | NoAnswer, calls: list[Call]) -> list[CallResult] | NoAnswer:
    if isinstance(answer, NoAnswer):
        return answer
    return answer[0].calls if len(answer[0].calls) == len(calls) else NoAnswer("the node left out a call's result")


def configured_node(home: Home, settings: LiveSettings) -> Node | None:
    """Return the user's node, if one is set. A simulated chain has none."""
    return Node(settings) if settings.rpc_url and not home.is_simulated else None
