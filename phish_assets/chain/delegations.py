"""EIP-7702 authorizations, by which an account hands its powers to a contract's code."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import DELEGATIONS, Facts

_CURVE_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
_MAGIC = b"\x05"
_SIGNED = pl.Schema({name: DELEGATIONS[name] for name in ("position", "signer", "delegate", "chain_id", "nonce")})


def decode_authorizations(rows: pl.DataFrame) -> Facts:
    """Return the `delegations` of transactions, each with the signer recovered from its signature.

    `rows` has hash, block_number, block_time, from_address and `authorization_list`: JSON text or a list of structs,
    with a node's names (chainId, yParity) or a dump's (chain_id, y_parity). An authorization that no chain would
    accept is left out, as the chain skips it too.
    """
    rows = rows.filter(pl.col("authorization_list").is_not_null())
    found = [
        (row, position, *signed)
        for row, authorizations in enumerate(rows["authorization_list"].to_list())
        for position, authorization in enumerate(_as_list(authorizations))
        if (signed := _recover(authorization))
    ]
    signers = pl.DataFrame(found, {"row": pl.UInt32(), **_SIGNED}, orient="row")
    transactions = rows.select(pl.col("^(hash|block_number|block_time)$"), sender="from_address")[signers["row"]]
    return Facts(delegations=conform(signers.hstack(transactions), DELEGATIONS))


def _as_list(authorizations: str | list[Any]) -> list[Any]:
    if not isinstance(authorizations, str):
        return authorizations
    try:
        parsed = json.loads(authorizations.strip() or "[]") or []
    except ValueError:
        parsed = None
    if not isinstance(parsed, list):
        raise ValueError(f"an authorization list is not a JSON list: {authorizations[:60]!r}")
    return parsed


def _recover(authorization: Any) -> tuple[str, str, int, int] | None:
    """Return an authorization's signer, delegate, chain id and nonce, or None if it is invalid."""
    import coincurve
    import rlp
    from eth_hash.auto import keccak

    try:
        chain_id = _number(authorization, "chainId", "chain_id")
        parity = _number(authorization, "yParity", "y_parity", "v")
        nonce, r, s = (_number(authorization, name) for name in ("nonce", "r", "s"))
        delegate = bytes.fromhex(authorization["address"].strip().lower().removeprefix("0x"))
        in_range = 0 <= chain_id < 2**63 and 0 <= nonce < 2**63 and 0 < r < _CURVE_ORDER and 0 < s <= _CURVE_ORDER // 2
        if not in_range or parity not in (0, 1) or len(delegate) != 20:
            return None
        digest = keccak(_MAGIC + rlp.encode([chain_id, delegate, nonce]))
        signature = r.to_bytes(32) + s.to_bytes(32) + bytes([parity])
        key = coincurve.PublicKey.from_signature_and_message(signature, digest, hasher=None)
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    return "0x" + keccak(key.format(compressed=False)[1:])[-20:].hex(), "0x" + delegate.hex(), chain_id, nonce


def _number(authorization: Mapping[str, Any], *names: str) -> int:
    for name in names:
        if (value := authorization.get(name)) is not None:
            return int(value, 0) if isinstance(value, str) else int(value)
    raise KeyError(names[0])
