"""Facts made from encoded calls and logs, by the real decoders."""

from datetime import timedelta

import polars as pl

from phish_assets.chain.calls import decode_calls
from phish_assets.chain.facts import COVERAGE, TRANSACTIONS, WEI, conform
from phish_assets.chain.logs import decode_logs
from phish_assets.chain.token_facts import Facts
from phish_assets.detectors.standings import Standings
from phish_assets.engine.answers import find
from phish_assets_tests.chain.encoding import address, call, log
from phish_assets_tests.helpers import EPOCH

USDT = "0xdac17f958d2ee523a2206206994597c13d831ec7"
DOLLAR, ETHER, UNLIMITED = 10**6, 10**18, 2**256 - 1
THIEF, VICTIM, CONTRACT, OPERATOR, AFFILIATE, TOKEN, BYSTANDER = map(address, range(7))
PAIR_AND_NUMBER = ["address", "address", "uint256"]


def pull(owner, receiver, amount):
    return call("transferFrom", PAIR_AND_NUMBER, owner, receiver, amount)


def approve(spender, amount=UNLIMITED):
    return call("approve", ["address", "uint256"], spender, amount)


def approve_all(spender, granted=True):
    return call("setApprovalForAll", ["address", "bool"], spender, granted)


def permit(owner, spender):
    types = [*PAIR_AND_NUMBER, "uint256", "uint8", "bytes32", "bytes32"]
    return call("permit", types, owner, spender, UNLIMITED, 2**40, 27, b"r" * 32, b"s" * 32)


def multicall(token, *calls):
    return call("multicall", ["(address,bytes)[]"], [(token, data) for data in calls])


def moved(token, sender, receiver, amount):
    return log("Transfer", PAIR_AND_NUMBER, [sender, receiver, amount], 2, token)


class Scene:
    """Transactions a minute apart, each in a block of its own."""

    def __init__(self):
        self.rows, self.logs, self.now = [], [], EPOCH

    def send(self, sender, receiver, data=b"", wei=0, logs=(), after=timedelta(minutes=1), **fields):
        self.now += after
        number = len(self.rows) + 1
        place = {"hash": f"0x{number:064x}", "block_number": number, "block_time": self.now}
        nonce = sum(row["from_address"] == sender for row in self.rows)
        parties = {"from_address": sender, "to_address": receiver}
        defaults = {"nonce": nonce, "failed": False, "gas_used": None, "kind": "call" if data else "transfer"}
        self.rows.append(place | parties | {"value_wei": wei, "input": "0x" + data.hex()} | defaults | fields)
        self.logs += [place | {"log_index": index} | event for index, event in enumerate(logs)]
        return place["hash"]

    def blocks(self, held=()):
        """Everything, as whole blocks show it. The `held` accounts are known to have no other history."""
        return self._facts(self.rows, self.logs, held)

    def history_of(self, *accounts):
        """Only what an explorer lists for these accounts."""
        rows = [row for row in self.rows if {row["from_address"], row["to_address"]} & set(accounts)]
        topics = {"0x" + account[2:].zfill(64) for account in accounts}
        return self._facts(
            rows, [event for event in self.logs if {event["topic1"], event["topic2"]} & topics], accounts
        )

    @staticmethod
    def _facts(rows, logs, held):
        frame = pl.DataFrame(rows, schema_overrides={"value_wei": WEI, "gas_used": pl.Int64}, infer_schema_length=None)
        coverage = pl.DataFrame([{"address": account, "complete": True} for account in held], COVERAGE)
        events = decode_logs(pl.DataFrame(logs)) if logs else {}
        return Facts(transactions=conform(frame, TRANSACTIONS), coverage=coverage, **decode_calls(frame), **events)


def found(kind, facts, **standings):
    """The findings of one kind. `standings` may be `listed`, `services` and `chain`."""
    return find(facts, Standings.of(**standings)).findings.filter(kind=kind)


def roles(kind, facts, **standings):
    return dict(found(kind, facts, **standings).select("address", "role").iter_rows())
