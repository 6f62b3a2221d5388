"""Diagrams of money that flows from left to right: an account between its counterparties, and a trace."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.tokens import known_asset, usd_value
from phish_assets.detectors.standings import Standings
from phish_assets.features.payments import value
from phish_assets.investigation.tracing import Trace
from phish_assets.wording import counted, eth

MOST_PEERS = 14  # on each side
MOST_PER_PEER = 5
MOST_PER_HOP = 7
WIDTH = 1080  # of a card on a wide screen
_STOPS = {"not_held": "not held", "hop_limit": "last hop", "too_small": "not followed", "kept": "kept some"}


@dataclass(frozen=True)
class Box:
    """An account. Without an address it stands for several, or for a contract whose address is unknown."""

    x: float
    y: float
    address: str | None
    caption: str
    amount: str
    is_suspect: bool = False


@dataclass(frozen=True)
class Stream:
    """A curve between two points. `marks` has a square for each transaction: its centre, its size and its title."""

    start: tuple[float, float]
    end: tuple[float, float]
    thickness: float
    colour: str
    title: str
    marks: Sequence[tuple[float, float, float, str]] = ()


@dataclass(frozen=True)
class Diagram:
    width: float
    height: float
    box_size: tuple[int, int]
    boxes: list[Box]
    streams: list[Stream]
    centre: tuple[float, float] | None = None


def counterparty_graph(paid: pl.DataFrame, coin: str) -> Diagram:
    """Return the account between its senders and its recipients, with a square for each transaction, as in an ATGraph.

    Suspects are drawn first, then those that moved most.
    """
    peers = paid.group_by("inward", "counterparty", "name", "suspicion").agg(
        total=value.sum(), payments=pl.len(), amounts=value.top_k(MOST_PER_PEER)
    )
    shown = _foremost(peers.sort(pl.col("suspicion").is_null(), -pl.col("total"), "counterparty"))
    return _between(shown.with_columns(label=pl.Series([eth(total, coin) for total in shown["total"]])), coin)


def evidence_graph(steps: pl.DataFrame, standings: Standings, counterparty_is: Mapping[str, str]) -> Diagram | None:
    """Return an accused address between the victims and the other parties of its steps, the gravest loss first."""
    sides = [
        steps.with_columns(counterparty="victim", inward=True, part=pl.lit("victim")),
        steps.with_columns(inward=False, part=pl.col("kind").replace_strict(counterparty_is, default="receiver")),
    ]
    parties = pl.concat(sides).filter(pl.col("counterparty") != pl.col("address"))
    if parties.is_empty():
        return None
    usd = usd_value(pl.col("asset"), pl.col("amount"), standings.chain)
    peers = parties.group_by("inward", "counterparty").agg(
        name=pl.col("part").min(), total=pl.col("hash").n_unique().cast(float), usd=usd.sum()
    )
    shown = _foremost(peers.sort("usd", "total", "counterparty", descending=True))
    shown = shown.join(
        standings.suspicions(shown["counterparty"]), left_on="counterparty", right_on="address", maintain_order="left"
    )
    labels = pl.Series([counted(int(count), "transaction") for count in shown["total"]])
    return _between(shown.with_columns(label=labels, amounts=pl.lit([], pl.List(float))), standings.chain.coin)


def _foremost(peers: pl.DataFrame) -> pl.DataFrame:
    return peers.filter(pl.int_range(pl.len()).over("inward") < MOST_PEERS)


def _between(peers: pl.DataFrame, coin: str) -> Diagram:
    """Return an account with the `inward` peers on its left, and the others on its right."""
    width, (box_width, box_height), pitch = WIDTH, (350, 42), 48
    height = pitch * max(peers.group_by("inward").len()["len"])
    centre, most = (width / 2, height / 2), max(peers["total"])
    largest = max((amount for amounts in peers["amounts"] for amount in amounts), default=1)
    boxes, streams = [], []
    for (is_inward,), side in peers.group_by("inward", maintain_order=True):
        left, edge, step = (0, box_width, 1) if is_inward else (width - box_width, width - box_width, -1)
        for place, peer in enumerate(side.iter_rows(named=True)):
            y = (height - pitch * side.height) / 2 + pitch * (place + 0.5)
            caption = ", ".join(filter(None, [peer["suspicion"], peer["name"]])) or counted(peer["payments"], "payment")
            boxes.append(
                Box(left, y - box_height / 2, peer["counterparty"], caption, peer["label"], bool(peer["suspicion"]))
            )
            marks = [
                (edge + step * (12 + 13 * n), y, 5 + 7 * math.sqrt(amount / largest), eth(amount, coin))
                for n, amount in enumerate(sorted(peer["amounts"], reverse=True))
            ]
            colour, thickness = "in" if is_inward else "out", 1 + 7 * math.sqrt(peer["total"] / most)
            streams.append(Stream((edge, y), centre, thickness, colour, peer["label"], marks))
    return Diagram(width, height, (box_width, box_height), boxes, streams, centre)


def trace_diagram(found: Trace, chain: Chain) -> Diagram:
    """Return a trace with a column for each hop. Each hop's most valuable streams are drawn, if their sender is."""
    (box_width, box_height), pitch, hops = (184, 60), 70, max(found.hops["hop"])
    column_pitch = min(420, (WIDTH - box_width) // hops)
    assets = [known_asset(token, chain) for token in found.hops["token"]]
    worth = pl.col("amount") / pl.Series([asset and asset.substantial for asset in assets], dtype=pl.Float64)
    moves = found.hops.with_columns(worth=worth.fill_null(0)).sort("worth", descending=True, maintain_order=True)
    stops = {end["address"]: _STOPS.get(end["end"], end["end"]) for end in found.ends.reverse().iter_rows(named=True)}
    earlier = {found.address: Box(0, 0, found.address, "the start" if found.hashes else "this account", "")}
    boxes, streams, most = list(earlier.values()), [], max(moves["worth"]) or 1
    for hop in range(1, hops + 1):
        here, column = moves.filter(pl.col("from_address").is_in(list(earlier)), hop=hop), dict[str, Box]()
        largest = here["to_address"].unique(maintain_order=True).head(MOST_PER_HOP)
        here = here.filter(pl.col("to_address").is_in(largest.implode()))
        # In the order of their senders, so that few streams cross.
        for move in sorted(here.iter_rows(named=True), key=lambda move: earlier[move["from_address"]].y):
            payer, payee = earlier[move["from_address"]], move["to_address"]
            if payee not in column:
                total = here.filter(to_address=payee, asset=move["asset"])["amount"].sum()
                caption, amount = move["name"] or stops.get(payee, ""), traced_amount(move | {"amount": total}, True)
                column[payee] = Box(hop * column_pitch, len(column) * pitch, payee, caption, amount)
            ends = (payer.x + box_width, payer.y + box_height / 2), (column[payee].x, column[payee].y + box_height / 2)
            thickness, colour = 1.5 + 14 * move["worth"] / most, "in" if move["token"] else "out"
            streams.append(Stream(*ends, thickness, colour, traced_amount(move)))
        boxes, earlier = [*boxes, *column.values()], column
    width, height = max(box.x for box in boxes) + box_width, max(box.y for box in boxes) + box_height
    return Diagram(width, height, (box_width, box_height), boxes, streams)


def traced_amount(row: dict[str, Any], short: bool = False) -> str:
    """Return a trace's amount with its asset. `short` is for a box, which has no room for a token's address."""
    number = f"{row['amount']:,.0f}" if row["amount"] >= 1000 else f"{row['amount']:.{3 if short else 6}g}"
    return "tokens" if short and row["asset"].startswith("token ") else f"{number} {row['asset']}"
