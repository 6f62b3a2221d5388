"""A home's tables, graphs, embeddings and split, for notebooks. See docs/notebooks.md."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Literal

import polars as pl

from phish_assets.clock import today
from phish_assets.embeddings.skipgram import WalkSettings, walk_embedding
from phish_assets.errors import PhishError
from phish_assets.graphs.named import AccountGraphs, NamedGraph, named_multidigraph
from phish_assets.settings import Settings, configured_home
from phish_assets.store.dataset import Dataset
from phish_assets.store.home import Home
from phish_assets.store.snapshots import take_snapshot
from phish_assets.store.warehouse import query
from phish_assets.training.splits import fold_numbers, held_out


@dataclass(frozen=True)
class HomeOnDate:
    """What a home knew on one crawl date. It holds no lock between calls, so a night can run beside it."""

    home: Home
    crawl_date: date

    def tables(self) -> list[str]:
        """Return the names that `table` takes."""
        return query(self.home, "SELECT DISTINCT table_name FROM information_schema.tables ORDER BY 1")[
            "table_name"
        ].to_list()

    def table(self, name: str) -> pl.DataFrame:
        """Return a table of facts as it stood on the date, or the rows that the date's run wrote."""
        if name not in (names := self.tables()):
            raise PhishError(f"There is no table called {name}. The tables are {', '.join(names)}.")
        if query(self.home, "FROM duckdb_functions() WHERE function_name = $name", name=f"{name}_on").height:
            return query(self.home, f"FROM {name}_on($day)", day=self.crawl_date)
        if "crawl_date" not in query(self.home, f"FROM {name} LIMIT 0").columns:
            return query(self.home, f"FROM {name}")
        relation = "<=" if name.endswith("_facts") else "="
        return query(self.home, f"FROM {name} WHERE crawl_date {relation} $day", day=self.crawl_date)

    def sql(self, select: str) -> pl.DataFrame:
        """Return the result of one SELECT, as `phish sql` does."""
        from phish_assets.alerts.queue import answer_query

        return answer_query(self.home, select)

    @cached_property
    def dataset(self) -> Dataset:
        """The accounts whose history is held, with their labels and histories: what features and models take."""
        return take_snapshot(self.home, self.crawl_date).sample(Settings().training_rows).dataset()

    def split(self) -> pl.DataFrame:
        """Return each account's label, its `split` (train, test, or null for neither) and its `fold`."""
        split, row = held_out(self.dataset), pl.int_range(pl.len())
        part = pl.when(row.is_in(split.train)).then(pl.lit("train")).when(row.is_in(split.test)).then(pl.lit("test"))
        return self.dataset.accounts.select("address", "label", "source", split=part, fold=fold_numbers(self.dataset))

    def graphs(self, form: Literal["atgraph", "homogeneous"] = "atgraph") -> AccountGraphs:
        """Return each account's own graph, by address."""
        return AccountGraphs(self.dataset, form)

    def multidigraph(self, effects: bool = False) -> NamedGraph:
        """Return the one network of all the accounts and their counterparties, with `effects` in every asset."""
        return named_multidigraph(self.dataset, effects)

    def embedding(self, walk: Literal["amount", "time", "type", "unbiased"] = "unbiased") -> pl.DataFrame:
        """Return each account's `address` and `vector`, from one of T2A2vec's four kinds of walk."""
        from phish_assets.embeddings.walks import STRATEGIES

        if walk not in STRATEGIES:
            raise PhishError(f"There is no walk called {walk}. The walks are {', '.join(STRATEGIES)}.")
        return self.dataset.accounts.select(
            "address", vector=pl.Series(walk_embedding(self.dataset, walk, WalkSettings()).vectors)
        )


def open_home(path: str | Path | None = None, crawl_date: str | date | None = None) -> HomeOnDate:
    """Return the home at `path`, or else at PHISH_HOME, as of a crawl date.

    The default date is the newest that has been run, or today if none has.
    """
    home = configured_home(Path(path).expanduser().resolve() if path else None)
    if not home.warehouse.exists():
        hint = f", or open the demo at {home.demo.root}" if home.demo.is_simulated else ""
        raise PhishError(f"{home.root} holds no data yet. Add some with `phish import`{hint}.")
    try:
        day = date.fromisoformat(
            str(crawl_date or query(home, "SELECT max(crawl_date) FROM champions").item() or today())
        )
    except ValueError:
        raise PhishError(f"{crawl_date} is not a date. Write it as YYYY-MM-DD.") from None
    return HomeOnDate(home, day)
