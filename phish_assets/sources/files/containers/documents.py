"""JSON, JSON Lines and YAML: API replies, node replies and public lists, flattened into records."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from phish_assets.sources.files.containers.table import NO_TRANSACTIONS, Table, of_known_events
from phish_assets.sources.files.errors import Unreadable
from phish_assets.sources.files.formats.layouts import recognise

MAX_JSON_BYTES = 512 * 2**20
MAX_YAML_BYTES = 32 * 2**20
# What each mark takes in memory once parsed. An export takes six times its size, and `[{},{},...]` a hundred.
_PARSED_BYTES = {b"{": 200, b"[": 80, b",": 90}
_MOST_GROWTH, _HARMLESS_BYTES = 9, 300 * 2**20
_STREAMED = ("block", "transaction", "log", "token_transfer", "trace", "token", "contract")  # ethereum-etl's types
_NO_ROWS = {
    "token": (*NO_TRANSACTIONS, "contractAddress", "tokenDecimal"),
    "internal": (*NO_TRANSACTIONS, "traceId"),
    "logs": ("transactionHash", "blockNumber", "timeStamp", "address", "topics", "data"),
}
_NOTICE = "\0notice"  # the key of a record that is an explorer's word about its reply

Record = dict[str, Any]
# Numbers stay text, so that no amount passes through a float.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_SPACE = re.compile(r"\s*")


def json_tables(data: bytes) -> Iterator[Table]:
    _check_growth(data, _PARSED_BYTES)
    documents = list(_json_documents(data.decode("utf-8-sig", errors="replace")))
    if len(documents) == 1:
        return _tables(enumerate(_records(documents[0][1]), 1), "record")
    return _tables(((line, record) for line, document in documents for record in _records(document)), "line")


def yaml_tables(data: bytes) -> Iterator[Table]:
    import yaml

    _check_growth(data, dict.fromkeys((b"{", b"[", b",", b"- "), 300))
    try:
        # An alias repeats what it names, so a few of them can stand for billions of entries.
        events = yaml.parse(data, yaml.CBaseLoader) if re.search(rb"[\s\[,]\*\w", data) else ()
        if any(isinstance(event, yaml.AliasEvent) for event in events):
            raise Unreadable("uses YAML's aliases. Save it without them, or as JSON.")
        # The base loader builds only text, lists and mappings, and leaves an unquoted 0x... as it is.
        document = yaml.load(data, yaml.CBaseLoader)
    except yaml.YAMLError as error:
        raise Unreadable(f"is not valid YAML: {' '.join(str(error).split())}") from error
    return _tables(enumerate(_records(document), 1), "record")


def _check_growth(data: bytes, parsed_bytes: dict[bytes, int]) -> None:
    if len(data) * max(parsed_bytes.values()) <= _HARMLESS_BYTES:
        return
    parsed = 3 * len(data) + sum(size * data.count(mark) for mark, size in parsed_bytes.items())
    has_addresses = any(data.count(prefix) * 10_000 > len(data) for prefix in (b"0x", b"0X", b"\\x"))
    if parsed > _HARMLESS_BYTES and (parsed > _MOST_GROWTH * len(data) or not has_addresses):
        raise Unreadable("is large, but its entries are empty or hold no addresses, so it is no export or list.")


def _json_documents(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each top-level value with its line: one for JSON, many for JSON Lines or joined files."""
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
    elif isinstance(document.get("from"), str) and "hash" in document:  # by far the most frequent
        yield document
    elif isinstance(document.get("action"), dict):
        yield _trace(document)
    elif "result" in document or ("error" in document and "jsonrpc" in document):
        yield from _reply(document)
    elif "parentHash" in document and _lists(document, "transactions"):
        time, full = document.get("timestamp"), [each for each in document["transactions"] if isinstance(each, dict)]
        yield from (entry | {"rpc_block_time": time} for entry in full)
        if not full:
            yield {"type": "block", "number": document.get("number"), "timestamp": time}
    elif "transactionHash" in document and _lists(document, "logs"):
        yield document
        yield from (log for log in document["logs"] if isinstance(log, dict))
    elif "category" in document and "url" in document:
        coins = document.get("addresses")
        for record in _records(coins.get("ETH") or [] if isinstance(coins, dict) else []):
            yield record | {"scamdb_category": document["category"], "note": document.get("name")}
    elif _lists(document, "address") and document.keys() & {"domains", "combined"}:
        sites = document.get("combined")
        listed: dict[str | None, str | None] = {_cell(address): None for address in document["address"]}
        listed |= {_cell(address): site for site, address in _by_site(sites if isinstance(sites, dict) else {})}
        yield from ({"address": address, "scam_site": site} for address, site in listed.items())
    elif _mostly(name[:2] in ("0x", "0X") for name in document):
        yield from (_keyed_by_address(address, entry) for address, entry in document.items())
    elif wrapped := [
        name for name in ("rows", "transactions", "address", "addresses", "data") if _lists(document, name)
    ]:
        yield from _records(document[wrapped[0]])
    elif _mostly("." in name and _lists(document, name) for name in document):
        yield from ({"address": address, "scam_site": site} for site, address in _by_site(document))
    elif document and all(isinstance(column, dict) and "0" in column for column in document.values()):
        # What pandas' to_json() writes by default: each column maps the index to its cells.
        index = next(iter(document.values()))
        yield from ({name: column.get(row) for name, column in document.items()} for row in index)
    else:
        yield document


