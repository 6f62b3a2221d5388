"""A JSON-RPC server on loopback that replays real blocks and receipts, with every field that a node sends.

The data has the transactions of 339 scattered blocks, and the logs of 73 blocks, 22 of them among those. The blocks
are renumbered from 1, twelve seconds apart. One without logs of its own borrows those of another, so that every
block weighs what a real one does. Replies are serialized beforehand, to keep the server out of the timings.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

Row = dict[str, Any]
_START = 1_700_000_000
_NUMBER = 0x7E57AB1E  # stands for the number in the template of a block
_WORD, _BLOOM = "0x" + "5" * 64, "0x" + "f" * 512
_HEADER = dict.fromkeys(["parentHash", "sha3Uncles", "transactionsRoot", "stateRoot", "receiptsRoot", "mixHash"], _WORD)
_HEADER |= dict.fromkeys(["difficulty", "totalDifficulty", "size", "gasLimit", "gasUsed", "baseFeePerGas"], "0x1")
_HEADER |= {"nonce": "0x" + "0" * 16, "miner": _WORD[:42], "extraData": "0x", "logsBloom": _BLOOM, "uncles": []}


@contextmanager
def replay_node(folder: Path, blocks: int, head: Any = None) -> Iterator[tuple[str, dict[str, int]]]:
    """Yield the server's URL, and how much it serves. Past the 339th block, they come again under new hashes.

    With `head`, a shared number, the chain ends there and may grow without end. Each block then has a planted
    look-alike of its own, so that each gives a follower something to tell.
    """
    ours, theirs = get_context("spawn").Pipe()
    server = get_context("spawn").Process(target=_serve, args=(theirs, folder, blocks, head), daemon=True)
    server.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        server.kill()


def _serve(pipe: Connection, folder: Path, count: int, head: Any) -> None:
    results, size = ({}, {}) if head else _results(folder, count)
    growing = _growing(folder, count, head) if head else None

    def answer(request: Row) -> bytes:
        method, [key, *_] = request["method"], request["params"] or [None]
        key = hex(count) if key in ("finalized", "latest") else key
        result = growing(method, *request["params"]) if growing else results.get((method, key), b"null")
        return b'{"jsonrpc":"2.0","id":%d,"result":%b}' % (request["id"], result)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            asked = msgspec.json.decode(self.rfile.read(int(self.headers["content-length"])))
            body = b"[%b]" % b",".join(map(answer, asked)) if isinstance(asked, list) else answer(asked)
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    pipe.send((f"http://127.0.0.1:{server.server_port}", size))
    server.serve_forever()


def _real_blocks(folder: Path, count: int) -> Iterator[tuple[list[Row], list[Row]]]:
    """Yield each block's transactions and logs."""
    sent, logs = (
        pl.read_parquet(folder / f"{name}.parquet")
        .sort("block_number", order)
        .partition_by("block_number", as_dict=True)
        for name, order in (("transactions", "transaction_index"), ("logs", "log_index"))
    )
    real, spare = list(sent), list(logs.values())
    for number in range(1, count + 1):
        key = real[(number - 1) % len(real)]
        yield sent[key].to_dicts(), logs.get(key, spare[number % len(spare)]).to_dicts()


def lookalike_of(number: int) -> str:
    """Return the look-alike that is planted in a block of the growing chain."""
    return f"0xfeedc0de{number:08x}{'b' * 16}9a3f71c5"


