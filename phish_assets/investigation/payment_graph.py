"""All that each account paid each other one. Links and exposure read this, and never the facts behind it.

Amounts are whole US dollars, so that no sum depends on the order of its parts. Accounts are numbers, which join many
times faster than addresses.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import TIME
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import DUST_USD
from phish_assets.chain.units import held_accounts, histories, outside_histories
from phish_assets.clock import today
from phish_assets.code_version import code_version
from phish_assets.frames import among
from phish_assets.investigation.ledger import transfers_in
from phish_assets.store.cache import cached_for_facts
from phish_assets.store.derived_files import cached_on_disk
from phish_assets.store.facts import read_facts
from phish_assets.store.home import Home
from phish_assets.store.increments import dumped_facts, loaded_files
from phish_assets.store.shards import Shard
from phish_assets.store.snapshots import all_histories
from phish_assets.store.warehouse import query

MIN_COUNTED_USD = 100  # smaller dealings are not counted, or a scam could pose as a hub for a few cents
MIN_LINK_USD = 625  # anyone can send less than this to anyone, so it proves nothing about its receiver
MOST_PAYEES = 40  # an account that pays more is a hub
_MOST_USD = 1e11  # of one transfer: no sum of made-up amounts overflows

_ID, _USD = pl.UInt64(), pl.Int64()
ACCOUNTS = pl.Schema(
    {"id": _ID, "address": pl.String(), "held": pl.Boolean(), "received": _USD, "paid": _USD}
    | {"payers": pl.UInt32(), "payees": pl.UInt32()}
)
PAIRS = pl.Schema(
    {
        "payer": _ID,
        "payee": _ID,
        "usd": _USD,  # of the transfers above dust; 0 if there were only others
        "plain_usd": _USD,
        "unpriced": pl.Boolean(),  # the payer itself sent a token whose worth we do not know
        "since": TIME,  # the first and the last transfer above dust or, without one, of any kind
        "until": TIME,
        "digest": pl.Int64(),  # changes with any of its transfers
    }
)
CREATIONS = pl.Schema({"address": pl.String(), "creator": pl.String(), "hash": pl.String(), "block_time": TIME})
_CREATING = """
SELECT created_address, from_address, hash, block_time, failed FROM transactions_on($day) WHERE created_address NOTNULL
"""


def ids_of(addresses: pl.Series) -> pl.Series:
    return addresses.hash()


class _Part(NamedTuple):
    """Some PAIRS, and at least the addresses that their ids stand for."""

    pairs: pl.DataFrame
    addresses: pl.Series


@dataclass(frozen=True)
class PaymentGraph:
    """It has the dealings of the held accounts, and those in transactions that belong to no history."""

    accounts: pl.DataFrame  # in the order of their ids
    pairs: pl.DataFrame
    creations: pl.DataFrame

    @classmethod
    def of_store(cls, home: Home, day: date | None = None) -> "PaymentGraph":
        """Return the graph of all that was known by a date. It is kept, and new facts renew only their accounts."""
        if not home.warehouse.exists():
            return _EMPTY
        day, version = day or today(), (code_version(PaymentGraph), home.chain.id, pl.__version__)
        return cached_for_facts(home, day, "payments", version, cls, partial(_of_shards, home, day))

    @classmethod
    def of_facts(cls, facts: Facts, home: Home, known: "PaymentGraph | None" = None) -> "PaymentGraph":
        """Return the graph of facts in memory. They stand in for what a `known` graph has of the same accounts."""
        held, known = held_accounts(facts), known or _EMPTY
        own = [_dealings(unit, home.chain, held_accounts(unit)) for unit in histories(facts, held, home.unit_rows)]
        others = _Part(known.pairs.remove(_involves(held)), known.accounts["address"])
        creations = pl.concat([_creations(facts["transactions"], facts["creations"]), known.creations])
        return _joined([*own, others, _outside(facts, held, home)], pl.concat([held, known.held]), creations)

    @cached_property
    def held(self) -> pl.Series:
        """The accounts whose own history is held."""
        return self.accounts.filter("held")["address"]

    @cached_property
    def held_ids(self) -> pl.Series:
        return ids_of(self.held)

    def about(self, ids: pl.Series) -> pl.DataFrame:
        """Return the row of ACCOUNTS for each id, in their order. Each must be of an account in the graph."""
        return self._whole[self._places(ids)]

    def addresses(self, ids: pl.Series) -> pl.Series:
        return self._whole["address"].gather(self._places(ids)).alias(ids.name)

    def within_reach(self, addresses: pl.Series, candidates: pl.Series) -> pl.Series:
        """Return the candidates whose links can depend on what is said of one of the addresses.

        Those are its payers and payees, the others who pay the same account, its creator and that one's contracts.
        """
        ids = ids_of(addresses)
        own = self.pairs.filter(among("payer", ids) | among("payee", ids)).filter(col("usd") > 0)
        paid = self.about(own.filter(among("payer", ids), col("usd") >= MIN_COUNTED_USD)["payee"])
        shared = paid.filter(col("payees") <= MOST_PAYEES)["id"]
        fellows = self.pairs.filter(among("payee", shared)).filter(col("usd") >= MIN_COUNTED_USD)["payer"]
        creators = self.creations.filter(among("address", addresses) | among("creator", addresses))["creator"]
        family = self.creations.filter(among("creator", creators))
        near = pl.concat([own["payer"], own["payee"], fellows, ids_of(family["address"]), ids_of(family["creator"])])
        return candidates.filter(ids_of(candidates).is_in(near.implode()))

    def _places(self, ids: pl.Series) -> NDArray[np.intp]:
        # Searching in order keeps to the processor's cache.
        distinct, back = np.unique(ids.to_numpy(), return_inverse=True)
        return np.searchsorted(self._whole["id"].to_numpy(), distinct)[back]

    @cached_property
    def _whole(self) -> pl.DataFrame:
        return self.accounts.rechunk()


_EMPTY = PaymentGraph(ACCOUNTS.to_frame(), PAIRS.to_frame(), CREATIONS.to_frame())


def _of_shards(home: Home, day: date) -> PaymentGraph:
    held = all_histories(home, day)
    own = held.rows(partial(_shard_pairs, chain=home.chain, hashed_by=pl.__version__))
    pairs = pl.concat([_EMPTY.pairs.with_columns(peer=pl.lit("")), *own])
    outside = _outside(dumped_facts(home, loaded_files(home, day)), held.accounts["address"], home)
    creations = _creations(query(home, _CREATING, day=day), read_facts(home, day, kinds=["creations"])["creations"])
    return _joined([_Part(pairs.drop("peer"), pairs["peer"]), outside], held.accounts["address"], creations)


@cached_on_disk
def _shard_pairs(shard: Shard, chain: Chain, hashed_by: str) -> pl.DataFrame:
    """Return each pair once for each end that is an `owner` in the shard, with the other end's address as `peer`."""
    accounts = shard.accounts["address"]
    pairs, addresses = _dealings(shard.facts, chain, accounts)
    owners = pl.DataFrame({"id": ids_of(accounts)}).with_row_index("owner")
    peers = pl.DataFrame({"id": ids_of(addresses), "peer": addresses})
    return pl.concat(
        pairs.join(owners, left_on=own, right_on="id").join(peers, left_on=other, right_on="id")
        for own, other in (("payer", "payee"), ("payee", "payer"))
    )


