"""A simulated day of phishing beyond plain payments. Each kind has an honest twin that must not be flagged.

Scenes are written as call data, which the real decoders then read.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from phish_assets.chain.calls import decode_calls
from phish_assets.chain.facts import TRANSACTIONS, WEI, conform
from phish_assets.chain.token_facts import Facts

USDC = "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48"
_TRANSFER, _TRANSFER_FROM, _APPROVE = "0xa9059cbb", "0x23b872dd", "0x095ea7b3"
_SECURITY_UPDATE, _MINT, _AIRDROP = "0x5fba79f5", "0xa0712d68", "0x3884d635"
_RAW = {"input": pl.String(), "nonce": pl.Int64(), "gas_used": pl.Int64(), "value_wei": WEI}


@dataclass
class Stage:
    """One day's scenes. `cast` has each account whose history is held, with its part."""

    random: np.random.Generator
    moment: datetime
    block: int
    cast: dict[str, str] = field(default_factory=dict)
    culprits: dict[str, str] = field(default_factory=dict)  # whom the detectors should accuse, and of which kind
    rows: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    nonces: dict[str, int] = field(default_factory=lambda: defaultdict(int))

    def stranger(self) -> str:
        return "0x" + self.random.bytes(20).hex()

    def actor(self, part: str, address: str | None = None) -> str:
        self.cast[address := address or self.stranger()] = part
        return address

    def culprit(self, kind: str, address: str) -> str:
        self.culprits[address] = kind
        return address

    def villain(self, kind: str, address: str | None = None) -> str:
        """Return a culprit whose history is held."""
        return self.culprit(kind, self.actor(kind, address))

    def dollars(self) -> int:
        return int(self.random.lognormal(8, 1) * 10**6)

    def send(self, sender: str, receiver: str | None, eth: float = 0, call: str = "0x", **more: Any) -> dict[str, Any]:
        """Add a transaction a few blocks after the last, and return where it stands in the chain."""
        blocks = int(self.random.integers(2, 20))
        self.block, self.moment = self.block + blocks, self.moment + timedelta(seconds=12 * blocks)
        place = {"hash": "0x" + self.random.bytes(32).hex(), "block_number": self.block, "block_time": self.moment}
        gas = more.pop("gas_used", 21_000 if call == "0x" else 70_000)
        kind = "create" if receiver is None else "transfer" if call == "0x" else "call"
        paid = {"value_wei": round(eth * 1e9) * 10**9, "value_exact": True, "fee_wei": gas * 10**10, "failed": False}
        sent = {"from_address": sender, "to_address": receiver, "nonce": self.nonces[sender], "gas_used": gas}
        self.rows["transactions"].append(place | sent | paid | {"kind": kind, "input": call} | more)
        self.nonces[sender] += 1
        return place

    def move(
        self, place: dict[str, Any], sender: str, receiver: str, amount: int, token: str = USDC, **more: Any
    ) -> None:
        moved = {"token": token, "from_address": sender, "to_address": receiver, "amount": str(amount)}
        exact = {"log_index": 0, "standard": "erc20", "amount_exact": True, "occurrence": 1}
        self.rows["token_transfers"].append(place | moved | exact | more)

    def name_token(self, token: str, name: str, symbol: str) -> None:
        self.rows["tokens"].append({"token": token, "name": name, "symbol": symbol, "decimals": 18})

    def pay_tokens(self, sender: str, receiver: str, amount: int) -> None:
        self.move(self.send(sender, USDC, call=_call(_TRANSFER, receiver, amount)), sender, receiver, amount)

    def approve(self, owner: str, spender: str) -> None:
        place = self.send(owner, USDC, call=_call(_APPROVE, spender, 2**256 - 1))
        granted = {"token": USDC, "kind": "approve", "owner": owner, "spender": spender, "amount": str(2**256 - 1)}
        self.rows["approvals"].append(place | granted | {"log_index": 0, "occurrence": 1})

    def pull(self, spender: str, owner: str, receiver: str, amount: int) -> None:
        self.move(
            self.send(spender, USDC, call=_call(_TRANSFER_FROM, owner, receiver, amount)), owner, receiver, amount
        )

    def delegate(self, sender: str, signer: str, delegate: str, nonce: int) -> None:
        signed = {
            "position": 0,
            "sender": sender,
            "signer": signer,
            "delegate": delegate,
            "chain_id": 1,
            "nonce": nonce,
        }
        self.rows["delegations"].append(self.send(sender, signer) | signed)

    def inside(self, place: dict[str, Any], sender: str, receiver: str, eth: float) -> None:
        paid = {"value_wei": round(eth * 1e9) * 10**9, "value_exact": True, "failed": False, "occurrence": 1}
        self.rows["internal_transfers"].append(place | {"from_address": sender, "to_address": receiver} | paid)

    def facts(self) -> Facts:
        """Return the day's facts. A transaction stands once for each `account` of the cast that took part in it."""
        raw = pl.DataFrame(self.rows["transactions"], {**TRANSACTIONS, **_RAW})
        parties = pl.concat_list("from_address", pl.coalesce("to_address", "created_address"))
        accounts = parties.list.set_intersection(list(self.cast)).list.sort()
        held = conform(raw, TRANSACTIONS).with_columns(account=accounts).explode("account", empty_as_null=True)
        others = {kind: pl.DataFrame(rows, Facts()[kind].schema) for kind, rows in self.rows.items()}
        return Facts(others | decode_calls(raw) | {"transactions": held})


