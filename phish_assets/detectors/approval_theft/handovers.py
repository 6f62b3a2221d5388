"""What owners are tricked into signing themselves: a batch that empties the wallet, or a change of who controls it."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl
from polars import col

from phish_assets.chain.known_contracts import SHARED_CONTRACTS
from phish_assets.chain.tokens import DUST_USD
from phish_assets.chain.wallets import SAFE_CALLS, WALLET_CALLS
from phish_assets.detectors.approval_theft.takings import NOBODY, is_drainers_share, takes_something, takings
from phish_assets.detectors.detector import Unit
from phish_assets.detectors.expressions import first_of, is_vanity, with_nearest
from phish_assets.frames import among

HANDOVER_SIGNS = ["batch_given", "control_given", "module_payout"]
MANY_GIVERS = 3
TAKEN_WITHIN = timedelta(days=1)
_BULK_TRANSFER = "0x32389b71"
_BATCHES = [_BULK_TRANSFER, *(f"0x{selector}" for selector in WALLET_CALLS)]
_FROM_MODULE = [f"0x{selector}" for selector in SAFE_CALLS[1:]]
_moved = takes_something & col("happened").ne_missing(False) & (col("usd").fill_null(DUST_USD) >= DUST_USD)


def observe_handovers(unit: Unit) -> Iterator[pl.DataFrame]:
    """Yield the batches that give several assets away, the changes of control, and what modules pay themselves."""
    calls, effects = unit.facts["calls"], unit.effects
    to_itself = col("from_address") == col("to_address")  # how an account with EIP-7702 code sends a batch
    batches = calls.filter(to_itself | among("selector", _BATCHES))["hash"]
    if len(batches) and (given := _batched(effects.filter(among("hash", batches)))).height:
        yield given.with_columns(sign=pl.lit("batch_given"), address="counterparty", caller="sender")
    asked = (
        unit.facts["call_actions"]
        .filter(col("failed").ne_missing(True), action="takeover")
        .remove(among("receiver", NOBODY))
    )
    # A wallet that changes itself is the one at stake, and otherwise whoever gives a contract away.
    yield asked.drop_nulls("owner").select(
        "hash", "block_time", sign=pl.lit("control_given"), address="receiver", victim="owner", contract="token"
    )
    modules = pl.concat(
        [
            unit.facts["approvals"].filter(kind="execution").select("hash", from_address="owner", module="spender"),
            calls.filter(among("selector", _FROM_MODULE)).select(
                "hash", from_address="to_address", module="from_address"
            ),
        ]
    ).unique()
    effects = effects.filter(among("hash", modules["hash"]))
    if (paid := effects.join(modules, on=["hash", "from_address"]).filter(_moved)).height:
        paid = takings(paid, effects).filter(~col("repaid"), col("gift").is_null(), col("credible").ne_missing(False))
        to_itself = (col("counterparty") == col("module")) | (col("counterparty") == col("sender"))
        # A shared module, such as that for allowances, pays its delegates at the owners' wish.
        is_own_wish = (col("consent") != "execution") | col("nested").eq_missing(False)
        is_theft = (to_itself & ~is_own_wish) | is_drainers_share
        yield paid.filter(is_theft).with_columns(sign=pl.lit("module_payout"), address="module", caller="sender")


def _batched(effects: pl.DataFrame) -> pl.DataFrame:
    """Return what an owner's batch gave away, where one receiver got several assets of it."""
    own = effects.filter(_moved, (col("from_address") == col("sender")) | (col("from_address") == col("contract")))
    several = pl.struct("asset", "token_id").n_unique().over("hash", "from_address", "to_address") > 1
    own = own.filter(several, ~among("to_address", SHARED_CONTRACTS), col("to_address") != col("contract"))
    if own.is_empty():
        return own
    return takings(own, effects).filter(~col("repaid"), col("gift").is_null())


def judged_handovers(evidence: pl.DataFrame, suspects: pl.Series, trusted: pl.Series) -> pl.DataFrame:
    """Return the handovers that show a theft, each with its `sign`, and the other batches as unexplained."""
    rows = evidence.filter(among("sign", HANDOVER_SIGNS))
    is_suspect = among("address", suspects) | is_vanity("address")
    # Moving to a new wallet looks like one such batch, and exchanges empty their own smart accounts so.
    givers = col("victim").filter(col("victim") == col("caller")).n_unique().over("address")
    split_alike = col("asset").filter(is_drainers_share).n_unique().over("hash", "address", "percent") > 1
    batches = rows.filter(sign="batch_given").with_columns(
        way=pl.lit("batch"),
        sign=first_of(
            drainer_split=split_alike & (col("victim") == col("caller")) & (col("percent") != 50),
            taken_by_suspect=is_suspect,
            many_batches=(givers >= MANY_GIVERS) & ~among("address", trusted),
            unexplained=col("victim") == col("caller"),
        ),
    )
    control = rows.filter(sign="control_given").with_columns(way=pl.lit("control"))
    enabled = control.select("address", "victim", "block_time", just_enabled=True)
    payouts = with_nearest(rows.filter(sign="module_payout"), enabled, "address", "victim", within=TAKEN_WITHIN)
    payouts = payouts.with_columns(
        way=pl.lit("module"),
        sign=first_of(taken_by_suspect=is_suspect, drained_after_takeover=col("just_enabled")),
    ).drop("just_enabled")
    judged = [
        batches.with_columns(role=pl.lit("receiver")),
        control.filter(is_suspect).with_columns(sign=pl.lit("taken_by_suspect"), role=pl.lit("controller")),
        payouts.with_columns(role=pl.lit("controller")),
        payouts.filter(col("counterparty") != col("address"), col("usd") >= DUST_USD).with_columns(
            address="counterparty", role=pl.lit("receiver")
        ),
    ]
    return pl.concat(judged).drop_nulls("sign")
