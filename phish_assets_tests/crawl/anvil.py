"""A real Ethereum node to play transactions on, and the account index that an explorer would keep of it."""

import subprocess
import threading
from functools import cache
from operator import itemgetter

import httpx

from phish_assets_tests.helpers import address


class Anvil:
    """Finalizes a block once two more follow it."""

    chain_id = 1

    def __init__(self, binary, start):
        options = f"--host 127.0.0.1 --port 0 --chain-id 1 --slots-in-an-epoch 1 --auto-impersonate --timestamp {start}"
        self._process = subprocess.Popen([binary, *options.split()], stdout=subprocess.PIPE, text=True)
        self.url = "http://" + next(line for line in self._process.stdout if "Listening on" in line).split()[-1]
        threading.Thread(target=self._process.stdout.read, daemon=True).start()  # a full pipe would stall it
        self._client, self.time, self._funded = httpx.Client(), start, set()
        self._index = cache(self._read_blocks)

    def close(self):
        self._client.close()
        self._process.kill()
        self._process.wait()

    def call(self, method, *params):
        reply = self._client.post(self.url, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).json()
        assert "error" not in reply, reply
        return reply["result"]

    def pay(self, sender, receiver, eth, after=60):
        """A transfer in a block of its own, `after` seconds after the last."""
        if sender not in self._funded:
            self._funded.add(sender)
            self.call("anvil_setBalance", address(sender), hex(10**21))
        self.time += after
        self.call("evm_setNextBlockTimestamp", self.time)
        transfer = {"from": address(sender), "to": address(receiver), "value": hex(round(eth * 10**6) * 10**12)}
        return self.call("eth_sendTransactionSync", transfer)["transactionHash"]

    def send(self, sender, receiver, data):
        """A call, or a creation, a minute after the last block. Returns the contract that it made, if any."""
        self.call("anvil_setBalance", sender, hex(10**21))
        self.time += 60
        self.call("evm_setNextBlockTimestamp", self.time)
        receipt = self.call("eth_sendTransactionSync", {"from": sender, "to": receiver, "data": "0x" + data.hex()})
        assert receipt["status"] == "0x1"
        return receipt["contractAddress"]

    def finalize(self):
        for _ in range(2):
            self.time += 12
            self.call("evm_mine", self.time)

    def history(self, account, action="txlist"):
        parties = itemgetter("from", "to", "contractAddress")
        rows = self._current()[1] if action == "txlist" else []
        return [row for row in rows if account in parties(row)]

    def block_times(self):
        return self._current()[0]

    def _current(self):
        head = self.call("eth_getBlockByNumber", "latest", False)
        return self._index(int(head["number"], 16), head["hash"])

    def _read_blocks(self, newest, _hash):
        times, rows = [], []
        for number in range(newest + 1):
            block = self.call("eth_getBlockByNumber", hex(number), True)
            times.append(int(block["timestamp"], 16))
            for sent in block["transactions"]:
                receipt = self.call("eth_getTransactionReceipt", sent["hash"])
                numbers = {"value": sent["value"], "gasUsed": receipt["gasUsed"], "gasPrice": sent["gasPrice"]}
                created = receipt["contractAddress"] or ""
                rows.append(
                    {name: sent[name] or "" for name in ("hash", "from", "to", "input")}
                    | {name: str(int(digits, 16)) for name, digits in numbers.items()}
                    | {"blockNumber": str(number), "timeStamp": str(times[-1]), "contractAddress": created}
                    | {"isError": "0" if receipt["status"] == "0x1" else "1"}
                )
        return times, rows
