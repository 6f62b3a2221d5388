"""Copies of one transaction that disagree by more than rounding. One of them is wrong, so the newcomer stays out."""

from collections.abc import Mapping

import polars as pl

from phish_assets.chain.facts import TRANSACTIONS, conform
from phish_assets.chain.merge import needs_merge
from phish_assets.chain.token_facts import KINDS, Facts
from phish_assets.errors import PhishError
from phish_assets.parts import collected, in_parts
from phish_assets.store.facts import look_up
from phish_assets.store.home import Home
from phish_assets.store.landing import landed, scan_batches
from phish_assets.store.warehouse import query, reading

_SHOWN = 5
_SAID = {"from_address": "sender", "to_address": "receiver", "block_time": "time", "value_wei": "amount in wei"}
_COARSEST_ROUNDING = 1e16  # wei: a spreadsheet that shows two decimals
_CONFLICTS = pl.Schema({"hash": pl.String(), "problem": pl.String()})


def refuse_conflicts(home: Home, source: str, transactions: pl.DataFrame) -> None:
    """Raise a `PhishError` if any of the transactions contradicts another of them, or one that has landed."""
    if (found := _conflicts(home, source, transactions)).height:
        lines = [f"{hash} {problem}" for hash, problem in found.head(_SHOWN).iter_rows()]
        more = [f"... and {found.height - _SHOWN:,} more."] if found.height > _SHOWN else []
        advice = "Nothing was stored. Mend the file or, if an earlier import is wrong, `phish withdraw` that one."
        raise PhishError("\n".join([*lines, *more, advice]))


def without_conflicts(
    home: Home, facts: Mapping[str, pl.DataFrame], source: str = "explorer"
) -> tuple[Facts, pl.DataFrame]:
    """Return the facts without those of conflicting transactions, and the `hash` and `problem` of each of these."""
    found = _conflicts(home, source, Facts(facts)["transactions"])
    of_transaction = {"transactions", "calls", "call_actions"} & facts.keys()
    kept = {name: facts[name].join(found, on="hash", how="anti", maintain_order="left") for name in of_transaction}
    return Facts({**facts, **kept}), found


def _conflicts(home: Home, source: str, transactions: pl.DataFrame) -> pl.DataFrame:
    new = conform(transactions, TRANSACTIONS)
    new = new.drop_nulls("hash") if new["hash"].has_nulls() else new
    if not new.height:
        return _CONFLICTS.to_frame()
    with_landed = _disagreeing(new, _landed_copies(home, new))
    repeated = new.filter(needs_merge(KINDS["transactions"], new))
    among_new = _disagreeing(repeated, repeated)
    if with_landed.height:
        with_landed = with_landed.join(_origins(home, with_landed["hash"]), on="hash", how="left")
    elsewhere = pl.coalesce(pl.col("^origin$"), pl.lit(f"another row of {source}"))
    problem = pl.format("has {} in {}, but {} in {}.", "ours", pl.lit(source), "theirs", elsewhere)
    both = pl.concat([with_landed, among_new], how="diagonal")
    return both.select("hash", problem=problem).unique("hash", keep="first").sort("hash")


def _landed_copies(home: Home, new: pl.DataFrame) -> pl.DataFrame:
    """Return what is known of these hashes, whether it is loaded yet or not."""
    if not (batches := [batch for batch in landed(home) if batch.path("transactions").exists()]):
        return TRANSACTIONS.to_frame()
    with reading(home):
        loaded = set(query(home, "SELECT batch FROM loaded_facts WHERE part = 'transactions'")["batch"])
        held = TRANSACTIONS.to_frame()
        if loaded <= {batch.id for batch in batches}:
            sql = "FROM transactions_on(DATE 'infinity') WHERE hash IN (FROM wanted)"
            held = look_up(home, sql, TRANSACTIONS, "transactions", ["hash"], new["hash"])
        else:  # the tables still hold a withdrawn batch
            loaded.clear()
    waiting = scan_batches([batch for batch in batches if batch.id not in loaded], "transactions")
    return collected([held, *waiting.join(new.lazy(), on="hash", how="semi").collect_batches()]).select(*TRANSACTIONS)


def _origins(home: Home, hashes: pl.Series) -> pl.DataFrame:
    """Return the first batch that holds each hash, as its `origin`."""
    found = [
        scan_batches([batch], "transactions").select("hash", origin=pl.lit(f"{batch.source} (landed as {batch.id})"))
        for batch in landed(home)
        if batch.path("transactions").exists()
    ]
    return pl.concat(found).filter(pl.col("hash").is_in(hashes.implode())).unique("hash", keep="first").collect()


def _disagreeing(ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """Return the `hash` of copies that disagree, and what `ours` and `theirs` say."""
    found = [pl.DataFrame(schema=dict.fromkeys(["hash", "ours", "theirs"], pl.String))]
    if ours.height and theirs.height:
        both = pl.concat([ours.with_columns(is_ours=True), theirs.with_columns(is_ours=False)], rechunk=False)
        for part in in_parts(both, pl.col("hash"), 500_000):
            # Each distinct copy once, lest a hash that stands a thousand times make a million pairs.
            copies = part.lazy().unique(["is_ours", "hash", "value_exact", *_SAID]).with_columns(slack=_slack())
            pairs = copies.filter("is_ours").join(copies.remove("is_ours").group_by("hash").head(8), on="hash")
            found.append(pairs.select("hash", ours=_claim(""), theirs=_claim("_right")).drop_nulls().collect())
    return pl.concat(found).sort(pl.all())


def _claim(suffix: str) -> pl.Expr:
    """Return what one of a pair of copies says on the first point on which they disagree, or null."""
    ours, theirs = ({name: pl.col(name + side) for name in _SAID} for side in ("", "_right"))
    differs = {name: ours[name] != theirs[name] for name in _SAID}
    # A spreadsheet may drop the seconds.
    to_the_minute = (ours["block_time"].dt.second() == 0) | (theirs["block_time"].dt.second() == 0)
    differs["block_time"] &= ~to_the_minute | ((ours["block_time"] - theirs["block_time"]).abs().dt.total_minutes() > 0)
    gap = (ours["value_wei"] - theirs["value_wei"]).abs().cast(pl.Float64)
    differs["value_wei"] &= gap >= pl.max_horizontal("slack", "slack_right")
    text = {name: pl.col(name + suffix).cast(pl.String).str.strip_suffix(".000000") for name in _SAID}
    return pl.coalesce(pl.when(differs[name]).then(f"the {what} " + text[name]) for name, what in _SAID.items())


def _slack() -> pl.Expr:
    """Return how far rounding may have moved an amount: up to its last digit, or as a float would."""
    digits, wei = pl.col("value_wei").cast(pl.String), pl.col("value_wei").cast(pl.Float64)
    zeros = digits.str.len_bytes() - digits.str.strip_chars_end("0").str.len_bytes()
    last_digit = pl.when(wei > 0).then(10.0**zeros).otherwise(_COARSEST_ROUNDING).clip(upper_bound=_COARSEST_ROUNDING)
    as_whole_wei = last_digit.clip(wei * 1e-12, wei * 1e-5)  # a float or a spreadsheet may have printed these too
    return pl.when("value_exact").then(as_whole_wei).otherwise(pl.max_horizontal(last_digit, wei * 1e-5))
