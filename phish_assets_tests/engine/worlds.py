"""Seeded, random stretches of chain in which a small cast pays, approves, pulls, lures and poisons."""

import random
from datetime import timedelta

import polars as pl

from phish_assets.chain.facts import COVERAGE, conform
from phish_assets.chain.token_facts import FACT_COVERAGE, Facts
from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.detectors.scenes import DOLLAR, ETHER, USDT, Scene, approve, moved, multicall, pull

CAST = [address(f"actor {number}") for number in range(14)]
LISTED, SERVICE = CAST[0], CAST[1]


def lookalike(real):
    return real[:7] + address(real)[7:-6] + real[-6:]


def random_scene(seed, events=70):
    chance, scene = random.Random(seed), Scene()
    for _ in range(events):
        one, other, third = chance.sample(CAST, 3)
        thief, amount = chance.choice(CAST[:4]), chance.randint(50, 9000) * DOLLAR
        after = timedelta(minutes=chance.choice([1, 20, 600]))
        match chance.choice(["pay", "pay", "pay", "transfer", "approve", "pull", "split", "lure", "poison", "gas"]):
            case "pay":
                scene.send(one, other, wei=chance.randint(1, 400) * ETHER // 100, after=after)
            case "gas":
                scene.send(one, other, wei=ETHER // 500, after=after)
            case "transfer":
                data = call("transfer", ["address", "uint256"], other, amount)
                scene.send(one, USDT, data, logs=[moved(USDT, one, other, amount)], after=after)
            case "approve":
                scene.send(one, USDT, approve(thief), after=after)
            case "pull":
                scene.send(thief, USDT, pull(one, other, amount), logs=[moved(USDT, one, other, amount)], after=after)
            case "split":
                shares = [(other, amount // 5), (third, amount - amount // 5)]
                data = multicall(USDT, *(pull(one, *share) for share in shares))
                logs = [moved(USDT, one, *share) for share in shares]
                scene.send(thief, address("drainer"), data, logs=logs, after=after)
            case "lure":
                scene.send(one, thief, call("SecurityUpdate", []), wei=ETHER + 12_345, gas_used=21_064, after=after)
            case "poison":
                scene.send(one, other, wei=ETHER, after=after)
                scene.send(lookalike(other), one, wei=10**9)
                if chance.random() < 0.5:
                    scene.send(one, lookalike(other), wei=2 * ETHER)
    return scene


def landable(scene):
    facts = scene.blocks()
    return Facts(facts, transactions=facts["transactions"].with_columns(value_exact=True))


def random_world(seed):
    """Return all facts of a random scene, in which the histories of most of the cast are held."""
    facts = landable(random_scene(seed))
    times = facts["transactions"]["block_time"]
    held = pl.DataFrame({"address": sorted(random.Random(seed).sample(CAST, 10))})
    coverage = conform(held.with_columns(since=times.min(), until=times.max(), complete=True), COVERAGE)
    kinds = pl.DataFrame({"kind": ["calls", "token_transfers"]})
    return Facts(facts, coverage=coverage, fact_coverage=conform(coverage.join(kinds, how="cross"), FACT_COVERAGE))
