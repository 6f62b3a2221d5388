"""Small stores of payments between numbered accounts."""

import polars as pl

from phish_assets.chain.facts import ANALYST, COVERAGE, LABELS, NAMES, conform
from phish_assets.clock import now
from phish_assets.detectors.finding import findings_of
from phish_assets.store.landing import land
from phish_assets.store.load import load
from phish_assets.store.warehouse import replace_date
from phish_assets_tests.helpers import DAY1, EPOCH, address, transactions, tx

USDT = "0xdac17f958d2ee523a2206206994597c13d831ec7"


def hash_of(second):
    return f"0x{second:064x}"


def pay(sender, receiver, eth, second, **fields):
    """A payment whose hash is its second, so that it can be named."""
    return tx(sender, receiver, eth, second, hash=hash_of(second)) | fields


def token(sender, receiver, amount, second, token=USDT):
    row = {"hash": hash_of(second), "block_number": second, "block_time": tx(0, 0, 0, second)["block_time"]}
    parties = {"from_address": address(sender), "to_address": address(receiver)}
    return (
        row
        | parties
        | {"token": token, "standard": "erc20", "amount": str(amount), "amount_exact": True, "occurrence": 1}
    )


def scene(rows, held=(), listed=(), names=None, **kinds):
    """Facts in which the histories of `held` are whole. `names` has each name, and whether it is a service."""
    until = EPOCH.replace(year=2025)
    spans = pl.DataFrame([{"address": address(number), "until": until, "complete": True} for number in held])
    labels = pl.DataFrame([{"address": address(number), "label": "phishing"} for number in listed])
    named = pl.DataFrame([(address(number), *said) for number, said in (names or {}).items()], NAMES, orient="row")
    facts = {
        "transactions": transactions(rows),
        "coverage": conform(spans, COVERAGE),
        "labels": conform(labels, LABELS),
        "names": named,
    }
    return facts | {kind: pl.DataFrame(rows) for kind, rows in kinds.items()}


def store(home, facts, day=DAY1, source="forta"):
    land(home, source, day, facts)
    load(home, day)
    return home


def flag(home, numbers, day=DAY1, kind="payment_scam", hash=None, victim=None):
    steps = [
        {"address": address(number), "score": 0.95, "shows": "was flagged", "hash": hash, "victim": victim}
        for number in numbers
    ]
    replace_date(home, "findings", day, findings_of(kind, pl.DataFrame(steps)))


def label(home, number, verdict, note=None):
    row = {"address": address(number), "label": verdict, "note": note, "stated_at": now()}
    store(home, {"labels": pl.DataFrame([row], LABELS)}, source=ANALYST)


def victims_of(account, first, count=3, eth=2):
    return [pay(1000 + second, account, eth, second) for second in range(first, first + count)]