def _mostly(conditions: Iterable[bool]) -> bool:
    """Return whether at least half hold, since a public list may have a few broken keys."""
    held = list(conditions)
    return any(held) and 2 * sum(held) >= len(held)


def _by_site(sites: Record) -> Iterator[tuple[str, Any]]:
    return (
        (site, each) for site, listed in sites.items() for each in (listed if isinstance(listed, list) else [listed])
    )


def _trace(entry: Record) -> Record:
    """Return one of a node's `trace_block` entries as a flat record."""
    action, result = entry["action"], entry.get("result")
    paid_out = {"from": action.get("address"), "to": action.get("refundAddress"), "value": action.get("balance")}
    created = result.get("address") if isinstance(result, dict) else None
    return {"error": None} | entry | paid_out | action | {"address": created}


def _lists(document: Record, name: str) -> bool:
    return isinstance(document.get(name), list)


def _keyed_by_address(address: str, entry: Any) -> Record:
    if not isinstance(entry, dict):
        return {"address": address, "label": entry}
    if _lists(entry, "labels"):
        return {"address": address, "note": entry.get("name"), "account_tags": " ".join(map(str, entry["labels"]))}
    return entry | {"address": address}


def _reply(reply: Record) -> Iterator[Record]:
    """Yield what an explorer, a node or Dune's API answered."""
    result = reply.get("result")
    if isinstance(result, list | dict):
        yield from _records(result)
        if result == [] or reply.get("status") == "2":
            yield {_NOTICE: str(reply.get("message")).lower(), "partial": reply.get("status") == "2"}
    elif reply.get("status") == "0" or "error" in reply:
        raise Unreadable(
            f"is a saved error, not data: {str(reply.get('error') or result or reply.get('message'))[:200]}"
        )
    else:
        raise Unreadable("is a reply that holds a single value, not transactions.")


def _kind(record: Record) -> str:
    """Return what tells a record from those of other kinds in the same file."""
    if _NOTICE in record:
        return _NOTICE
    if (streamed := record.get("type")) in _STREAMED:
        return str(streamed)
    return next((mark for mark in ("topics", "logs", "action", "tokenDecimal", "errCode") if mark in record), "")


def _tables(records: Iterable[tuple[int, Record]], counted_in: str) -> Iterator[Table]:
    by_kind: dict[str, list[tuple[int, Record]]] = {}
    for line, record in records:
        by_kind.setdefault(_kind(record), []).append((line, record))
    notices = [notice for _, notice in by_kind.pop(_NOTICE, [])]
    by_kind.pop("contract", None)
    said = " ".join(notice[_NOTICE] for notice in notices)
    no_rows = next((header for word, header in _NO_ROWS.items() if word in said), NO_TRANSACTIONS)
    is_partial = any(notice["partial"] for notice in notices)
    for alike in list(by_kind.values()) or [[]]:
        header = tuple(dict.fromkeys(name for _, record in alike for name in record))
        if alike and not header:
            raise Unreadable("holds only empty records.")
        table = of_known_events(_table(alike, header or no_rows, counted_in))
        notes = ["the explorer said that it had not indexed all of this range: marked as cut short."]
        yield replace(table, notes=notes, cut_short=True) if is_partial else table


def _table(records: list[tuple[int, Record]], header: tuple[str, ...], counted_in: str) -> Table:
    layout = recognise(header)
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
