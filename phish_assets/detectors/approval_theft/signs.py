"""What the detector observes, and the signs by which it accuses."""

import polars as pl

from phish_assets.detectors.detector import Sign

# Observations accuse nobody by themselves. Weak ones are kept no longer than what may excuse them.
OBSERVATIONS = [
    Sign("marked_pull", "A pull that bears a drainer's mark: a split, a vanity address or an order at no price."),
    Sign("plain_pull", "A pull by a young account, for which the owner got no fair return.", brief=True),
    Sign("routine_pull", "Such a pull by an account that has sent thousands of transactions.", minor=True),
    Sign("approval_given", "An owner approved the address.", minor=True),
    Sign("many_unused", "Many independent owners had approved the address, and few had used it.", brief=True),
    Sign("approval_used", "An owner went on to use such an approval.", minor=True),
    Sign("long_history", "The account's own history shows that it is not new."),
    Sign("fair_return", "A user gave the address a token, and got something back.", minor=True),
    Sign("gas_top_up", "The address paid for an owner's gas before a pull.", minor=True),
    Sign("own_history", "The history of a party to a pull is held."),
    Sign("outflow", "An account's own history shows an asset leave without its consent."),
    Sign("batch_given", "An owner's own batch gave the address several assets for nothing.", brief=True),
    Sign("control_given", "The address was made the owner, a module or the code of a contract.", brief=True),
    Sign("module_payout", "A wallet's module paid the wallet's assets to itself or to its caller.", brief=True),
]
# The strongest comes first.
ACCUSATIONS = [
    Sign("drainer_split", "An owner's token went to two or three receivers in round shares, for nothing.", 0.97),
    Sign("pull_with_listed", "A listed address took part in a pull.", 0.95),
    Sign("vanity_puller", "The caller or receiver of a pull begins and ends with four zeros.", 0.93),
    Sign("free_order", "A marketplace order paid its signer next to nothing.", 0.9),
    Sign("wrapped_pull", "A pull inside another call sent the tokens past that contract.", 0.9),
    Sign("many_owners", "One spender took from many owners, who got nothing back.", 0.9),
    Sign("taken_by_suspect", "An owner's asset, or control of its wallet, went to a known suspect.", 0.9),
    Sign("many_approvals", "Many owners approved a young account, which then pulled for nothing.", 0.8),
    Sign("permit_or_nft_pull", "A young account used a permit for itself, used Permit2, or pulled an NFT.", 0.8),
    Sign("drained_after_approval", "An owner approved a stranger, and lost the asset at once or wholly.", 0.8),
    Sign("drained_after_takeover", "A wallet's new module took its assets within a day.", 0.8),
    Sign("many_batches", "Several owners each signed a batch that gave it their assets for nothing.", 0.7),
    Sign("new_puller", "An account with few transactions pulled something of value.", 0.7),
    Sign("unbought_sales", "An account sold tokens or NFTs that it never bought.", 0.7),
    Sign("drained_by_signature", "An owner's asset left through Permit2 or a marketplace, unpaid.", 0.6),
    Sign("unused_approvals", "Many owners with a past approved a new account, and did not go on to use it.", 0.6),
    # What a stranger can stage for the price of gas, or an honest deal can look like, raises no alert.
    Sign("unused_by_new_keys", "As `unused_approvals`, but few of the owners have a past.", 0.6, minor=True),
    Sign("drained_or_sold", "A holding left through Permit2, and a price in coin would be unseen.", 0.6, minor=True),
    Sign("named_receiver", "A theft names it as a receiver, in a way that a stranger could feign.", 0.6, minor=True),
]
UNEXPLAINED = Sign("unexplained", "An outflow that may be a theft or its owner's wish.")
SIGNS = [*OBSERVATIONS, *ACCUSATIONS, UNEXPLAINED]
SCORES = {sign.name: sign.score for sign in ACCUSATIONS}

DETAILS = {
    # Of a pull: direct, nested, wallet, permit, nested_permit, order or log.
    # Of an outflow: what the history makes of it.
    "way": pl.String(),
    "caller": pl.String(),
    "contract": pl.String(),  # of an outflow, the spender that its owner had approved
    "nonce": pl.Int64(),
    "usd": pl.Float64(),
    "nft": pl.Boolean(),
    "percent": pl.Float64(),  # the receiver's share of a split
    "happened": pl.Boolean(),
    "doubt": pl.String(),  # what could make it honest
    "count": pl.Int64(),
}


def for_each_role(rows: pl.DataFrame, **roles: str) -> pl.DataFrame:
    """Return the rows once for each role, with the `address` from that role's column where it has one."""
    named = (rows.with_columns(address=column, role=pl.lit(role)) for role, column in roles.items())
    return pl.concat(named).drop_nulls("address")
