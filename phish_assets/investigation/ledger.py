"""Who paid whom, by the effects of the facts in the store or in files."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl
from polars import col

from phish_assets.chain import units
from phish_assets.chain.chains import Chain
from phish_assets.chain.effects import UNKNOWN_TOKEN, Consent, effects_of
from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import FACT_COVERAGE, KINDS, Facts
from phish_assets.frames import among
from phish_assets.store.facts import look_up, parties_of, read_facts
from phish_assets.store.home import Home
from phish_assets.store.increments import held_on

Addresses = pl.Series | Sequence[str]
_TOKEN = pl.Schema({"token": pl.String(), "symbol": pl.String(), "decimals": pl.Int32()})
_TOKENS = "SELECT token, symbol, decimals FROM tokens_on($day) WHERE token IN (FROM wanted)"


def transfers_in(facts: Facts, chain: Chain) -> pl.DataFrame:
    """Return the effects that moved something, from a `payer` to a `payee`. Counterfeits are left out.

    A `plain` transfer is a payment to its payee, and not a call of it, a trade, or a pull by someone else.
    """
    signed = col("consent").eq_missing(Consent.TRANSACTION.value)
    # Nobody but its owner can send such a transaction, so it needs no status to be believed.
    happened = col("happened").fill_null(signed)
    transaction = pl.struct("hash", "block_time", "from_address").hash()
    calls = facts["transactions"].filter(col("kind") != "transfer", col("value_wei") > 0).select(transaction)
    plain = (
        pl.when(col("asset").is_not_null())
        .then(signed & col("contract").eq_missing(col("asset")))
        .otherwise((col("seen_in") != "transaction") | ~among(transaction, calls.to_series()))
    )
    moved = (
        effects_of(facts, chain)
        .lazy()
        .filter(happened, col("credible").ne_missing(False), col("asset").ne_missing(UNKNOWN_TOKEN))
        .filter(col("amount").cast(pl.Float64, strict=False) > 0)
    )
    kept = ["hash", "block_time", "consent", "asset", "token_id", "nft", "amount", "usd", "credible", "wrapping"]
    return moved.select(*kept, payer="from_address", payee="to_address", plain=plain).collect(engine="in-memory")


@dataclass(frozen=True)
class Ledger:
    """Reads the store as it was known by a date, or facts in memory, alike."""

    chain: Chain
    facts_of: Callable[[pl.Series], Facts]  # all that is known of these accounts' transactions
    parties_of: Callable[[str], pl.Series]  # everyone who takes part in the transaction of this hash
    tokens: Callable[[pl.Series], pl.DataFrame]  # each of these tokens, with the symbol and decimals that sources gave
    held: Callable[[], pl.Series]  # the accounts whose own history is held

    @classmethod
    def of_store(cls, home: Home, day: date | None = None) -> "Ledger":
        until, none = day or date.max, pl.Series(dtype=pl.String)
        return cls(
            home.chain,
            lambda accounts: read_facts(home, until, accounts.to_list()),
            lambda hash: parties_of(home, until, pl.Series([hash]), none),
            lambda tokens: look_up(home, _TOKENS, _TOKEN, "tokens", ["token"], tokens, day=until),
            lambda: held_on(home, until),
        )

    @classmethod
    def of_facts(cls, facts: Facts, chain: Chain) -> "Ledger":
        """Return a ledger of merged facts in memory."""

        def parties(hash: str) -> pl.Series:
            rows = {kind: rows.filter(hash=hash) for kind, rows in facts.items() if "hash" in rows.columns}
            named = (rows[kind][party] for kind in rows for party in KINDS[kind].parties)
            return pl.concat([pl.Series(dtype=pl.String), *named]).drop_nulls().unique()

        return cls(
            chain,
            lambda accounts: units.histories_of(facts, accounts),
            parties,
            lambda tokens: facts["tokens"].filter(among("token", tokens)).select(*_TOKEN),
            lambda: units.held_accounts(facts),
        )

    def transfers(self, accounts: Addresses) -> pl.DataFrame:
        """Return every transfer of the transactions in which these accounts take part."""
        return transfers_in(self.facts_of(pl.Series(accounts, dtype=pl.String)), self.chain)


def spans_in(facts: Facts, accounts: Collection[str]) -> pl.DataFrame:
    """Return the FACT_COVERAGE of these accounts, with that of their `transactions`."""
    own = facts["coverage"].filter(col("complete") | col("until").is_not_null())
    spans = pl.concat([conform(own.with_columns(kind=pl.lit("transactions")), FACT_COVERAGE), facts["fact_coverage"]])
    return spans.filter(among("address", accounts))
