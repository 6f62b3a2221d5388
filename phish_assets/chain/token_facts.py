"""The kinds of fact beyond plain payments: tokens, approvals, calls, contracts and delegations.

A uint256 is decimal text, since no numeric type holds it. A token is its contract's address.
"""

from functools import cache

import polars as pl

from phish_assets.chain.facts import BASIC_KINDS, COVERAGE, TIME, WEI, Kind

_TEXT = pl.String()
_IN_A_TRANSACTION = {"hash": _TEXT, "block_number": pl.Int64(), "block_time": TIME}
_HASH, _OCCURRENCE = pl.col("hash"), pl.col("occurrence")
_LOG = [_HASH, pl.col("log_index")]
_TIME_IF_UNHASHED = pl.when(_HASH.is_null()).then("block_time")

KINDS = dict(BASIC_KINDS)  # every kind of fact, by name


def _leading_digits(amount: pl.Expr) -> pl.Expr:
    """Return a number that amounts share if they begin with the same digits, whatever their unit or rounding."""
    return (amount.cast(pl.Float64, strict=False).log10() * 1e3).round().cast(pl.Int64, strict=False) % 1000


def _as_known(amount: pl.Expr, exact: str) -> list[pl.Expr]:
    """Return what orders amounts, and tells them apart as far as their digits can be trusted."""
    size = amount.cast(pl.Float64, strict=False)
    return [pl.when(exact).then(size).otherwise(size.round_sig_figs(6)), pl.when(exact).then(amount)]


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
# Some sources give an ERC-721's id as its amount, and some scale amounts by decimals that we may not know.
_IS_1155 = pl.col("standard").eq_missing("erc1155")
_QUANTITY = pl.coalesce(pl.when(~_IS_1155).then("token_id"), "amount", "whole_units")
_BATCH_ENTRY = pl.when(_IS_1155).then(pl.concat_str("token_id", "amount", "occurrence", separator=" "))
KINDS["token_transfers"] = Kind(
    TOKEN_TRANSFERS,
    "Transfers of ERC-20 tokens and NFTs, as their contracts reported them. Any contract can report anything.",
    shown=["block_time", "standard", "amount", "token"],
    parties=["from_address", "to_address"],
    group=["hash"],
    key=[*_LOG, _BATCH_ENTRY.fill_null("")],  # one log can hold a batch
    alike=[
        *map(pl.col, ["token", "from_address", "to_address"]),
        pl.when(_IS_1155).then("token_id"),
        _leading_digits(_QUANTITY),
        _TIME_IF_UNHASHED,
    ],
    order=_as_known(_QUANTITY, "amount_exact"),
    twins=[*_as_known(_QUANTITY, "amount_exact"), _OCCURRENCE],
    notation=[pl.col("amount").is_null(), pl.col("amount_exact")],
    priority=[pl.col("amount").is_null(), ~pl.col("amount_exact"), pl.col("standard").is_null()],
    picks={"whole_units": pl.when(pl.col("amount").count() == 0).then(pl.col("whole_units").first())},
)

# Names and symbols are whatever the token's author chose: hostile text.
TOKENS = pl.Schema({"token": _TEXT, "name": _TEXT, "symbol": _TEXT, "decimals": pl.Int32()})
KINDS["tokens"] = Kind(
    TOKENS,
    "Each token contract's name, symbol and decimals, as its author chose them.",
    shown=["symbol", "decimals", "token"],
    required=["token"],
    group=["token"],
    key=[pl.col("token")],
)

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
KINDS["internal_transfers"] = Kind(
    INTERNAL_TRANSFERS,
    "ETH that contracts moved while a transaction ran, which no list of transactions shows.",
    shown=["block_time", "value_wei", "to_address"],
    required=["value_wei"],
    parties=["from_address", "to_address"],
    group=["hash"],
    alike=[pl.col("from_address"), pl.col("to_address"), _leading_digits(pl.col("value_wei")), _TIME_IF_UNHASHED],
    twins=[*_as_known(pl.col("value_wei"), "value_exact"), pl.col("failed").fill_null(False), _OCCURRENCE],
    notation=[pl.col("value_exact")],
    priority=[~pl.col("value_exact"), pl.col("failed").is_null()],
)

