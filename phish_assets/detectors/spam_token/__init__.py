"""Spam tokens: they pose as another, advertise a site or a reward, or are sprayed unasked.

Every sign is the doing of the token's own author. Whatever a stranger does with an honest token accuses nobody.
"""

import polars as pl
from polars import col

from phish_assets.chain.chains import KNOWN_CHAINS, Chain
from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import Facts
from phish_assets.chain.tokens import major_tokens
from phish_assets.detectors.detector import EVIDENCE, Detector, Sign, Unit
from phish_assets.detectors.spam_token.names import ADVERTISES, DISGUISED, POSES, sign_in_name
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among

KIND = "spam_token"
SPRAYED = "token_sprayed"
MIN_RECEIVERS = 50

SIGNS = [
    Sign(POSES, "A token's symbol reads as that of the coin or of a major token", 0.9, minor=True),
    Sign(ADVERTISES, "A token's name or symbol advertises a site or a reward", 0.9, minor=True),
    Sign(DISGUISED, "A token's name or symbol has hidden or look-alike characters", 0.8, minor=True),
    Sign(SPRAYED, "One call of a token gave many accounts the same amount, and not the caller's own", 0.6, minor=True),
]
_SHOWS = {
    POSES: "is a token that poses as the coin or as a major token",
    ADVERTISES: "is a token whose name advertises a site or a reward",
    DISGUISED: "is a token whose name has hidden or look-alike characters",
    SPRAYED: "is a token that sprayed itself on many accounts at once",
}


def observe(unit: Unit) -> pl.DataFrame:
    """Return a row for each transaction in which a spam token moved."""
    transfers = unit.facts["token_transfers"]
    named = transfers.join(_badly_named(unit.facts, unit.chain), on="token")
    found = pl.concat(rows.select("sign", "hash", "block_time", "token") for rows in (named, _sprayed(unit.facts)))
    return conform(found.unique().with_columns(address="token", role=pl.lit("token")), EVIDENCE)


def _badly_named(facts: Facts, chain: Chain) -> pl.DataFrame:
    moved = facts["tokens"].filter(among("token", facts["token_transfers"]["token"]))
    signs = [sign_in_name(*token, chain) for token in moved["token", "name", "symbol"].iter_rows()]
    return moved.select("token", sign=pl.Series(signs, dtype=pl.String)).drop_nulls("sign")


def _sprayed(facts: Facts) -> pl.DataFrame:
    """Only a token's author can make it hand out what the caller does not own. Anyone can send nothing of it."""
    transfers = facts["token_transfers"].lazy().filter(col("amount") != "0", pl.len().over("hash") >= MIN_RECEIVERS)
    calls = facts["transactions"].lazy().select("hash", token="to_address", caller="from_address")
    return (
        transfers.join(calls, on=["hash", "token"])
        .filter(col("from_address") != col("caller"))
        .group_by("hash", "block_time", "token", "amount")
        .agg(receivers=col("to_address").n_unique())
        .filter(col("receivers") >= MIN_RECEIVERS)
        .with_columns(sign=pl.lit(SPRAYED))
        .collect(engine="in-memory")
    )


def judge(evidence: pl.DataFrame, standings: Standings) -> pl.DataFrame:
    # Files of another chain may be read as this one's by mistake.
    major = [token for chain in KNOWN_CHAINS for token in major_tokens(chain)]
    steps = evidence.remove(among("address", standings.services) | among("address", major))
    return steps.with_columns(shows=col("sign").replace_strict(_SHOWS, return_dtype=pl.String))


DETECTOR = Detector(KIND, SIGNS, judge, observe, needs=("token_transfers",), link=None)
