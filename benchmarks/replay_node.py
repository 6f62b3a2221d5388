"""A JSON-RPC server on loopback that replays real blocks and receipts, with every field that a node sends.

The data has the transactions of 339 scattered blocks, and the logs of 73 blocks, 22 of them among those. The blocks
are renumbered from 1, twelve seconds apart. One without logs of its own borrows those of another, so that every
block weighs what a real one does. Replies are serialized beforehand, to keep the server out of the timings.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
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
_WORD, _BLOOM = "0x" + "5" * 64, "0x" + "f" * 512
_HEADER = dict.fromkeys(["parentHash", "sha3Uncles", "transactionsRoot", "stateRoot", "receiptsRoot", "mixHash"], _WORD)
_HEADER |= dict.fromkeys(["difficulty", "totalDifficulty", "size", "gasLimit", "gasUsed", "baseFeePerGas"], "0x1")
_HEADER |= {"nonce": "0x" + "0" * 16, "miner": _WORD[:42], "extraData": "0x", "logsBloom": _BLOOM, "uncles": []}


@contextmanager
def replay_node(folder: Path, blocks: int) -> Iterator[tuple[str, dict[str, int]]]:
    """Yield the server's URL, and how much it serves. Past the 339th block, they come again under new hashes."""
    ours, theirs = get_context("spawn").Pipe()
    server = get_context("spawn").Process(target=_serve, args=(theirs, folder, blocks), daemon=True)
    server.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        server.kill()


def _serve(pipe: Connection, folder: Path, count: int) -> None:
    results, size = _results(folder, count)

    def answer(request: Row) -> bytes:
        method, [key, *_] = request["method"], request["params"] or [None]
        key = hex(count) if key in ("finalized", "latest") else key
        return b'{"jsonrpc":"2.0","id":%d,"result":%b}' % (request["id"], results.get((method, key), b"null"))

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


def _results(folder: Path, count: int) -> tuple[dict[tuple[str, str | None], bytes], dict[str, int]]:
    """Return each call's result by its method and first parameter, and the size of the chain."""
    sent, logs = (
        pl.read_parquet(folder / f"{name}.parquet")
        .sort("block_number", order)
        .partition_by("block_number", as_dict=True)
        for name, order in (("transactions", "transaction_index"), ("logs", "log_index"))
    )
    real, spare = list(sent), list(logs.values())
    results: dict[tuple[str, str | None], Any] = {("eth_chainId", None): "0x1", ("eth_blockNumber", None): hex(count)}
    results = {key: msgspec.json.encode(result) for key, result in results.items()}
    size = {"blocks": count, "transactions": 0, "logs": 0}
    for number in range(1, count + 1):
        key = real[(number - 1) % len(real)]
        events = logs.get(key, spare[number % len(spare)])
        block, receipts = _block(number, sent[key].to_dicts(), events.to_dicts())
        results["eth_getBlockByNumber", hex(number)] = msgspec.json.encode(block)
        results["eth_getBlockReceipts", hex(number)] = msgspec.json.encode(receipts)
        for receipt in receipts:
            results["eth_getTransactionReceipt", receipt["transactionHash"]] = msgspec.json.encode(receipt)
        size["transactions"] += len(receipts)
        size["logs"] += events.height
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
    return header | {"transactions": transactions}, receipts
