"""Cuts facts into units. A transaction belongs to the history of each held account that takes part in it."""

from collections.abc import Iterator

import polars as pl
from polars import col

from phish_assets.chain.token_facts import KINDS, Facts
from phish_assets.frames import among
from phish_assets.parts import partitioned

_MOST_EAGER_ROWS = 500_000  # more may lie on disk, and are filtered a piece at a time
_KEY = pl.when(col("hash").is_not_null()).then(col("hash").hash()).alias("key")  # joins faster than the hash


def held_accounts(facts: Facts) -> pl.Series:
    return pl.concat([facts[kind]["address"] for kind in ("coverage", "fact_coverage")]).unique().sort()


def histories_of(facts: Facts, accounts: pl.Series) -> Facts:
    """Return all that is known of the transactions in which these accounts take part, and of the tokens in them."""
    return _with_tokens({kind: _chosen(facts[kind], own) for kind, own in _belonging(facts, accounts).items()}, facts)


def histories(facts: Facts, accounts: pl.Series, unit_rows: int) -> Iterator[Facts]:
    """Yield the `histories_of` the accounts, some at a time. Each unit has the coverage of its own accounts only."""
    if sum(rows.height for rows in facts.values()) <= unit_rows or accounts.is_empty():
        yield from [histories_of(facts, accounts)] if len(accounts) else []
        return
    # One pass finds every unit's rows. A search for each unit would take time that grows with the square.
    named = _naming(facts, accounts)
    units = _unit_numbers(named, unit_rows)
    places = _with_whole_transactions(facts, {kind: rows.join(units, "owner") for kind, rows in named.items()})
    numbers = units["unit"].unique().sort()
    by_kind = [partitioned(facts[kind], rows.rename({"unit": "part"}), numbers) for kind, rows in places.items()]
    for own in zip(*by_kind, strict=True):
        yield _with_tokens(dict(zip(places, own, strict=True)), facts)


def outside_histories(facts: Facts, accounts: pl.Series, unit_rows: int) -> Iterator[Facts]:
    """Yield the transactions in which none of the accounts takes part, some whole blocks at a time."""
    own = _taking_part(facts, accounts)
    rest = {name: _chosen(rows, ~own[name]) for name, rows in facts.items() if "block_time" in rows.columns}
    if any(rows.height for rows in rest.values()) and (hashed := _hashed(facts)) not in ([], ["transactions"]):
        keys = pl.concat(facts[kind].lazy().filter(own[kind]).select(_KEY) for kind in hashed).collect()["key"]
        rest |= {kind: rest[kind].remove(among(_KEY, keys)) for kind in hashed}
    times = pl.concat([Facts()["transactions"]["block_time"], *(rows["block_time"] for rows in rest.values())]).sort()
    starts = times.gather_every(unit_rows).unique(maintain_order=True).to_list()
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        within = (col("block_time") >= start) & (col("block_time") < end if end else True)
        yield Facts({name: rows.filter(within) for name, rows in rest.items()}, tokens=facts["tokens"])


def hashes_among(facts: Facts, hashes: pl.Series) -> pl.Series:
    """Return those of the hashes of which the facts have any row."""
    found = (_chosen(facts[kind].select("hash"), among("hash", hashes))["hash"] for kind in _hashed(facts))
    return pl.concat([hashes.clear(), *found])


def participants(facts: Facts, accounts: pl.Series, hashes: pl.Series) -> pl.DataFrame:
    """Return each of the `hash`es with each `owner` that takes part in it, which is a place among the accounts."""
    cited = Facts({kind: facts[kind].filter(among("hash", hashes)) for kind in _hashed(facts)})
    found = [
        rows.select("owner", hash=cited[kind]["hash"].gather(rows["row"]))
        for kind, rows in _naming(cited, accounts).items()
    ]
    return pl.concat([pl.DataFrame(schema={"owner": pl.UInt32, "hash": pl.String}), *found]).unique()


