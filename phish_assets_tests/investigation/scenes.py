"""Small stores of payments between numbered accounts."""

import polars as pl

from phish_assets.chain.facts import COVERAGE, LABELS, NAMES, conform
from phish_assets.chain.token_facts import FACT_COVERAGE, KINDS, Facts
from phish_assets.clock import now
from phish_assets.detectors.finding import STEPS, findings_of
from phish_assets.engine.assessment import Assessment
from phish_assets.engine.judging import Judgement
from phish_assets.sources.files import read_frame
from phish_assets.store import records
from phish_assets.store.landing import land
from phish_assets.store.load import load
from phish_assets.store.standings import load_standings
from phish_assets_tests.alerts.nights import give_store
from phish_assets_tests.helpers import DAY1, EPOCH, address, transactions, tx

UNTIL = EPOCH.replace(year=2025)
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


def scene(rows, held=(), listed=(), names=None, with_tokens=(), **kinds):
    """Facts in which the transactions of `held` are whole, and the token transfers of `with_tokens`.

    `names` has each name, and whether it is a service.
    """

    def spans(numbers, **more):
        return pl.DataFrame([{"address": address(n), "until": UNTIL, "complete": True, **more} for n in numbers])

    labels = pl.DataFrame([{"address": address(number), "label": "phishing"} for number in listed])
    return Facts(
        {kind: conform(pl.DataFrame(list(rows)), KINDS[kind].schema) for kind, rows in kinds.items()},
        transactions=transactions(rows),
        coverage=conform(spans(held), COVERAGE),
        fact_coverage=conform(spans(with_tokens, kind="token_transfers"), FACT_COVERAGE),
        labels=conform(labels, LABELS),
        names=pl.DataFrame([(address(number), *said) for number, said in (names or {}).items()], NAMES, orient="row"),
    )


def store(home, facts, day=DAY1, source="forta"):
    give_store(home)
    land(home, source, day, facts)
    load(home, day)
    return home


def assessed(home, numbers=(), flagged=(), facts=None, day=None, kind="payment_scam", hash=None):
    """An assessment of the store, or of facts, in which the detectors accuse the `flagged` accounts and no other."""
    step = {"kind": kind, "score": 0.95, "shows": "was flagged", "hash": hash}
    steps = conform(pl.DataFrame([step | {"address": address(number)} for number in flagged]), STEPS)
    findings = findings_of(steps)
    predictions = pl.DataFrame({"address": [*map(address, numbers)]}, {"address": pl.String}).with_columns(
        score=0.1,
        verdict=pl.lit("not_flagged"),
        transactions=9,
        history_until=UNTIL,
        complete=True,
        model=pl.lit("none"),
        reasons=pl.lit(""),
    )
    judgement = Judgement(steps, steps, findings, findings["address"], {})
    return Assessment.of(predictions, judgement, load_standings(home, day, facts), facts)


def label(home, number, verdict, note=None, at=None):
    row = {"address": address(number), "label": verdict, "note": note, "stated_at": at or now()}
    records.LABELS.append(home, pl.DataFrame([row]))


def victims_of(account, first, count=3, eth=2):
    return [pay(1000 + second, account, eth, second) for second in range(first, first + count)]


def ticket_exports(victim=1, caller=5, receiver=2, deposit=3, exchange=90):
    """Return a txlist and a tokentx. The victim pays 20,000 USDT of rent, approves the caller, and loses 9,000 in the
    transaction of `hash_of(9)`. The receiver passes them to an exchange's deposit address."""
    calls, moves = [], []

    def send(second, sender, selector, *words, moved=None):
        place = {"hash": hash_of(second), "blockNumber": second, "timeStamp": 1_750_000_000 + 60 * second}
        data = selector + "".join(f"{word:064x}" for word in words)
        sent = {"account": address(sender), "from": address(sender), "to": USDT, "value": "0", "input": data}
        calls.append(place | sent | {"nonce": 0, "isError": 0, "gasUsed": 60_000})
        if moved:
            move = {"from": address(moved[0]), "to": address(moved[1]), "value": str(moved[2]), "contractAddress": USDT}
            named = {"tokenName": "Tether USD", "tokenSymbol": "USDT", "tokenDecimal": 6}
            held = [party for party in moved[:2] if party in (victim, receiver, deposit)]
            moves.extend(place | move | named | {"account": address(party)} for party in held)

    def transfer(second, sender, to, dollars):
        send(second, sender, "0xa9059cbb", to, dollars * 10**6, moved=(sender, to, dollars * 10**6))

    transfer(1, 70, victim, 29_000)
    transfer(2, victim, 71, 20_000)
    send(8, victim, "0x095ea7b3", caller, 2**256 - 1)
    send(9, caller, "0x23b872dd", victim, receiver, 9_000 * 10**6, moved=(victim, receiver, 9_000 * 10**6))
    transfer(20, receiver, deposit, 9_000)
    transfer(30, deposit, exchange, 9_000)
    return pl.DataFrame(calls[1:]), pl.DataFrame(moves)


def ticket(**parts):
    return read_frame(list(ticket_exports(**parts)))
