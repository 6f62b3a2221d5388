"""JSON, JSON Lines and YAML: API replies, node replies and public lists, flattened into records."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from phish_assets.sources.files.formats import INTERNAL, TOKENS, recognise
from phish_assets.sources.files.inputs import check_size
from phish_assets.sources.files.report import Unreadable, Unwanted
from phish_assets.sources.files.table import Table

MAX_JSON_BYTES = 512 * 2**20
MAX_YAML_BYTES = 32 * 2**20
NO_TRANSACTIONS = ("blockNumber", "timeStamp", "hash", "from", "to", "value", "isError")

Record = dict[str, Any]
# Numbers stay text, so that no amount passes through a float.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_SPACE = re.compile(r"\s*")


def json_table(data: bytes) -> Table:
    check_size(len(data), MAX_JSON_BYTES)
    documents = list(_json_documents(data.decode("utf-8-sig", errors="replace")))
    if len(documents) == 1:
        return _table(list(enumerate(_records(documents[0][1]), 1)), "record")
    return _table([(line, record) for line, document in documents for record in _records(document)], "line")


def yaml_table(data: bytes) -> Table:
    import yaml

    check_size(len(data), MAX_YAML_BYTES)
    try:
        # The base loader builds only text, lists and mappings, and leaves an unquoted 0x... as it is.
        document = yaml.load(data, yaml.CBaseLoader)
    except yaml.YAMLError as error:
        raise Unreadable(f"is not valid YAML: {' '.join(str(error).split())}") from error
    return _table(list(enumerate(_records(document), 1)), "record")


def _json_documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line: one for JSON, many for JSON Lines or joined files."""
    line, start, end = 1, 0, 0
    while (following := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, following), following
        try:
            document, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise Unreadable(f"is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}.") from error
        except RecursionError as error:
            raise Unreadable("is nested too deeply to be an export.") from error
        yield line, document


def _records(document: Any) -> Iterator[Record]:
    if isinstance(document, list):
        for entry in document:
            yield from _records(entry)
    elif not isinstance(document, dict):
        yield {"address": document}
    elif "result" in document or ("error" in document and "jsonrpc" in document):
        yield from _records(_result(document))
    elif "parentHash" in document and isinstance(document.get("transactions"), list):
        if not all(isinstance(transaction, dict) for transaction in document["transactions"]):
            raise Unreadable("is a block with only its transactions' hashes. Ask the node for full transactions.")
        yield from (entry | {"rpc_block_time": document.get("timestamp")} for entry in document["transactions"])
    elif "category" in document and "url" in document:
        coins = document.get("addresses")
        for record in _records(coins.get("ETH") or [] if isinstance(coins, dict) else []):
            yield record | {"scamdb_category": document["category"], "note": document.get("name")}
    elif document and all(name[:2] == "0x" for name in document):
        yield from (_keyed_by_address(address, entry) for address, entry in document.items())
    elif wrapped := [
        name for name in ("rows", "transactions", "address", "addresses", "data") if _lists(document, name)
    ]:
        yield from _records(document[wrapped[0]])
    elif document and all("." in name and _lists(document, name) for name in document):
        yield from ({"address": address, "note": site} for site, listed in document.items() for address in listed)
    elif document and all(isinstance(column, dict) and "0" in column for column in document.values()):
        # What pandas' to_json() writes by default: each column maps the index to its cells.
        index = next(iter(document.values()))
        yield from ({name: column.get(row) for name, column in document.items()} for row in index)
    else:
        yield document


def _lists(document: Record, name: str) -> bool:
    return isinstance(document.get(name), list)


def _keyed_by_address(address: str, entry: Any) -> Record:
    if not isinstance(entry, dict):
        return {"address": address, "label": entry}
    if _lists(entry, "labels"):
        return {"address": address, "note": entry.get("name"), "account_tags": " ".join(map(str, entry["labels"]))}
    return entry | {"address": address}


def _result(reply: Record) -> Any:
    """What an explorer, a node or Dune's API answered."""
    result, message = reply.get("result"), str(reply.get("message")).lower()
    if result == [] and ("token" in message or "internal" in message):
        raise Unwanted(TOKENS if "token" in message else INTERNAL)
    if isinstance(result, list | dict):
        return result
    if reply.get("status") == "0" or "error" in reply:
        raise Unreadable(
            f"is a saved error, not data: {str(reply.get('error') or result or reply.get('message'))[:200]}"
        )
    raise Unreadable("is a reply that holds a single value, not transactions.")


def _table(records: list[tuple[int, Record]], counted_in: str) -> Table:
    layout = recognise(tuple(dict.fromkeys(name for _, record in records for name in record)) or NO_TRANSACTIONS)
    columns = {
        name: pl.Series([_cell(record.get(layout.header[position])) for _, record in records], dtype=pl.String)
        for name, position in layout.positions.items()
    }
    lines = pl.Series([line for line, _ in records], dtype=pl.UInt32)
    cells = pl.DataFrame({"line": lines} | columns)
    # Unlike a blank line in a table, a record with none of the fields is something else that we were given.
    foreign = pl.all_horizontal(pl.col(*columns).is_null())
    flaw = pl.when(foreign).then(pl.lit("it has none of the fields that the other records have."))
    return Table(layout, cells.with_columns(flaw=flaw), counted_in)


def _cell(value: Any) -> str | None:
    if not isinstance(value, str):
        return None if value is None else json.dumps(value)
    return value if value.isascii() else value.encode(errors="replace").decode()  # JSON can escape half a character
