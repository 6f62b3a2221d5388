"""The shapes of facts beyond plain payments: tokens, approvals, calls, contracts and delegations.

A uint256 is decimal text, since no numeric type holds it. A token is its contract's address.
"""

import polars as pl

from phish_assets.chain.facts import SCHEMAS, TIME, WEI

_TEXT = pl.String()
_IN_A_TRANSACTION = {"hash": _TEXT, "block_number": pl.Int64(), "block_time": TIME}

TOKEN_TRANSFERS = pl.Schema(
    {
        **_IN_A_TRANSACTION,
        "log_index": pl.Int32(),  # null if the source gives none
        "token": _TEXT,
        "standard": _TEXT,  # erc20, erc721 or erc1155; null if the source does not tell the first two apart
        "from_address": _TEXT,
        "to_address": _TEXT,
        "amount": _TEXT,  # in base units, and 1 for an ERC-721; null if only `whole_units` is known
        "token_id": _TEXT,
        "whole_units": _TEXT,  # as an export scaled the amount, while the token's decimals are unknown
        "amount_exact": pl.Boolean(),  # false if the amount went through a float
        "occurrence": pl.Int32(),  # 1, 2, ... among a transaction's identical transfers
    }
)

# Names and symbols are whatever the token's author chose: hostile text.
TOKENS = pl.Schema({"token": _TEXT, "name": _TEXT, "symbol": _TEXT, "decimals": pl.Int32()})

INTERNAL_TRANSFERS = pl.Schema(
    {
        **_IN_A_TRANSACTION,
        "from_address": _TEXT,
        "to_address": _TEXT,
        "value_wei": WEI,
        "value_exact": pl.Boolean(),
        "failed": pl.Boolean(),
        "occurrence": pl.Int32(),  # 1, 2, ... among a transaction's identical transfers
    }
)

# As logs report them. Those that only call data shows are in `call_actions`.
APPROVALS = pl.Schema(
    {
        **_IN_A_TRANSACTION,
        "log_index": pl.Int32(),
        "token": _TEXT,
        "kind": _TEXT,  # approve, approve_all or permit2
        "owner": _TEXT,
        "spender": _TEXT,
        "amount": _TEXT,  # 0 revokes; 1 grants an NFT or a whole collection
        "token_id": _TEXT,
        "expires": TIME,
        "occurrence": pl.Int32(),
    }
)

# One row for each transaction that has call data or a method's name.
CALLS = pl.Schema(
    {
        **_IN_A_TRANSACTION,
        "from_address": _TEXT,
        "to_address": _TEXT,
        "nonce": pl.Int64(),
        "value_wei": WEI,
        "failed": pl.Boolean(),
        "selector": _TEXT,  # 0x and eight digits
        "method": _TEXT,  # as the export names it
        "input_bytes": pl.Int32(),  # how much call data the source held
    }
)

# The transfers and approvals that a transaction's call data asks for, also inside multicalls.
CALL_ACTIONS = pl.Schema(
    {
        **_IN_A_TRANSACTION,
        "position": pl.Int32(),  # with `hash`, the key
        "caller": _TEXT,  # the transaction's sender
        "contract": _TEXT,  # the transaction's receiver
        "action": _TEXT,  # transfer, transfer_from, approve, approve_all or permit
        "nested": pl.Boolean(),
        "token": _TEXT,
        "owner": _TEXT,  # whose tokens
        "receiver": _TEXT,  # of the tokens, or of the approval
        "amount": _TEXT,  # the id of an ERC-721, where the call does not say that it is one
        "token_id": _TEXT,
        "failed": pl.Boolean(),
    }
)

CREATIONS = pl.Schema({**_IN_A_TRANSACTION, "address": _TEXT, "creator": _TEXT})

# EIP-7702 authorizations.
DELEGATIONS = pl.Schema(
    {
        **_IN_A_TRANSACTION,
        "position": pl.Int32(),  # with `hash`, the key
        "sender": _TEXT,  # of the transaction
        "signer": _TEXT,  # recovered from the signature
        "delegate": _TEXT,  # the zero address revokes
        "chain_id": pl.Int64(),  # 0 is valid on every chain
        "nonce": pl.Int64(),
    }
)

# Which accounts' own rows of a kind other than transactions a source delivered.
FACT_COVERAGE = pl.Schema({"kind": _TEXT, **SCHEMAS["coverage"]})

_SCHEMAS = SCHEMAS | {
    "token_transfers": TOKEN_TRANSFERS,
    "tokens": TOKENS,
    "internal_transfers": INTERNAL_TRANSFERS,
    "approvals": APPROVALS,
    "calls": CALLS,
    "call_actions": CALL_ACTIONS,
    "creations": CREATIONS,
    "delegations": DELEGATIONS,
    "fact_coverage": FACT_COVERAGE,
}


class Facts(dict[str, pl.DataFrame]):
    """Rows by kind of fact. A kind that was not collected reads as a frame without rows."""

    def __missing__(self, kind: str) -> pl.DataFrame:
        return _SCHEMAS[kind].to_frame()