def _involves(accounts: pl.Series) -> pl.Expr:
    return among("payer", ids := ids_of(accounts)) | among("payee", ids)


def _dealings(facts: Facts, chain: Chain, accounts: pl.Series | None = None) -> _Part:
    """Return the pairs in some facts: all of them, or those of the accounts."""
    counts = (col("usd") >= DUST_USD).fill_null(False)
    transfers = transfers_in(facts, chain).filter(~col("wrapping"), col("usd").is_not_null() | col("plain"))
    transfers = transfers.with_columns(
        dollars=pl.when(counts).then(col("usd").clip(0, _MOST_USD).round().cast(_USD)).otherwise(0),
        digest=(pl.struct("hash", "block_time", "asset", "amount").hash() // 2**32).cast(pl.Int64),
        counted_at=pl.when(counts).then("block_time"),
    )
    pairs = transfers.group_by("payer", "payee").agg(
        usd=col("dollars").sum(),
        plain_usd=(col("dollars") * col("plain")).sum(),
        unpriced=col("usd").is_null().any(),
        since=pl.coalesce(col("counted_at").min(), col("block_time").min()),
        until=pl.coalesce(col("counted_at").max(), col("block_time").max()),
        digest=col("digest").sum(),
    )
    numbered = pairs.with_columns(payer=ids_of(pairs["payer"]), payee=ids_of(pairs["payee"]))
    addresses = pl.concat([pairs["payer"], pairs["payee"]]).unique()
    return _Part(numbered if accounts is None else numbered.filter(_involves(accounts)), addresses)


def _creations(transactions: pl.DataFrame, stated: pl.DataFrame) -> pl.DataFrame:
    made = transactions.filter(col("created_address").is_not_null(), col("failed").ne_missing(True))
    made = made.select(address="created_address", creator="from_address", hash="hash", block_time="block_time")
    return pl.concat([made, stated.select(*CREATIONS)]).drop_nulls("creator")


def _outside(facts: Facts, held: pl.Series, home: Home) -> _Part:
    """Return the dealings in the transactions that belong to no history. They are read some blocks at a time."""
    nothing = _Part(_EMPTY.pairs, _EMPTY.held)
    parts = [nothing, *(_dealings(piece, home.chain) for piece in outside_histories(facts, held, home.unit_rows))]
    weighty = (col("usd") > 0) | (col("usd") == 0).all()
    pairs = pl.concat(part.pairs for part in parts).group_by("payer", "payee")
    summed = pairs.agg(
        col("usd", "plain_usd").sum(),
        col("unpriced").any(),
        col("since").filter(weighty).min(),
        col("until").filter(weighty).max(),
        col("digest").sum(),
    )
    return _Part(summed, pl.concat(part.addresses for part in parts))


def _joined(parts: Sequence[_Part], held: pl.Series, creations: pl.DataFrame) -> PaymentGraph:
    """Return one graph. A pair may stand in several parts, as in the histories of both its ends: the first counts."""
    pairs = pl.concat(part.pairs for part in parts).unique(["payer", "payee"], keep="first")
    counts = col("usd") >= MIN_COUNTED_USD
    received = pairs.group_by(id="payee").agg(received=col("usd").sum(), payers=counts.sum())
    paid = pairs.group_by(id="payer").agg(paid=col("usd").sum(), payees=counts.sum())
    addresses = pl.concat([held, *(part.addresses for part in parts)])
    accounts = (
        pl.DataFrame({"id": ids_of(addresses), "address": addresses})
        .unique("id")
        .with_columns(held=among("id", ids_of(held)))
        .join(received, "id", "left")
        .join(paid, "id", "left")
        .fill_null(0)
        .sort("id")
    )
    creations = creations.sort(pl.all(), nulls_last=True).unique("address", keep="first")
    return PaymentGraph(accounts.select(*ACCOUNTS), pairs, creations)
