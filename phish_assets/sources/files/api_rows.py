"""Rows of an explorer's API as facts. The action fixes the format, so nothing is guessed."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from phish_assets.chain.facts import TRANSACTIONS
from phish_assets.chain.token_facts import Facts
from phish_assets.errors import PhishError
from phish_assets.sources.files.cells import parse_cells
from phish_assets.sources.files.formats import TXLIST, Layout
from phish_assets.sources.files.transactions import transaction_rows

_COMMON = {"hash": "hash", "block": "blockNumber", "time": "timeStamp", "sender": "from", "receiver": "to"}
_PAYMENT = _COMMON | {"amount": "value", "created": "contractAddress", "failed": "isError"}
_ACTIONS = {"txlist": (TXLIST, _PAYMENT | {"gas_price": "gasPrice", "gas_used": "gasUsed", "input": "input"})}


def facts_from_api_rows(action: str, rows: Sequence[Mapping[str, Any]]) -> Facts:
    """Return the facts in the rows that Etherscan or Blockscout gave for an action. A bad row raises a PhishError."""
    format, keys = _ACTIONS[action]
    layout = Layout(format, tuple(keys.values()), {name: position for position, name in enumerate(keys)})
    texts = {name: [row.get(key) for row in rows] for name, key in keys.items()}
    cells = pl.DataFrame(texts, dict.fromkeys(keys, pl.String), strict=False).with_row_index("line", 1)
    typed = transaction_rows(parse_cells(cells.with_columns(file=pl.lit(0, pl.UInt32)), layout, {}))
    cause = pl.coalesce("cause", pl.when(pl.col("hash").is_null()).then(pl.lit("hash has no value.")))
    for line, why in typed.select("line", cause).drop_nulls().iter_rows():
        raise PhishError(f"row {line}: {why}")
    return Facts(transactions=typed.with_columns(occurrence=pl.lit(None, pl.Int32)).select(*TRANSACTIONS))
