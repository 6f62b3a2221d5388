"""Who paid whom, asked of the store or of facts that were read from files, by the same SQL."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import Any

import duckdb
import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import known_asset, major_tokens
from phish_assets.store.home import Home
from phish_assets.store.warehouse import Connection, named_query, reading

Addresses = pl.Series | Sequence[str]
MOST_TRANSACTIONS = 5  # that are cited for one pair of accounts

_KINDS = ("transactions", "internal_transfers", "token_transfers", "calls", "creations", "tokens")
_ASKED = "(SELECT address FROM asked)"
_PARTIES = ("from_address", "to_address", "created_address")
# Finding the rows by one column at a time, and reading only those, is several times as quick as one scan.
_NEARBY_IN_STORE = f"""
FROM transaction_versions WHERE valid_from <= $day AND (valid_until IS NULL OR $day < valid_until) AND rowid IN (
    {" UNION ALL ".join(f"SELECT rowid FROM transaction_versions WHERE {party} IN {_ASKED}" for party in _PARTIES)}
)
"""
_NEARBY_IN_FACTS = "FROM transactions WHERE " + " OR ".join(f"{party} IN {_ASKED}" for party in _PARTIES)
_DEALINGS = f"""
FROM transfers WHERE payer IN {_ASKED} AND payer <> payee
UNION ALL
FROM transfers WHERE payee IN {_ASKED} AND NOT EXISTS (FROM asked WHERE address = payer)
"""
_PAIRS = f"""
SELECT payer, payee, sum(size) AS size, sum(size * plain::INT) AS plain_size, min(block_time) AS since
FROM ({_DEALINGS}) WHERE size >= $least GROUP BY ALL
"""
_EVIDENCE = """
SELECT payer, payee, hash, block_time FROM transfers SEMI JOIN asked USING (payer, payee) WHERE size IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY payer, payee ORDER BY size DESC, block_time, hash) <= $most
"""
_CREATIONS = """
WITH made AS MATERIALIZED (
    SELECT address, creator, hash, block_time FROM creations_on($day)
    UNION
    SELECT created_address, from_address, hash, block_time FROM transactions_on($day)
    WHERE created_address IS NOT NULL AND failed IS NOT TRUE
)
FROM made WHERE creator IN (FROM asked UNION SELECT creator FROM made WHERE address IN (FROM asked))
"""
_TOKENS = "SELECT token, min(symbol), min(decimals) FROM tokens_on($day) WHERE token IN (FROM asked) GROUP BY token"


@dataclass(frozen=True)
class Ledger:
    """The facts known by `day`, behind a connection on which each kind of fact is `<kind>_on($day)`.

    `nearby` selects the transactions of the accounts in the table `asked`.
    """

    connect: Callable[[], AbstractContextManager[Connection]]
    chain: Chain
    day: date = date.max
    nearby: str = _NEARBY_IN_FACTS

    @classmethod
    def of_store(cls, home: Home, day: date | None = None) -> "Ledger":
        return cls(partial(reading, home), home.chain, day or date.max, _NEARBY_IN_STORE)

    @classmethod
    def of_facts(cls, facts: Facts, chain: Chain) -> "Ledger":
        """Return a ledger of merged facts in memory."""

        @cache
        def connect() -> AbstractContextManager[Connection]:
            connection = duckdb.connect(config={"autoinstall_known_extensions": False})
            connection.execute("SET enable_progress_bar = false")
            connection.register("coverage_facts", facts["coverage"].with_columns(crawl_date=date.min).to_arrow())
            for kind in _KINDS:
                connection.register(kind, facts[kind].to_arrow(compat_level=pl.CompatLevel.newest()))
                connection.execute(f"CREATE MACRO {kind}_on(day) AS TABLE FROM {kind}")
            return nullcontext(connection)

        return cls(connect, chain)

    def pairs(self, addresses: Addresses, least_size: float) -> pl.DataFrame:
        """Return a row for each `payer` and `payee` of which one is among the addresses, leaving out transfers under
        `least_size`: the `size` of all that was paid, the `plain_size` of its plain part, and `since` when."""
        return self._over_transfers(_PAIRS, _table(addresses), least=least_size)

    def evidence(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Return the largest transfers from each `payer` to its `payee`, with their `hash` and `block_time`."""
        return self._over_transfers(_EVIDENCE, pairs.select("payer", "payee", address="payee"), most=MOST_TRANSACTIONS)

    def transfers(self, addresses: Addresses) -> pl.DataFrame:
        """Return each transfer to or from the addresses."""
        return self._over_transfers(_DEALINGS, _table(addresses))

    def creations(self, addresses: Addresses) -> pl.DataFrame:
        """Return every contract made by one of the addresses, or by whoever made one of them."""
        return self._run(_CREATIONS, _table(addresses))

    def held(self) -> pl.Series:
        """Return the accounts whose own history is held."""
        return self._run("SELECT DISTINCT address FROM coverage_facts WHERE crawl_date <= $day", _table([])).to_series()

    def tokens(self, addresses: Addresses) -> pl.DataFrame:
        """Return each of these tokens with the symbol and the decimals that a source gave for it."""
        return self._run(_TOKENS, _table(addresses))

    def in_coin(self, size: pl.Expr) -> pl.Expr:
        """Return a size as an amount of the chain's coin. For a token that is a rough conversion."""
        return size * self._base_units(None) / 1e18

    def _over_transfers(self, sql: str, asked: pl.DataFrame, **parameters: Any) -> pl.DataFrame:
        tokens = list(major_tokens(self.chain))
        sizes = {"coin_size": self._base_units(None), "token_sizes": [*map(self._base_units, tokens), 1.0]}
        whole = f"WITH nearby AS MATERIALIZED ({self.nearby}), transfers AS NOT MATERIALIZED ({named_query('transfers')}) {sql}"
        return self._run(whole, asked, tokens=[*tokens, ""], **sizes, **parameters)

    def _run(self, sql: str, asked: pl.DataFrame, **parameters: Any) -> pl.DataFrame:
        with self.connect() as connection:
            connection.register("asked", asked.to_arrow())
            return connection.sql(sql, params={"day": self.day, **parameters}).pl()

    def _base_units(self, asset: str | None) -> float:
        known = known_asset(asset, self.chain)
        assert known is not None
        return float(known.substantial * 10.0**known.decimals)


def _table(addresses: Addresses) -> pl.DataFrame:
    return pl.DataFrame({"address": addresses}, {"address": pl.String})
