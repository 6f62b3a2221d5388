"""Who paid whom, asked of the store or of facts that were read from files, by the same SQL."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import Any

import duckdb
import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import TIME
from phish_assets.chain.token_facts import KINDS, Facts
from phish_assets.chain.tokens import known_asset, major_tokens
from phish_assets.store.facts import look_up
from phish_assets.store.home import Home
from phish_assets.store.warehouse import Connection, named_query

Addresses = pl.Series | Sequence[str]
MOST_TRANSACTIONS = 5  # that are cited for one pair of accounts
PAIRS = pl.Schema(
    {"payer": pl.String(), "payee": pl.String(), "size": pl.Float64(), "plain_size": pl.Float64(), "since": TIME}
)

_STEP = {"hash": pl.String(), "block_time": TIME}
_EVIDENCE = pl.Schema({"payer": pl.String(), "payee": pl.String(), **_STEP})
_TRANSFERS = pl.Schema(
    {**_STEP, "payer": pl.String(), "payee": pl.String(), "asset": pl.String(), "token_id": pl.String()}
    | {"amount": pl.Float64(), "size": pl.Float64(), "plain": pl.Boolean(), "step": pl.Int32()}
)
_READ = ("transactions", "internal_transfers", "token_transfers", "calls", "creations", "tokens")
_MAKERS = ("from_address", "created_address")
# A scan for each side is several times as quick as one for either.
_DEALINGS = """
FROM transfers WHERE payer IN (FROM wanted) AND payer <> payee
UNION ALL
FROM transfers WHERE payee IN (FROM wanted) AND NOT EXISTS (FROM wanted WHERE value = payer)
"""
_PAIRS_SQL = f"""
SELECT payer, payee, sum(size) AS size, sum(size * plain::INT) AS plain_size, min(block_time) AS since
FROM ({_DEALINGS}) WHERE size >= $least GROUP BY ALL
"""
_EVIDENCE_SQL = """
SELECT payer, payee, hash, block_time FROM transfers
WHERE payee IN (FROM wanted) AND payer IN (SELECT unnest($payers)) AND size IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY payer, payee ORDER BY size DESC, block_time, hash) <= $most
"""
_CREATIONS_SQL = """
FROM (
    SELECT address, creator, hash, block_time FROM creations_on($day)
    UNION
    SELECT created_address, from_address, hash, block_time FROM transactions_on($day)
    WHERE created_address IS NOT NULL AND failed IS NOT TRUE
)
WHERE creator IN (FROM wanted) OR address IN (FROM wanted)
"""
_TOKENS_SQL = """
SELECT token, min(symbol) AS symbol, min(decimals) AS decimals FROM tokens_on($day)
WHERE token IN (FROM wanted) GROUP BY token
"""


@dataclass(frozen=True)
class Ledger:
    """The facts known by `day`. `look_up` is the store's function of that name, or does the same in memory."""

    look_up: Callable[..., pl.DataFrame]
    chain: Chain
    day: date = date.max

    @classmethod
    def of_store(cls, home: Home, day: date | None = None) -> "Ledger":
        return cls(partial(look_up, home), home.chain, day or date.max)

    @classmethod
    def of_facts(cls, facts: Facts, chain: Chain) -> "Ledger":
        """Return a ledger of merged facts in memory."""

        @cache
        def connect() -> Connection:
            connection = duckdb.connect(config={"autoinstall_known_extensions": False})
            connection.execute("SET enable_progress_bar = false")
            connection.register("coverage_facts", facts["coverage"].with_columns(crawl_date=date.min).to_arrow())
            for kind in _READ:
                connection.register(kind, facts[kind].to_arrow(compat_level=pl.CompatLevel.newest()))
                connection.execute(f"CREATE MACRO {kind}_on(day) AS TABLE FROM {kind}")
            return connection

        def in_memory(
            sql: str, schema: pl.Schema, kind: str, parties: object, wanted: pl.Series, **values: Any
        ) -> pl.DataFrame:
            connect().register("wanted", wanted.to_frame("value").to_arrow())
            return connect().sql(sql, params=values).pl()

        return cls(in_memory, chain)

    def pairs(self, addresses: Addresses, least_size: float) -> pl.DataFrame:
        """Return a row for each `payer` and `payee` of which one is among the addresses, leaving out transfers under
        `least_size`: the `size` of all that was paid, the `plain_size` of its plain part, and `since` when."""
        return self._over_transfers(_PAIRS_SQL, PAIRS, addresses, least=least_size)

    def evidence(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Return the largest transfers from these payers to these payees, with their `hash` and `block_time`."""
        payers, payees = pairs["payer"].unique().to_list(), pairs["payee"].unique()
        return self._over_transfers(_EVIDENCE_SQL, _EVIDENCE, payees, payers=payers, most=MOST_TRANSACTIONS)

    def transfers(self, addresses: Addresses) -> pl.DataFrame:
        """Return each transfer to or from the addresses."""
        return self._over_transfers(_DEALINGS, _TRANSFERS, addresses)

    def creations(self, addresses: Addresses) -> pl.DataFrame:
        """Return every contract made by one of the addresses, or by whoever made one of them."""
        schema = pl.Schema({"address": pl.String(), "creator": pl.String(), **_STEP})
        creators = self._ask(_CREATIONS_SQL, schema, addresses, "transactions", _MAKERS)["creator"].unique()
        made = self._ask(_CREATIONS_SQL, schema, creators, "transactions", _MAKERS[:1])
        return made.filter(pl.col("creator").is_in(creators.implode()))

    def held(self) -> pl.Series:
        """Return the accounts whose own history is held."""
        sql = "SELECT DISTINCT address FROM coverage_facts WHERE crawl_date <= $day"
        return self._ask(sql, pl.Schema({"address": str}), [""]).to_series()

    def tokens(self, addresses: Addresses) -> pl.DataFrame:
        """Return each of these tokens with the symbol and the decimals that a source gave for it."""
        return self._ask(_TOKENS_SQL, pl.Schema({"token": str, "symbol": str, "decimals": pl.Int32}), addresses)

    def in_coin(self, size: pl.Expr) -> pl.Expr:
        """Return a size as an amount of the chain's coin. For a token that is a rough conversion."""
        return size * self._base_units(None) / 1e18

    def _over_transfers(self, sql: str, schema: pl.Schema, addresses: Addresses, **values: Any) -> pl.DataFrame:
        tokens = list(major_tokens(self.chain))
        sizes: dict[str, Any] = {
            "coin_size": self._base_units(None),
            "token_sizes": [*map(self._base_units, tokens), 1.0],
        }
        whole = f"WITH transfers AS NOT MATERIALIZED ({named_query('transfers')}) {sql}"
        return self._ask(whole, schema, addresses, "transactions", tokens=[*tokens, ""], **sizes, **values)

    def _ask(
        self,
        sql: str,
        schema: pl.Schema,
        addresses: Addresses,
        kind: str = "coverage",
        sides: Sequence[str] = (),
        **values: Any,
    ) -> pl.DataFrame:
        wanted = pl.Series(addresses, dtype=pl.String)
        return self.look_up(sql, schema, kind, sides or KINDS[kind].parties, wanted, day=self.day, **values)

    def _base_units(self, asset: str | None) -> float:
        known = known_asset(asset, self.chain)
        assert known is not None
        return float(known.substantial * 10.0**known.decimals)