def drainer(stage: Stage) -> None:
    """Victims approve a stranger, who takes their tokens and splits them 20 to 80 with an affiliate."""
    thief = stage.villain("approval_theft")
    operator, affiliate = (stage.culprit("approval_theft", stage.stranger()) for _ in range(2))
    stage.send(stage.stranger(), thief, 0.1)
    for number in range(stage.random.integers(3, 7)):
        victim, fifth = stage.stranger() if number else stage.actor("victim"), stage.dollars() // 5
        stage.pay_tokens(stage.stranger(), victim, 5 * fifth)
        stage.approve(victim, thief)
        stage.pull(thief, victim, operator, fifth)
        stage.pull(thief, victim, affiliate, 4 * fifth)


def exchange_sweeper(stage: Stage) -> None:
    """An exchange pulls what its customers deposit, from an account that has done so for years."""
    sweeper, vault = stage.stranger(), stage.stranger()
    stage.nonces[sweeper] = 400_000
    for _ in range(stage.random.integers(3, 7)):
        deposit, amount = stage.actor("deposit_address"), stage.dollars()
        stage.pay_tokens(stage.stranger(), deposit, amount)
        stage.send(sweeper, deposit, 0.002)
        stage.approve(deposit, sweeper)
        stage.pull(sweeper, deposit, vault, amount)


def lure(stage: Stage) -> None:
    """A "security update" takes most of each visitor's ETH, runs no code, and gives nothing back."""
    owner, contract, taken = stage.stranger(), stage.villain("payable_lure"), 0.0
    stage.send(owner, None, created_address=contract)
    for _ in range(stage.random.integers(3, 8)):
        taken += (eth := stage.random.lognormal(-1, 0.8))
        stage.send(stage.stranger(), contract, eth, _SECURITY_UPDATE, gas_used=21_200)
    stage.inside(stage.send(owner, contract, call="0x3ccfd60b"), contract, owner, taken * 0.999)


def mint(stage: Stage) -> None:
    """Each buyer pays the price, and gets an NFT."""
    collection = stage.actor("collection")
    stage.send(stage.stranger(), None, created_address=collection)
    for number in range(stage.random.integers(3, 5)):
        place = stage.send(buyer := stage.stranger(), collection, 0.08, _call(_MINT, 1), gas_used=95_000)
        stage.move(place, "0x" + "0" * 40, buyer, 1, collection, standard="erc721", token_id=str(number))


def poisoner(stage: Stage) -> None:
    """A look-alike of a payee is planted by a transfer of nothing. Now and then the next payment goes to it."""
    payer, payee = stage.actor("victim"), stage.stranger()
    lookalike = payee[:6] + stage.stranger()[6:-6] + payee[-6:]
    stage.pay_tokens(stage.stranger(), payer, 100_000 * 10**6)
    stage.pay_tokens(payer, payee, stage.dollars())
    stage.pull(stage.stranger(), payer, stage.villain("address_poisoning", lookalike), 0)
    stage.pay_tokens(payer, lookalike if stage.random.random() < 0.5 else payee, stage.dollars())


def careful_payer(stage: Stage) -> None:
    """Tries an address with a few cents before the real payment, and is sent dust by a stranger."""
    payer, payee = stage.actor("payer"), stage.stranger()
    stage.pay_tokens(stage.stranger(), payer, 100_000 * 10**6)
    stage.pay_tokens(payer, payee, 50_000)
    stage.pay_tokens(payer, payee, stage.dollars())
    stage.send(stage.stranger(), payer, 1e-7)


def sweeper_code(stage: Stage) -> None:
    """Whoever holds some stolen keys delegates them all to code that passes on whatever arrives."""
    thief, code, collector = stage.stranger(), stage.villain("hostile_delegation"), stage.stranger()
    for victim in [stage.actor("victim") for _ in range(3)]:
        stage.delegate(thief, victim, code, int(stage.random.integers(5, 200)))
        eth = stage.random.lognormal(-3, 1)
        stage.inside(stage.send(stage.stranger(), victim, eth, gas_used=31_000), victim, collector, eth)


def wallet_upgrade(stage: Stage) -> None:
    """People upgrade their own wallets to one maker's code, and go on using them."""
    code = stage.actor("wallet_code")
    for owner in [stage.actor("wallet") for _ in range(3)]:
        stage.delegate(owner, owner, code, 1)
        stage.send(stage.stranger(), owner, 1.0, gas_used=21_100)
        stage.send(owner, stage.stranger(), 0.25)


def spam(stage: Stage) -> None:
    """A token that is named after a site appears in wallets that never asked for it."""
    token, sprayer = stage.culprit("spam_token", stage.stranger()), stage.stranger()
    stage.name_token(token, "Visit moss-drop.example to claim", "MOSS")
    place = stage.send(sprayer, token, call=_AIRDROP)
    for number in range(2):
        stage.move(place, sprayer, stage.actor("holder"), 5000 * 10**18, token, log_index=number)


def airdrop(stage: Stage) -> None:
    """A project sends its token to its users."""
    token, project = stage.stranger(), stage.stranger()
    stage.name_token(token, "moss.finance", "MOSS")
    place = stage.send(project, token, call=_AIRDROP)
    for number in range(2):
        stage.move(place, project, stage.actor("holder"), stage.dollars() * 10**12, token, log_index=number)


SCENES: list[Callable[[Stage], None]] = [
    *(drainer, exchange_sweeper),
    *(lure, mint),
    *(poisoner, careful_payer),
    *(sweeper_code, wallet_upgrade),
    *(spam, airdrop),
]


def play(seed: int, day: int, midnight: datetime) -> Stage:
    """Return one day with each scene played once."""
    stage = Stage(np.random.default_rng([seed, day, 1]), midnight, day * 7200)
    for scene in SCENES:
        scene(stage)
    return stage


def _call(selector: str, *arguments: str | int) -> str:
    return selector + "".join(f"{int(word, 16) if isinstance(word, str) else word:064x}" for word in arguments)
