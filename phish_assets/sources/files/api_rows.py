"""Rows of an explorer's API as facts. The action fixes the format, so nothing is guessed."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.token_facts import Facts
from phish_assets.errors import PhishError
from phish_assets.sources.files.formats.layouts import Layout
from phish_assets.sources.files.formats.mappings import NFTTX, TOKENTX, TXLIST, TXLISTINTERNAL
from phish_assets.sources.files.rows.cells import parse_cells
from phish_assets.sources.files.rows.kinds import ROWS_OF, facts_of

_COMMON = {"hash": "hash", "block": "blockNumber", "time": "timeStamp", "sender": "from", "receiver": "to"}
_PAYMENT = _COMMON | {"amount": "value", "created": "contractAddress", "failed": "isError"}
_CALL = {"gas_price": "gasPrice", "gas_used": "gasUsed", "input": "input", "nonce": "nonce", "function": "functionName"}
_TOKEN = _COMMON | {
    "token": "contractAddress",
    "token_name": "tokenName",
    "symbol": "tokenSymbol",
    "token_id": "tokenID",
}
_ACTIONS = {
    "txlist": (TXLIST, _PAYMENT | _CALL),
    "txlistinternal": (TXLISTINTERNAL, _PAYMENT | {"trace_type": "type", "call_type": "callType"}),
    "tokentx": (TOKENTX, _TOKEN | {"quantity": "value", "decimals": "tokenDecimal"}),
    "tokennfttx": (NFTTX, _TOKEN),
    "token1155tx": (NFTTX, _TOKEN | {"quantity": "tokenValue"}),
}


def facts_from_api_rows(action: str, rows: Sequence[Mapping[str, Any]], chain: Chain = MAINNET) -> Facts:
    """Return the facts in the rows that Etherscan or Blockscout gave for an action. A bad row raises a PhishError."""
    format, keys = _ACTIONS[action]
    layout = Layout(format, tuple(keys.values()), {name: position for position, name in enumerate(keys)})
    texts = {name: [row.get(key) for row in rows] for name, key in keys.items()}
    texts["hash"] = [row.get("hash") or row.get("transactionHash") for row in rows]  # Blockscout's internal rows
    cells = pl.DataFrame(texts, dict.fromkeys(keys, pl.String), strict=False).with_row_index("line", 1)
    parsed = parse_cells(cells.with_columns(file=pl.lit(0, pl.UInt32)), layout, {"chain": chain})
    typed = ROWS_OF[format.holds](parsed, chain)
    cause = pl.coalesce("cause", pl.when(pl.col("hash").is_null()).then(pl.lit("hash has no value.")))
    for line, why in typed[format.holds].select("line", cause).drop_nulls().iter_rows():
        raise PhishError(f"row {line}: {why}")
    return Facts({kind: facts.drop("account", strict=False) for kind, facts in facts_of(typed, chain).items()})
