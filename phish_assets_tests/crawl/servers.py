"""Local stand-ins for the services, over real HTTP. They enforce the limits that the real ones document."""

import json
import sys
import threading
import time
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from phish_assets_tests.chain.encoding import call, log
from phish_assets_tests.helpers import address

KEY = "K3YTHATMUSTNEVERLEAK0123456789ABCD"
EMPTY = {
    "txlist": "No transactions found",
    "txlistinternal": "No internal transactions found",
    **dict.fromkeys(["tokentx", "tokennfttx", "token1155tx"], "No token transfers found"),
}
WINDOW = "Result window is too large, PageNo x Offset size must be less than or equal to 10000"


@dataclass
class Reply:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    cut: bool = False  # hang up halfway through the body


def notok(text):
    return Reply({"status": "0", "message": "NOTOK", "result": text})


def complaint(text):
    return Reply({"status": "0", "message": text, "result": None})


class Server:
    """Answers on 127.0.0.1 with `answer(path, query, body)`, which gives a `Reply` or what to send as JSON."""

    def __init__(self, answer=None):
        self.answer = answer or self.answer
        server = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
                server.last_request = sent, dict(self.headers)
                reply = server.answer(url.path, dict(parse_qsl(url.query)), json.loads(sent) if sent else None)
                reply = reply if isinstance(reply, Reply) else Reply(reply)
                is_json = not isinstance(reply.body, bytes)
                body = json.dumps(reply.body).encode() if is_json else reply.body
                time.sleep(reply.delay)
                self.send_response(reply.status)
                self.send_header("content-type", "application/json" if is_json else "text/html")
                for name, value in {"content-length": len(body), **reply.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body[: len(body) // 2] if reply.cut else body)
                self.close_connection = reply.cut

            do_POST = do_GET

            def log_message(self, *_):
                pass

        class Quiet(ThreadingHTTPServer):
            request_queue_size = 128

            def handle_error(self, request, client):
                if not isinstance(sys.exception(), ConnectionError):  # clients time out and are killed
                    super().handle_error(request, client)

        self._http = Quiet(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()


class TinyChain:
    """Just enough of a node: `rows` in blocks 12 seconds apart, the last of them finalized."""

    def __init__(self, finalized=1_000, start=1_600_041_600):  # a midnight
        self.finalized, self.start, self.chain_id = finalized, start, 1
        self.blocks, self.code, self.histories = defaultdict(list), {}, defaultdict(list)
        self.logs, self.transfers = defaultdict(list), defaultdict(list)
        self._count, self._forks = 0, []
        self.newest = None  # by default, three epochs past the finalized block

    @property
    def head(self):
        return self.finalized + 96 if self.newest is None else self.newest

    def block_hash(self, number):
        return f"0x{sum(fork <= number for fork in self._forks):032x}{number % 2**64:032x}"

    def reorg(self, first):
        """Replace the blocks from this one on by empty ones."""
        for number in range(first, self.head + 1):
            self.blocks[number], self.logs[number] = [], []
        self._forks.append(first)

    def pay(self, sender, receiver, block, wei=10**17, data="0x", nonce=0):
        """Add a transaction between two numbered accounts. Returns its hash."""
        self._count += 1
        row = {
            "blockNumber": str(block),
            "timeStamp": str(self.start + 12 * block),
            "hash": f"0x{self._count:064x}",
            "nonce": str(nonce),
            "from": address(sender),
            "to": address(receiver),
            "value": str(wei),
            "gasPrice": "1000000000",
            "gasUsed": "21000",
            "isError": "0",
            "input": data,
            "contractAddress": "",
        }
        self.blocks[block].append(row)
        for account in {row["from"], row["to"]}:
            self.histories[account].append(row)
        return row["hash"]

    def transfer(self, action, sender, receiver, block, **fields):
        """Add a row to one of the explorer's other lists, in a transaction of a stranger's. Returns its hash."""
        self._count += 1
        row = {"blockNumber": str(block), "timeStamp": str(self.start + 12 * block), "hash": f"0x{self._count:064x}"}
        row |= {"from": address(sender), "to": address(receiver)} | fields
        for account in (row["from"], row["to"]):
            self.transfers[action, account].append(row)
        return row["hash"]

    def pay_tokens(self, sender, receiver, block, amount=10**6, token=0xE20):
        """Add a call of an ERC-20's `transfer`, with its log and its row in `tokentx`. Returns its hash."""
        data = "0x" + call("transfer", ["address", "uint256"], address(receiver), amount).hex()
        hash = self.pay(sender, token, block, wei=0, data=data)
        about = {"contractAddress": address(token), "tokenName": "Token", "tokenSymbol": "TOK", "tokenDecimal": "6"}
        self.transfer("tokentx", sender, receiver, block, hash=hash, value=str(amount), **about)
        parties = [address(sender), address(receiver), amount]
        event = log("Transfer", ["address", "address", "uint256"], parties, 2, address(token))
        self.logs[block].append(
            {"address": event["address"], "data": event["data"], "topics": [event[f"topic{at}"] for at in range(3)]}
            | {"transactionHash": hash, "blockNumber": hex(block), "logIndex": hex(len(self.logs[block]))}
            | {"blockHash": self.block_hash(block), "removed": False}
        )
        return hash

    def history(self, account, action="txlist"):
        return self.histories[account] if action == "txlist" else self.transfers[action, account]

    def block_times(self):
        return range(self.start, self.start + 12 * (self.finalized + 97), 12)

    def call(self, method, *params):
        if method == "eth_getCode":
            return self.code.get(params[0], "0x")
        if method == "eth_getLogs":
            first, last = (int(params[0][end], 16) for end in ("fromBlock", "toBlock"))
            return [event for block in range(first, last + 1) for event in self.logs[block]]
        if method == "eth_getBlockReceipts":
            block = int(params[0], 16)
            return [
                {"transactionHash": row["hash"], "blockHash": self.block_hash(block), "gasUsed": hex(21_000)}
                | {"status": hex(row["isError"] == "0"), "effectiveGasPrice": hex(10**9), "contractAddress": None}
                | {"logs": [event for event in self.logs[block] if event["transactionHash"] == row["hash"]]}
                for row in self.blocks[block]
            ]
        if method != "eth_getBlockByNumber":
            return hex({"eth_chainId": self.chain_id, "eth_blockNumber": self.head}[method])
        tags = {"finalized": self.finalized, "latest": self.head}
        number = tags[params[0]] if params[0] in tags else int(params[0], 16)
        rows = [row | {name: hex(int(row[name])) for name in ("nonce", "value")} for row in self.blocks[number]]
        transactions = rows if params[1] else [row["hash"] for row in rows]
        header = {"number": hex(number), "hash": self.block_hash(number), "parentHash": self.block_hash(number - 1)}
        header["timestamp"] = hex(self.start + 12 * number)
        return header | {"logsBloom": "0x" + ("f" if self.logs[number] else "0") * 512, "transactions": transactions}


class LocalExplorer(Server):
    """Etherscan V2, or Blockscout, in front of a chain. `trouble(query)` may answer in its place."""

    def __init__(self, chain, rate=10_000, blockscout=False):
        self.chain, self.rate, self.blockscout = chain, rate, blockscout
        self.indexed = 10**9  # the last block of which it lists rows, whatever it says of the newest
        self.daily_limit, self.latency, self.trouble = 10**9, 0, lambda query: None
        self.calls, self.arrivals, self.throttled = [], [], 0
        self._second, self._lock = deque(), threading.Lock()
        super().__init__()

    @property
    def asked(self):
        """The account of each `txlist` call."""
        return [query["address"] for query in self.calls if query["action"] == "txlist"]

    def answer(self, path, query, body):
        with self._lock:
            self.calls.append(query)
            self.arrivals.append(time.monotonic())
            reply = self._limit(query) or self.trouble(query)
        reply = reply or self._data(query)
        reply.delay += self.latency
        return reply

    def _limit(self, query):
        if query.get("apikey") != KEY:
            return Reply({"error": "Unauthorized"}, 401) if self.blockscout else notok("Invalid API Key (#err2)|x")
        if not self.blockscout and query.get("chainid") != str(self.chain.chain_id):
            return notok("Missing or unsupported chainid parameter (required for v2 api)")
        if len(self.calls) > self.daily_limit:
            return notok("Max daily rate limit reached. 100000 (100%) of 100000 day/limit")
        while self._second and self._second[0] <= self.arrivals[-1] - 1:
            self._second.popleft()
        if len(self._second) >= self.rate:
            self.throttled += 1
            too_many = Reply({"message": "Too many requests. Increase limits now"}, 429, {"x-ratelimit-reset": 200})
            return too_many if self.blockscout else notok(f"Max calls per sec rate limit reached ({self.rate}/sec)")
        self._second.append(self.arrivals[-1])
        return None

    def _data(self, query):
        module, action = query["module"], query["action"]
        if action in EMPTY:
            return self._rows(query)
        if action == "getblocknobytime":
            times, moment = self.chain.block_times(), int(query["timestamp"])
            number = bisect_left(times, moment) if query["closest"] == "after" else bisect_right(times, moment) - 1
            result = {"blockNumber": str(number)} if self.blockscout else str(number)
            return Reply({"status": "1", "message": "OK", "result": result})
        if self.blockscout and action == "eth_block_number":
            action = "eth_blockNumber"
        elif self.blockscout or module != "proxy":
            return Reply({"status": "0", "message": "Unknown module", "result": None}, 400)
        params = {
            "eth_blockNumber": [],
            "eth_getBlockByNumber": [query.get("tag"), query.get("boolean") == "true"],
            "eth_getCode": [query.get("address"), query.get("tag")],
        }[action]
        return Reply({"jsonrpc": "2.0", "id": 83, "result": self.chain.call(action, *params)})

    def _rows(self, query):
        page, offset = int(query["page"]), int(query["offset"])
        if page * offset > 10_000:
            return complaint(WINDOW)
        size = offset if self.blockscout else min(offset, 1_000)
        first, last = int(query["startblock"]), min(self.indexed, int(query["endblock"]))
        listed = self.chain.history(query["address"], query["action"])
        rows = [row for row in listed if first <= int(row["blockNumber"]) <= last]
        descending = query.get("sort", "desc" if self.blockscout else "asc") == "desc"
        rows = sorted(rows, key=lambda row: int(row["blockNumber"]), reverse=descending)[(page - 1) * size :][:size]
        if not rows:
            return Reply(
                {"status": "0", "message": EMPTY[query["action"] if self.blockscout else "txlist"], "result": []}
            )
        return Reply({"status": "1", "message": "OK", "result": rows})


class LocalNode(Server):
    """JSON-RPC in front of a chain, with its key in the path.

    `trouble(method, *params)` may give a call's error, or a `Reply` for its whole request. `tamper` may change each
    reply or batch of replies.
    """

    def __init__(self, chain):
        self.chain, self.tamper, self.trouble = chain, lambda replies: replies, lambda method, *params: None
        self.requests = []
        super().__init__()

    def calls(self, method):
        """The parameters of each call of a method."""
        requests = [request for body in self.requests for request in (body if isinstance(body, list) else [body])]
        return [request["params"] for request in requests if request["method"] == method]

    def answer(self, path, query, body):
        self.requests.append(body)
        if path != f"/v3/{KEY}":
            return Reply({"error": f"invalid project id in {path}"}, 401)
        replies = []
        for request in reversed(body) if isinstance(body, list) else [body]:
            asked = request["method"], *request["params"]
            if isinstance(error := self.trouble(*asked), Reply):
                return error
            outcome = {"error": error} if error else {"result": self.chain.call(*asked)}
            replies.append({"jsonrpc": "2.0", "id": request["id"]} | outcome)
        return self.tamper(replies if isinstance(body, list) else replies[0])
