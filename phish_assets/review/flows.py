"""Diagrams of money that flows from left to right: an account between its counterparties, and a trace."""

import math
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from phish_assets.detectors.words import counted, eth
from phish_assets.features.payments import value
from phish_assets.investigation.tracing import Trace

MOST_PEERS = 14  # on each side
MOST_PER_PEER = 5
MOST_PER_HOP = 7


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
    marks: list[tuple[float, float, float, str]] = field(default_factory=list)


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
    width, (box_width, box_height), pitch = 1080, (350, 42), 48
    peers = (
        paid.group_by("inward", "counterparty", "name", "suspicion")
        .agg(total=value.sum(), payments=pl.len(), amounts=value.top_k(MOST_PER_PEER))
        .sort(pl.col("suspicion").is_null(), -pl.col("total"), "counterparty")
        .filter(pl.int_range(pl.len()).over("inward") < MOST_PEERS)
    )
    height = pitch * max(peers.group_by("inward").len()["len"])
    centre, most, largest = (width / 2, height / 2), max(peers["total"]), paid["value"].to_numpy().max()
    boxes, streams = [], []
    for (is_inward,), side in peers.group_by("inward", maintain_order=True):
        left, edge, step = (0, box_width, 1) if is_inward else (width - box_width, width - box_width, -1)
        for place, peer in enumerate(side.iter_rows(named=True)):
            y = (height - pitch * side.height) / 2 + pitch * (place + 0.5)
            caption = ", ".join(filter(None, [peer["suspicion"], peer["name"]])) or counted(peer["payments"], "payment")
            suspect, total = bool(peer["suspicion"]), eth(peer["total"], coin)
            boxes.append(Box(left, y - box_height / 2, peer["counterparty"], caption, total, suspect))
            marks = [
                (edge + step * (12 + 13 * n), y, 5 + 7 * math.sqrt(amount / largest), eth(amount, coin))
                for n, amount in enumerate(sorted(peer["amounts"], reverse=True))
            ]
            colour, thickness = "in" if is_inward else "out", 1 + 7 * math.sqrt(peer["total"] / most)
            streams.append(Stream((edge, y), centre, thickness, colour, total, marks))
    return Diagram(width, height, (box_width, box_height), boxes, streams, centre)


def trace_diagram(found: Trace) -> Diagram:
    """Return a trace with a column for each hop. Each hop's largest streams are drawn, if their sender is."""
    (box_width, box_height), pitch, column_pitch = (184, 60), 70, 224
    started = found.started.group_by("asset").agg(started=pl.col("amount").sum())
    moves = found.hops.join(started, on="asset").with_columns(share=pl.col("amount") / pl.col("started"))
    stops = {end["address"]: end["end"].replace("_", " ") for end in found.ends.reverse().iter_rows(named=True)}
    first = found.started.sort(pl.col("token").is_not_null(), maintain_order=True).row(0, named=True)
    columns = [{found.address: Box(0, 0, found.address, "this account", traced_amount(first, short=True))}]
    streams = []
    for hop in range(1, max(moves["hop"]) + 1):
        earlier, column = columns[-1], dict[str, Box]()
        here = moves.filter(pl.col("from_address").is_in(list(earlier)), hop=hop).sort("share", descending=True)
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
            thickness, colour = 1.5 + 16 * min(move["share"], 1), "in" if move["token"] else "out"
            streams.append(Stream(*ends, thickness, colour, traced_amount(move)))
        if column:
            columns.append(column)
    boxes = [box for column in columns for box in column.values()]
    width, height = max(box.x for box in boxes) + box_width, max(box.y for box in boxes) + box_height
    return Diagram(width, height, (box_width, box_height), boxes, streams)


def traced_amount(row: dict[str, Any], short: bool = False) -> str:
    """Return a trace's amount with its asset. `short` is for a box, which has no room for a token's address."""
    number = f"{row['amount']:,.0f}" if row["amount"] >= 1000 else f"{row['amount']:.{3 if short else 6}g}"
    return "tokens" if short and row["asset"].startswith("token ") else f"{number} {row['asset']}"
