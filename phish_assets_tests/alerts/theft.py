"""One victim, who is poisoned twice, pays one of the look-alikes, approves a thief and is robbed."""

from datetime import timedelta

import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import TOKENS
from phish_assets.store.landing import land
from phish_assets.store.load import load
from phish_assets_tests.chain.encoding import address
from phish_assets_tests.detectors.scenes import (
    CONTRACT,
    DOLLAR,
    ETHER,
    OPERATOR,
    THIEF,
    TOKEN,
    USDT,
    VICTIM,
    Scene,
    approve,
    moved,
    multicall,
    permit,
    pull,
)

FRIEND, SHOP, LISTED = map(address, range(20, 23))
SYMBOL = "<b>US\u0414T\u200b\u202e"


def lookalike(real):
    return real[:6] + "".join(f"{int(digit, 16) ^ 5:x}" for digit in real[6:-6]) + real[-6:]


PAID, UNPAID = lookalike(FRIEND), lookalike(SHOP)


def theft():
    scene = Scene()
    scene.send(VICTIM, FRIEND, wei=2 * ETHER)
    scene.send(PAID, VICTIM, wei=10**9)
    scene.send(VICTIM, SHOP, wei=ETHER)
    scene.send(UNPAID, VICTIM, wei=10**9)
    scene.send(VICTIM, PAID, wei=3 * ETHER, after=timedelta(days=1))
    scene.send(VICTIM, TOKEN, approve(LISTED, 7 * ETHER))
    scene.send(VICTIM, LISTED, bytes.fromhex("4e71d92d"))
    loot = 5_000 * DOLLAR
    calls = multicall(USDT, permit(VICTIM, CONTRACT), pull(VICTIM, OPERATOR, loot))
    scene.send(THIEF, CONTRACT, calls, logs=[moved(USDT, VICTIM, OPERATOR, loot)])
    return scene


def land_theft(home, day, scene=None, source="export"):
    scene = scene or theft()
    facts = scene.blocks(held=[VICTIM, THIEF])
    facts["transactions"] = facts["transactions"].with_columns(value_exact=True)
    facts["coverage"] = facts["coverage"].with_columns(until=scene.now)
    facts["tokens"] = conform(pl.DataFrame({"token": TOKEN, "symbol": SYMBOL, "decimals": 18}), TOKENS)
    land(home, source, day, facts)
    land(home, "darklist", day, {"labels": pl.DataFrame({"address": [LISTED], "label": "phishing"})})
    load(home, day)
