"""The explorer and the node of one run, held to the store's chain and to one finalized block."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import polars as pl

from phish_assets.chain.facts import EXPLORER
from phish_assets.sources.live.explorer import Explorer
from phish_assets.sources.live.failures import ConfigurationError, SourceError
from phish_assets.sources.live.meter import Meter
from phish_assets.sources.live.node import Node
from phish_assets.sources.live.rpc import Height, RpcClient
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.conflicts import held_chain
from phish_assets.store.home import Home
from phish_assets.store.recording import record


@dataclass
class CrawlContext:
    home: Home
    day: date
    settings: LiveSettings
    explorer: Explorer  # it is asked nothing unless `settings.has_explorer`
    node: Node | None
    problems: list[str] = field(default_factory=list)  # what kept the run from being whole

    def __post_init__(self) -> None:
        self._node_meter = self.node.meter if self.node else None

    @cached_property
    def head(self) -> Height:
        """The newest finalized block. Asking for it is the first contact, which checks every source's chain."""
        self._require_chain("PHISH_CHAIN_ID", self.settings.chain_id)
        self._require_chain("The explorer's URL", self.explorer.chain_id)
        if self.node:
            try:
                self._require_chain("The node", self.node.chain_id())
                return self.node.finalized()
            except SourceError as error:
                if not self.settings.has_explorer:
                    raise
                self.note("The crawl went on without the node", error)
                self.node = None
        return self.explorer.finalized()

    @cached_property
    def finalized(self) -> Height:
        """The last block of which the explorer is asked. Those that it has not reached would look empty."""
        head = self.head
        if self.node and (indexed := self.explorer.newest_number()) < head.number:
            try:
                head = self.node.height(indexed)
            except SourceError:
                head = self.explorer.finalized()
        self.bind_store()
        return head

    @property
    def block_sources(self) -> list[RpcClient]:
        """The services that can still be asked for blocks, best first."""
        able = [self.node, self.explorer if self.settings.has_explorer and self.explorer.has_proxy else None]
        return [source for source in able if source and not source.endpoint.stopped]

    @property
    def calls_made(self) -> tuple[int, int]:
        """How many calls the explorer and the node have had, also if the node was given up."""
        return self.explorer.meter.made, self._node_meter.made if self._node_meter else 0

    def bind_store(self) -> None:
        """Record the chain, so that the store refuses sources on any other from now on."""
        if self._stored_chain is None:
            record(self.home, EXPLORER, self.day, {"chain": pl.DataFrame({"chain_id": [self.settings.chain_id]})})

    def note(self, step: str, error: SourceError) -> None:
        """Keep a failure for the report, unless it is one that must end the run."""
        if isinstance(error, ConfigurationError):
            raise error
        self.problems.append(f"{step}: {error}")

    @cached_property
    def _stored_chain(self) -> int | None:
        return held_chain(self.home)

    def _require_chain(self, source: str, chain_id: int) -> None:
        found = f"{source} is on chain {chain_id}"
        if self._stored_chain not in (None, chain_id):
            advice = "Give each chain its own PHISH_HOME"
            raise ConfigurationError(f"{found}, but this store holds chain {self._stored_chain}. {advice}.")
        if chain_id != self.settings.chain_id:
            raise ConfigurationError(f"{found}, but PHISH_CHAIN_ID is {self.settings.chain_id}.")


@contextmanager
def connect(home: Home, day: date, settings: LiveSettings, with_node: bool = True) -> Iterator[CrawlContext]:
    """Yield the configured services, metered by the day's counts in the home. Nothing is contacted yet."""
    calls, node = home.writable / "calls.db", None
    with ExitStack() as stack:
        meter = Meter(calls, "explorer", day, settings.explorer_calls_per_second, settings.explorer_budget)
        explorer = stack.enter_context(closing(Explorer(settings, meter)))
        if with_node and settings.rpc_url:
            meter = Meter(calls, "node", day, settings.node_rate, settings.node_budget)
            node = stack.enter_context(closing(Node(settings, meter)))
        yield CrawlContext(home, day, settings, explorer, node)
