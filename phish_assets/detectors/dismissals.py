"""What a dismissal covers: the findings that stood against the address when it was given."""

import polars as pl
from polars import col

from phish_assets.detectors.finding import steps_of
from phish_assets.detectors.payment_scam.detector import SCAM_LIKE
from phish_assets.detectors.registry import LINKED
from phish_assets.detectors.standings import Standings
from phish_assets.frames import among

ANY_KIND = "*"  # known of an address that was dismissed before the store held anything about it


def charges(findings: pl.DataFrame) -> pl.DataFrame:
    """Return a `charge` for each kind of finding against an `address`, and for each loss, which has a `block_time`.

    The payment model judges an account as a whole, so one more payment to it is no new charge.
    """
    findings = findings.remove(col("minor").fill_null(False) | (col("kind") == LINKED))
    losses = steps_of(findings).drop_nulls("amount").remove(sign=SCAM_LIKE.name)
    loss = pl.concat_str("kind", pl.coalesce("hash", col("block_time").cast(pl.String)), separator=" ")
    each = [
        findings.select("address", charge="kind", is_loss=False),
        losses.select("address", "block_time", charge=loss, is_loss=True),
    ]
    return pl.concat(each, how="diagonal").drop_nulls("charge")


def reopened_by(standings: Standings, findings: pl.DataFrame) -> Standings:
    """Return the standings without the dismissals that did not know of these findings."""
    if standings.dismissals.is_empty():
        return standings
    against = findings.filter(among("address", standings.dismissals["address"]))
    if against.is_empty():
        return standings
    known = col("known")
    was_known = known.list.contains(col("charge")) | (known.list.contains(ANY_KIND) & ~col("is_loss"))
    # Where nothing was noted, as by earlier releases, it covers what had happened on the chain by then.
    is_covered = pl.coalesce(was_known, col("block_time") <= col("stated_at"), True)
    news = charges(against).join(standings.dismissals, on="address").remove(is_covered)
    return standings.reopening(news["address"], "new evidence")