def digests(facts: Facts, accounts: pl.Series) -> pl.Series:
    """Return for each held account a number that changes with any row of its history, and with nothing else."""
    tokens = facts["tokens"].select("token", token_digest=facts["tokens"].hash_rows())
    contents, members = [], []
    for kind, named in _naming(facts, accounts).items():
        rows = facts[kind]
        if "token" in rows.columns:
            rows = rows.join(tokens, "token", "left", maintain_order="left")
        digest = pl.lit(rows.hash_rows()).hash(len(kind))
        transaction = _KEY if "hash" in rows.columns else None
        contents.append(rows.select(digest=digest, key=pl.coalesce(transaction, digest).cast(pl.UInt64)))
        members.append(named.select("owner", key=contents[-1]["key"].gather(named["row"])))
    totals = pl.concat(contents).group_by("key").sum()
    return pl.concat(members).unique().join(totals, "key").group_by("owner").sum().sort("owner")["digest"]


def _hashed(facts: Facts) -> list[str]:
    return [kind for kind, rows in facts.items() if "hash" in rows.columns and rows.height]


def _taking_part(facts: Facts, accounts: pl.Series) -> dict[str, pl.Expr]:
    """Return for each kind whether a row names one of the accounts."""
    return {
        kind: pl.any_horizontal(among(party, accounts) for party in KINDS[kind].parties)
        for kind in facts
        if KINDS[kind].parties
    }


def _belonging(facts: Facts, accounts: pl.Series) -> dict[str, pl.Expr]:
    """Return for each kind whether a row belongs to these accounts' histories."""
    own = _taking_part(facts, accounts)
    if (hashed := _hashed(facts)) in ([], ["transactions"]):
        return own
    hashes = pl.concat(facts[kind].lazy().filter(own[kind]).select("hash") for kind in hashed).unique().collect()
    return own | {kind: own[kind] | among("hash", hashes["hash"].drop_nulls()) for kind in hashed}


def _chosen(rows: pl.DataFrame, condition: pl.Expr) -> pl.DataFrame:
    return rows.lazy().filter(condition).collect() if rows.height > _MOST_EAGER_ROWS else rows.filter(condition)


def _with_tokens(rows: dict[str, pl.DataFrame], facts: Facts) -> Facts:
    named = [own["token"].unique() for own in rows.values() if "token" in own.columns and own.height]
    return Facts(rows, tokens=facts["tokens"].filter(among("token", pl.concat(named)) if named else False))


def _naming(facts: Facts, accounts: pl.Series) -> dict[str, pl.DataFrame]:
    """Return for each kind the `row`s that name an account, each with that account's place as its `owner`."""
    owners = accounts.to_frame("party").with_row_index("owner").lazy()

    def named(kind: str) -> pl.DataFrame:
        rows = facts[kind].lazy().with_row_index("row")
        sides = (rows.select("row", party=party).join(owners, "party") for party in KINDS[kind].parties)
        return pl.concat(sides).select("row", "owner").collect()

    return {kind: named(kind) for kind, rows in facts.items() if KINDS[kind].parties and rows.height}


def _unit_numbers(named: dict[str, pl.DataFrame], unit_rows: int) -> pl.DataFrame:
    """Return each `owner`'s `unit`. They go by their last rows, so that a file in their order is read front to back."""
    sizes = pl.concat(rows.group_by("owner").agg(col("row").max(), size=pl.len()) for rows in named.values())
    ordered = sizes.group_by("owner").agg(col("row").max(), col("size").sum().cast(pl.Int64)).sort("row", "owner")
    return ordered.select("owner", unit=((col("size").cum_sum() - col("size")) // unit_rows).cast(pl.UInt32))


def _with_whole_transactions(facts: Facts, places: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Return each kind's `row`s with their `unit`s, and with them the other rows of the same transactions."""
    places = {kind: rows.select("row", "unit") for kind, rows in places.items()}
    if (hashed := _hashed(facts)) in ([], ["transactions"]):
        return places
    keyed = {kind: facts[kind].lazy().select(_KEY).with_row_index("row") for kind in hashed}
    keys = {kind: rows.collect() for kind, rows in keyed.items() if kind != "transactions"}
    if "transactions" in keyed:  # most have no other row
        detailed = pl.concat(rows["key"] for rows in keys.values())
        keys["transactions"] = keyed["transactions"].filter(among("key", detailed)).collect()
    placed = pl.concat(places[kind].lazy().join(keys[kind].lazy(), "row").drop("row") for kind in hashed)
    units = placed.unique().collect()
    return places | {kind: pl.concat([places[kind], keys[kind].join(units, "key").drop("key")]) for kind in hashed}
