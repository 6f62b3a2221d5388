"""Who paid whom, asked of the store or of facts that were read from files, by the same SQL."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import Any

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import known_asset, major_tokens
from phish_assets.store.home import Home
from phish_assets.store.warehouse import named_query, query

_KINDS = ("transactions", "internal_transfers", "token_transfers", "calls", "creations", "coverage", "tokens")
_AMONG = "IN (SELECT unnest($addresses::VARCHAR[]))"
_DEALINGS = f"(payer {_AMONG} OR payee {_AMONG}) AND payer <> payee"
MOST_TRANSACTIONS = 5  # that are cited for one pair of accounts


@dataclass(frozen=True)
class Ledger:
    """The facts known by `day`. `run` answers a query in which each kind of fact is `<kind>_on($day)`."""

    run: Callable[..., pl.DataFrame]
    chain: Chain
    day: date = date.max

    @classmethod
    def of_store(cls, home: Home, day: date | None = None) -> "Ledger":
        return cls(partial(query, home), home.chain, day or date.max)

    @classmethod
    def of_facts(cls, facts: Facts, chain: Chain) -> "Ledger":
        """Return a ledger of facts in memory. A row may stand in several accounts' histories, and counts once."""

        @cache
        def connection() -> Any:
            import duckdb

            database = duckdb.connect(config={"autoinstall_known_extensions": False})
            for kind in _KINDS:
                database.register(kind, _each_once(facts[kind].lazy()).to_arrow())
                database.execute(f"CREATE MACRO {kind}_on(day) AS TABLE FROM {kind}")
            return database

        return cls(lambda sql, **parameters: connection().sql(sql, params=parameters).pl(), chain)

    def pairs(self, addresses: Iterable[str], least_size: float) -> pl.DataFrame:
        """Return a row for each `payer` and `payee` of which one is among the addresses, leaving out transfers under
        `least_size`: the `size` of all that was paid, the `plain_size` of its plain part, and `since` when."""
        return self._over_transfers(
            "SELECT payer, payee, sum(size) AS size, sum(size * plain::INT) AS plain_size, min(block_time) AS since "
            f"FROM transfers WHERE size >= $least AND {_DEALINGS} GROUP BY ALL",
            addresses=list(addresses),
            least=least_size,
        )

    def evidence(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Return the largest transfers from each `payer` to its `payee`, with their `hash` and `block_time`."""
        payers, payees = pairs.select("payer", "payee").unique().to_dict(as_series=False).values()
        return self._over_transfers(
            "SELECT payer, payee, hash, block_time FROM transfers "
            "SEMI JOIN (SELECT unnest($payers::VARCHAR[]) AS payer, unnest($payees::VARCHAR[]) AS payee) "
            "USING (payer, payee) WHERE size IS NOT NULL "
            "QUALIFY row_number() OVER (PARTITION BY payer, payee ORDER BY size DESC, block_time, hash) <= $most",
            payers=payers,
            payees=payees,
            most=MOST_TRANSACTIONS,
        )

    def transfers(self, addresses: Iterable[str]) -> pl.DataFrame:
        """Return each transfer to or from the addresses."""
        return self._over_transfers(f"FROM transfers WHERE {_DEALINGS}", addresses=list(addresses))

    def creations(self, addresses: Iterable[str]) -> pl.DataFrame:
        """Return every contract made by one of the addresses, or by whoever made one of them."""
        made = (
            "SELECT address, creator, hash, block_time FROM creations_on($day) UNION "
            "SELECT created_address, from_address, hash, block_time FROM transactions_on($day) "
            "WHERE created_address IS NOT NULL AND failed IS NOT TRUE"
        )
        return self.run(
            f"WITH made AS MATERIALIZED ({made}) "
            f"FROM made WHERE creator {_AMONG} OR creator IN (SELECT creator FROM made WHERE address {_AMONG})",
            day=self.day,
            addresses=list(addresses),
        )

    def held(self) -> pl.Series:
        """Return the accounts whose own history is held."""
        return self.run("SELECT DISTINCT address FROM coverage_on($day)", day=self.day).to_series()

    def tokens(self, addresses: Iterable[str]) -> pl.DataFrame:
        """Return the `symbol` and `decimals` that a source gave for each `token`."""
        sql = "SELECT token, min(symbol) AS symbol, min(decimals) AS decimals FROM tokens_on($day)"
        return self.run(f"{sql} WHERE token {_AMONG} GROUP BY token", day=self.day, addresses=list(addresses))

    def in_coin(self, size: pl.Expr) -> pl.Expr:
        """Return a size as an amount of the chain's coin. For a token that is a rough conversion."""
        return size * self._base_units(None) / 1e18

    def _over_transfers(self, sql: str, **parameters: Any) -> pl.DataFrame:
        tokens = list(major_tokens(self.chain))
        sizes = {"coin_size": self._base_units(None), "token_sizes": [*map(self._base_units, tokens), 1.0]}
        whole = f"WITH transfers AS NOT MATERIALIZED ({named_query('transfers')}) {sql}"
        return self.run(whole, day=self.day, tokens=[*tokens, ""], **sizes, **parameters)

    def _base_units(self, asset: str | None) -> float:
        known = known_asset(asset, self.chain)
        assert known is not None
        return float(known.substantial * 10.0**known.decimals)


def _each_once(rows: pl.LazyFrame) -> pl.DataFrame:
    return rows.drop("account", strict=False).unique().collect()
