"""The explorer and the node of one run, held to the store's chain and to one finalized block."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import polars as pl

from phish_assets.chain.facts import EXPLORER
from phish_assets.sources.live.explorer import Explorer
from phish_assets.sources.live.failures import ConfigurationError, SourceError
from phish_assets.sources.live.meter import Meter
from phish_assets.sources.live.node import Node
from phish_assets.sources.live.rpc import Block, RpcClient
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.recording import record
from phish_assets.store.warehouse import query


@dataclass
class CrawlContext:
    home: Home
    day: date
    settings: LiveSettings
    explorer: Explorer
    node: Node | None
    problems: list[str] = field(default_factory=list)  # what kept the run from being whole

    @cached_property
    def finalized(self) -> Block:
        """The last block of this run. Asking for it is the first contact, and binds the store to its chain."""
        recorded = query(self.home, "SELECT min(chain_id) FROM chain_facts").item()
        self._require_chain("PHISH_CHAIN_ID", self.settings.chain_id, recorded)
        self._require_chain("The explorer's URL", self.explorer.chain_id, recorded)
        if self.node and (block := self._finalized_by(self.node, recorded)):
            # Blocks that the explorer has not reached would look empty, and checkpoints would pass them.
            indexed = self.explorer.newest_number()
            block = block if block.number <= indexed else self.node.header(indexed)
        else:
            block = self.explorer.finalized()
        if recorded is None:
            record(self.home, EXPLORER, self.day, {"chain": pl.DataFrame({"chain_id": [self.settings.chain_id]})})
        return block

    @property
    def block_sources(self) -> list[RpcClient]:
        """The services that can still be asked for blocks, best first."""
        able = [self.node, self.explorer if self.explorer.has_proxy else None]
        return [source for source in able if source and not source.endpoint.stopped]

    def note(self, step: str, error: SourceError) -> None:
        """Keep a failure for the report, unless it is one that must end the run."""
        if isinstance(error, ConfigurationError):
            raise error
        self.problems.append(f"{step}: {error}")

    def _finalized_by(self, node: Node, recorded: int | None) -> Block | None:
        try:
            self._require_chain("The node", node.chain_id(), recorded)
            return node.finalized()
        except SourceError as error:
            self.note("The crawl went on without the node", error)
            self.node = None
            return None

    def _require_chain(self, source: str, chain_id: int, recorded: int | None) -> None:
        found = f"{source} is on chain {chain_id}"
        if recorded not in (None, chain_id):
            advice = "Give each chain its own PHISH_HOME"
            raise ConfigurationError(f"{found}, but this store holds chain {recorded}. {advice}.")
        if chain_id != self.settings.chain_id:
            raise ConfigurationError(f"{found}, but PHISH_CHAIN_ID is {self.settings.chain_id}.")


@contextmanager
def connect(home: Home, day: date, settings: LiveSettings) -> Iterator[CrawlContext]:
    calls = home.root / "calls.db"
    meter = Meter(calls, "explorer", day, settings.explorer_calls_per_second, settings.explorer_budget)
    node = settings.rpc_url and Node(
        settings, Meter(calls, "node", day, settings.node_rate, settings.rpc_calls_per_day)
    )
    with closing(Explorer(settings, meter)) as explorer, closing(node) if node else nullcontext():
        yield CrawlContext(home, day, settings, explorer, node or None)
