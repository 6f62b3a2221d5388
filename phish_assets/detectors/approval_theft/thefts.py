"""Which pulls are thefts. Exchanges, marketplaces and routers pull too, so a pull alone accuses nobody."""

import polars as pl
from polars import col

from phish_assets.chain.known_contracts import SHARED_CONTRACTS
from phish_assets.chain.tokens import PERMIT2, SUBSTANTIAL_USD
from phish_assets.detectors.approval_theft.pulls import PULL_SIGNS, by_vanity, is_busy, is_permit
from phish_assets.detectors.approval_theft.sweeps import SWEEPER_SHARE, with_sweeps
from phish_assets.detectors.approval_theft.takings import is_shared_out, is_split
from phish_assets.detectors.expressions import first_of, with_nearest
from phish_assets.frames import among

NEW_NONCE = 50
# How many owners make a drainer: in a caller's whole history, where blocks show their approvals, and otherwise.
MANY_IN_HISTORY, MANY_APPROVING, MANY_OWNERS = 2, 3, 5

_way, _direct = col("way"), ~col("nested")
_in_call_data = _way != "log"
_approved = col("approved_at").is_not_null()
# Only the owner's approval tells a pull in the logs from a contract's own payout.
_surely_pulled = _in_call_data | _approved
_leaves_contract = col("counterparty") != col("contract")
# Weak signs count only where nothing points to an honest reason.
_unexcused = col("doubt").is_null() & ~col("sweep") & ~col("established")
_young = _unexcused & ~is_busy
# An exchange's sweep fails now and then, so one attempt that took nothing accuses only by a drainer's mark.
_may_have_taken = col("happened").ne_missing(False)


def thefts(
    evidence: pl.DataFrame, reputations: pl.DataFrame, held: pl.Series, listed: pl.Series, services: pl.Series
) -> pl.DataFrame:
    """Return the pulls that show a sign of theft, each with the strongest such `sign`."""
    pulls = evidence.filter(among("sign", PULL_SIGNS)).drop("address", "role", "sign", "account").unique()
    pulls = pulls.with_columns(nested=~_way.is_in(["direct", "permit"]))
    pulls = pulls.remove(_is_puller(services) | among("counterparty", services))
    pulls = _believed(with_sweeps(_with_approvals(pulls, evidence), evidence), held, listed)
    pulls = pulls.with_columns(established=_is_puller(reputations.filter("established")["address"]))
    with_listed = among("caller", listed) | among("counterparty", listed)
    is_much_approved = among("caller", reputations.filter(col("approvers") >= MANY_OWNERS)["address"])
    sign = first_of(
        drainer_split=_drainer_split(),
        pull_with_listed=among("contract", listed) | (with_listed & _surely_pulled),
        vanity_puller=by_vanity & _surely_pulled,
        free_order=(_way == "order") & col("doubt").ne_missing("returned"),
        wrapped_pull=_wrapped_pull(),
        many_owners=_many_owners(held),
        many_approvals=_young & _may_have_taken & _direct & _approved & ~col("topped_up") & is_much_approved,
        permit_or_nft_pull=_permit_or_nft_pull(),
        new_puller=_new_puller(),
    )
    pulls = pulls.with_columns(by_known_drainer=among("caller", listed) | by_vanity)
    return pulls.with_columns(sign=sign).drop_nulls("sign").remove(among("counterparty", SHARED_CONTRACTS))


def _is_puller(addresses: pl.Series) -> pl.Expr:
    return among("caller", addresses) | (col("nested") & among("contract", addresses))


def _with_approvals(pulls: pl.DataFrame, evidence: pl.DataFrame) -> pl.DataFrame:
    """Add when the owner had last approved the caller or the contract for that asset, if the evidence shows it."""
    given = evidence.filter(among("counterparty", pulls["victim"]), sign="approval_given")
    for party in ("caller", "contract"):
        named = {"victim": "counterparty", party: "address", f"{party}_approved": "block_time"}
        pulls = with_nearest(pulls, given.select("asset", "block_time", **named), "victim", "asset", party)
    return pulls.with_columns(approved_at=pl.max_horizontal("caller_approved", "contract_approved"))


def _believed(pulls: pl.DataFrame, held: pl.Series, listed: pl.Series) -> pl.DataFrame:
    """Drop what may be no pull at all."""
    # Any contract can emit any event, and can make whoever is lured into calling it seem the mover.
    is_real = _in_call_data | col("usd").is_not_null() | (_approved & ~among("caller", held))
    pulls = pulls.filter(is_real, (_way != "wallet") | _approved)
    is_claim = (col("counterparty") == col("caller")).any().over("hash")  # from a vault, perhaps less a fee
    return pulls.filter(_surely_pulled | ~is_claim | by_vanity | among("contract", listed))


def _drainer_split() -> pl.Expr:
    """A platform's payout has a round commission too, so a cut no larger than that is a weak sign."""
    by_share = is_split & (_in_call_data | ((_approved | ~is_busy) & ~col("established")))
    return by_share | (is_shared_out & (by_vanity | (_young & _surely_pulled & _may_have_taken)))


def _wrapped_pull() -> pl.Expr:
    """A router pulls into itself, and a busy relayer pays others in tokens but not in NFTs."""
    passes_contract = ((_way == "nested") & _leaves_contract & _unexcused).any().over("hash", "victim")
    return _in_call_data & passes_contract & _unexcused & _may_have_taken & (~is_busy | col("nft"))


def _many_owners(held: pl.Series) -> pl.Expr:
    counts = _unexcused & _surely_pulled & (_way != "nested_permit")
    owners = col("victim").filter(counts).n_unique()
    in_callers_history = among("caller", held) & (owners.over("caller") >= MANY_IN_HISTORY)
    in_contracts_history = ~_direct & among("contract", held) & (owners.over("contract", "caller") >= MANY_IN_HISTORY)

    spender = pl.when(_direct | among("contract", SHARED_CONTRACTS)).then("caller").otherwise("contract")
    paid_own_gas = col("victim").filter(counts & _approved & ~col("topped_up")).n_unique().over(spender)
    # A relayer's deposits into a contract look the same, and only logs tell whether their owners were repaid.
    surely_unpaid = _direct | (col("happened") & _approved)
    in_blocks = surely_unpaid & ((owners.over(spender) >= MANY_OWNERS) | (paid_own_gas >= MANY_APPROVING))
    # However busy it is, an exchange pays the gas of its deposit addresses.
    is_no_exchange = (paid_own_gas >= MANY_OWNERS) & (paid_own_gas >= SWEEPER_SHARE * owners.over(spender))
    by_young = _young & _surely_pulled & (in_callers_history | in_contracts_history | in_blocks)
    return by_young | (counts & surely_unpaid & is_no_exchange)


def _permit_or_nft_pull() -> pl.Expr:
    for_itself = is_permit & (col("counterparty") == col("caller"))  # a relayer submits permits for others
    return _young & _may_have_taken & _direct & (for_itself | (col("contract") == PERMIT2) | col("nft"))


def _new_puller() -> pl.Expr:
    is_new = col("nonce").fill_null(0) < NEW_NONCE
    hidden = (_way == "wallet") | (~_in_call_data & _approved & _leaves_contract)
    is_substantial = ~is_permit & (col("usd").fill_null(SUBSTANTIAL_USD) >= SUBSTANTIAL_USD)
    return _young & _may_have_taken & is_new & (_direct | hidden) & is_substantial