def _growing(folder: Path, count: int, head: Any) -> Callable[..., bytes]:
    """Return what answers a call. Blocks are made from templates as they are asked for: a day's would not fit."""
    victim, templates = f"0x{_NUMBER:08x}{'a' * 24}{_NUMBER:08x}", []
    for rows, logs in _real_blocks(folder, count):
        plain = rows[0] | {"input": "0x", "authorization_list": None, "receipt_status": 1}
        payee, lookalike = lookalike_of(_NUMBER).replace("b" * 16, "c" * 16), lookalike_of(_NUMBER)
        paid = plain | {"hash": "0x" + "d" * 64, "from_address": victim, "to_address": payee, "value": 10**18}
        bait = plain | {"hash": "0x" + "e" * 64, "from_address": lookalike, "to_address": victim, "value": 1}
        logs = [log | {"transaction_index": log["transaction_index"] % len(rows)} for log in logs]
        block, receipts = _block(_NUMBER, [*rows, paid, bait], logs)
        header = block | {"transactions": [sent["hash"] for sent in block["transactions"]]}
        templates.append([msgspec.json.encode(reply) for reply in (header, block, receipts)])

    def result(method: str, tag: str = "", whole: bool = False) -> bytes:
        if method == "eth_chainId":
            return b'"0x1"'
        number = (
            {"latest": head.value, "finalized": max(0, head.value - 64)}.get(tag) if tag[1] != "x" else int(tag, 16)
        )
        reply = templates[(number - 1) % count][2 if method == "eth_getBlockReceipts" else whole]
        reply = reply.replace(b'"%#x"' % _NUMBER, b'"%#x"' % number).replace(b"%08x" % _NUMBER, b"%08x" % number)
        reply = reply.replace(b"%064x" % (_NUMBER - 1), b"%064x" % max(0, number - 1), 1)
        return reply.replace(b'"%#x"' % (_START + 12 * _NUMBER), b'"%#x"' % (_START + 12 * number), 1)

    return result


def _results(folder: Path, count: int) -> tuple[dict[tuple[str, str | None], bytes], dict[str, int]]:
    """Return each call's result by its method and first parameter, and the size of the chain."""
    results: dict[tuple[str, str | None], Any] = {("eth_chainId", None): "0x1", ("eth_blockNumber", None): hex(count)}
    results = {key: msgspec.json.encode(result) for key, result in results.items()}
    size = {"blocks": count, "transactions": 0, "logs": 0}
    for number, (rows, events) in enumerate(_real_blocks(folder, count), 1):
        block, receipts = _block(number, rows, events)
        results["eth_getBlockByNumber", hex(number)] = msgspec.json.encode(block)
        results["eth_getBlockReceipts", hex(number)] = msgspec.json.encode(receipts)
        for receipt in receipts:
            results["eth_getTransactionReceipt", receipt["transactionHash"]] = msgspec.json.encode(receipt)
        size["transactions"] += len(receipts)
        size["logs"] += len(events)
    return results, size


def _block(number: int, rows: list[Row], logs: list[Row]) -> tuple[Row, list[Row]]:
    logs_at = defaultdict(list)
    for log in logs:
        logs_at[log["transaction_index"] % len(rows)].append(log)
    block_hash, transactions, receipts = f"0x{number:064x}", [], []
    for index, row in enumerate(rows):
        hash = f"0x{number:08x}{row['hash'][10:]}"
        place = {"blockHash": block_hash, "blockNumber": hex(number), "transactionIndex": hex(index)}
        both = place | {"from": row["from_address"], "to": row["to_address"], "type": hex(row["transaction_type"])}
        price, gas_used = hex(row["gas_price"] or 0), hex(row["receipt_gas_used"] or row["gas"])
        transaction = both | {"hash": hash, "nonce": hex(row["nonce"]), "value": hex(int(row["value"]))}
        transaction |= {"gas": hex(row["gas"]), "input": row["input"], "chainId": "0x1", "accessList": []}
        transaction |= dict.fromkeys(["gasPrice", "maxFeePerGas", "maxPriorityFeePerGas"], price)
        transaction |= {"v": "0x1", "yParity": "0x1", "r": _WORD, "s": _WORD}
        if row["authorization_list"]:
            transaction["authorizationList"] = json.loads(row["authorization_list"])
        events = [
            place
            | {"address": log["address"], "topics": log["topics"], "data": log["data"], "transactionHash": hash}
            | {"logIndex": hex(log["log_index"]), "removed": False}
            for log in logs_at[index]
        ]
        receipt = both | {"transactionHash": hash, "status": hex(row["receipt_status"] != 0), "logsBloom": _BLOOM}
        receipt |= {"gasUsed": gas_used, "cumulativeGasUsed": gas_used, "effectiveGasPrice": price, "logs": events}
        transactions.append(transaction)
        receipts.append(receipt | {"contractAddress": row["receipt_contract_address"]})
    header = _HEADER | {"number": hex(number), "hash": block_hash, "timestamp": hex(_START + 12 * number)}
    return header | {"parentHash": f"0x{number - 1:064x}", "transactions": transactions}, receipts