# As logs report them. Those that only call data shows are in `call_actions`.
APPROVALS = pl.Schema(
    {
        **_IN_A_TRANSACTION,
        "log_index": pl.Int32(),
        "token": _TEXT,
        "kind": _TEXT,  # approve, approve_all, permit2, or execution: a smart account ran, at `spender`'s call
        "owner": _TEXT,
        "spender": _TEXT,
        "amount": _TEXT,  # 0 revokes; 1 grants an NFT or a whole collection
        "token_id": _TEXT,
        "expires": TIME,
        "occurrence": pl.Int32(),
    }
)
KINDS["approvals"] = Kind(
    APPROVALS,
    "Owners' permissions for another account to spend their tokens or NFTs, as logs reported them.",
    shown=["block_time", "kind", "spender"],
    parties=["owner", "spender"],
    group=["hash"],
    key=_LOG,
    alike=[*map(pl.col, ["token", "kind", "owner", "spender", "amount", "token_id"]), _TIME_IF_UNHASHED],
    twins=[_OCCURRENCE],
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
        "gas_used": pl.Int64(),
        "selector": _TEXT,  # 0x and eight digits
        "method": _TEXT,  # as the export names it
        "input_bytes": pl.Int32(),  # how much call data the source held
    }
)
_LESS_CALL_DATA = -pl.col("input_bytes")
KINDS["calls"] = Kind(
    CALLS,
    "Which function of which contract each transaction called.",
    shown=["block_time", "selector", "method", "to_address"],
    parties=["from_address", "to_address"],
    group=["hash"],
    key=[_HASH],
    priority=[_LESS_CALL_DATA],
)

# The transfers and approvals that a transaction's call data asks for, also inside multicalls.
CALL_ACTIONS = pl.Schema(
    {
        **_IN_A_TRANSACTION,
        "position": pl.Int32(),  # with `hash`, the key
        "caller": _TEXT,  # the transaction's sender
        "contract": _TEXT,  # the transaction's receiver
        "action": _TEXT,  # one of those in `functions`, free_sale, or execute: the smart account `owner` ran
        "nested": pl.Boolean(),
        "token": _TEXT,
        "owner": _TEXT,  # whose tokens
        "receiver": _TEXT,  # of the tokens, or of the approval
        "amount": _TEXT,  # the id of an ERC-721, where the call does not say that it is one
        "token_id": _TEXT,
        "failed": pl.Boolean(),
        "input_bytes": pl.Int32(),  # how much call data this was decoded from
    }
)
KINDS["call_actions"] = Kind(
    CALL_ACTIONS,
    "The token transfers, approvals and permits that call data asked for, also inside multicalls.",
    shown=["block_time", "action", "nested", "receiver"],
    parties=["caller", "contract", "owner", "receiver"],
    group=["hash"],
    key=[_HASH, pl.col("position")],
    # A later release may decode another action at the same position, so an action is taken whole, from the newest.
    priority=[_LESS_CALL_DATA, -pl.col("crawl_date").cast(pl.Int32)],
    picks={name: pl.col(name).first() for name in ("token", "owner", "receiver", "amount", "token_id")},
)

CREATIONS = pl.Schema({**_IN_A_TRANSACTION, "address": _TEXT, "creator": _TEXT})
KINDS["creations"] = Kind(
    CREATIONS,
    "Who created each contract.",
    shown=["block_time", "address", "creator"],
    required=["address"],
    parties=["address", "creator"],
    group=["address"],
    key=[pl.col("address")],
)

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
KINDS["delegations"] = Kind(
    DELEGATIONS,
    "EIP-7702 authorizations, by which an account hands its behaviour to a contract's code.",
    shown=["block_time", "signer", "delegate"],
    parties=["sender", "signer", "delegate"],
    group=["hash"],
    key=[_HASH, pl.col("position")],
)

# Which accounts' own rows of a kind other than transactions a source delivered.
FACT_COVERAGE = pl.Schema({"kind": _TEXT, **COVERAGE})
KINDS["fact_coverage"] = Kind(FACT_COVERAGE, required=["kind", "address", "complete"], parties=["address"])

MERGED = [name for name, kind in KINDS.items() if kind.group]


class Facts(dict[str, pl.DataFrame]):
    """Rows by kind of fact. A kind that was not collected reads as a frame without rows."""

    def __missing__(self, kind: str) -> pl.DataFrame:
        return _no_rows(kind).clone()


@cache
def _no_rows(kind: str) -> pl.DataFrame:
    return KINDS[kind].schema.to_frame()
