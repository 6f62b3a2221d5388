"""How much of an account's money came from, or went to, sanctioned addresses, phishing accounts and mixers.

Exposure is no guilt. It passes up to two accounts between, in the order of time, and each passes it on pro rata.
"""

import re
from functools import lru_cache
from typing import Any

import polars as pl
from polars import col

from phish_assets.chain.tokens import DUST_USD
from phish_assets.detectors.standings import Standings, is_phishing
from phish_assets.frames import among
from phish_assets.investigation.network import NOBODY, Network
from phish_assets.investigation.payment_graph import MIN_LINK_USD, MOST_PAYEES, PaymentGraph, ids_of
from phish_assets.wording import percent

MOST_HOPS = 3
MIN_SHARE = 0.1  # of an account's money, for exposure other than to sanctions to call for a review
MOST_PAYERS = 200  # an account that more have paid is taken for a service, as a hub is
MIXER = re.compile(r"tornado|mixer|railgun|blender|aztec", re.I)
CATEGORIES = ("sanctions", "phishing", "mixer")  # gravest first

EXPOSURE = pl.Struct(
    {
        "category": pl.String(),
        "direction": pl.String(),  # received or sent
        "hops": pl.Int64(),  # 1 is a direct dealing
        "usd": pl.Int64(),  # at rough fixed rates; 0 for dust, and null for a token of unknown worth
        "share": pl.Float64(),  # of all that the account received, or sent
        "last": pl.Date(),
        "path": pl.List(pl.String()),  # of the largest part, from payer to payee
    }
)
_EXPOSURES = pl.Schema({"address": pl.String(), **EXPOSURE.to_schema()})
_PARTY = {"sanctions": "the sanctioned address", "phishing": "the phishing account", "mixer": "the mixer"}


def exposures(network: Network, addresses: pl.Series) -> pl.DataFrame:
    """Return a row of EXPOSURE for each `address`, category, direction and number of hops, the gravest first."""
    if network.standings.rows.is_empty() or (sources := _sources(network.standings)).is_empty():
        return _EXPOSURES.to_frame()
    graph, asked = network.graph, ids_of(addresses)
    stops = pl.concat([ids_of(network.standings.services), ids_of(NOBODY), sources.filter("mixes")["id"]])
    found = pl.concat(_one_way(graph, sources, stops, asked, direction) for direction in ("received", "sent"))
    totals, on_path = graph.about(found["id"]), graph.about(found["path"].explode().drop_nulls().unique())
    whole = pl.when(direction="received").then(totals["received"]).otherwise(totals["paid"])
    named = col("path").list.eval(pl.element().replace_strict(on_path["id"], on_path["address"], default=None))
    described = found.with_columns(
        address=totals["address"],
        share=(col("usd") / whole.clip(1)).clip(0, 1).round(4),
        path=pl.when(direction="received").then(named).otherwise(named.list.reverse()),
    )
    gravity = col("category").replace_strict(CATEGORIES, range(len(CATEGORIES)))
    return described.select(*_EXPOSURES).cast(_EXPOSURES).sort("address", gravity, "hops", "direction")


def calls_for_review() -> pl.Expr:
    """Return which rows of `exposures` are reason enough for a review."""
    same_kind, is_sent = ["address", "category", "direction"], col("direction") == "sent"
    is_much = col("usd").sum().over(same_kind) >= MIN_LINK_USD
    is_large_share = col("share").sum().over(same_kind) >= MIN_SHARE - 1e-9
    # A worthless token that someone sends is dust. One that the account sends is its own dealing.
    above_dust = (col("usd") > 0).fill_null(is_sent)
    sanctions = (col("hops") == 1) | is_much | (is_large_share & ~is_sent)
    # To pay a phishing account is a victim's part.
    others = is_much & is_large_share & ~(is_sent & (col("category") == "phishing"))
    return above_dust & pl.when(category="sanctions").then(sanctions).otherwise(others)


def in_words(exposure: dict[str, Any]) -> str:
    """Return one row of `exposures` as a clause about its account."""
    is_sent, usd = exposure["direction"] == "sent", exposure["usd"]
    source, *between, _ = exposure["path"][::-1] if is_sent else exposure["path"]
    through = f", through {' and '.join(exposure['path'][1:-1])}" if between else ""
    if exposure["category"] == "phishing" and not is_sent:
        return (
            f"{percent(exposure['share'])} of its money came from blocked accounts, most of it from {source}{through}"
        )
    what = "a token of unknown worth" if usd is None else f"roughly ${float(f'{usd:.2g}'):,.0f}" if usd else "dust"
    dealing = f"sent {what} to" if is_sent else f"received {what} from"
    return f"it {dealing} {_PARTY[exposure['category']]} {source}{through}"


@lru_cache(maxsize=1)  # a server asks about one address after another
def _sources(standings: Standings) -> pl.DataFrame:
    name = col("name")
    mixes = (name.str.contains(f"(?i){MIXER.pattern}") & ~name.str.contains("(?i)exploit")).fill_null(False)
    tests = zip([col("sanctioned"), is_phishing, mixes], CATEGORIES, strict=True)
    category = pl.coalesce(pl.when(holds).then(pl.lit(name)) for holds, name in tests)
    sources = standings.rows.select("address", category=category, mixes=mixes).drop_nulls("category")
    return sources.select("category", "mixes", id=ids_of(sources["address"]))


def _one_way(
    graph: PaymentGraph, sources: pl.DataFrame, stops: pl.Series, asked: pl.Series, direction: str
) -> pl.DataFrame:
    """Exposure spreads from a `source` to an `id`: with the money if it was received, and against it if it was sent."""
    since, until = col("since").dt.epoch(), col("until").dt.epoch()
    if direction == "received":
        ends = {"source": col("payer"), "id": col("payee"), "opens": since, "closes": until}
    else:
        ends = {"source": col("payee"), "id": col("payer"), "opens": -until, "closes": -since}
    edges = _leading_to(graph, graph.pairs.lazy().with_columns(**ends), asked, sources["id"], stops)
    reached = [_direct(graph, edges, sources, direction)]
    onward = edges.filter(col("usd") > 0, "passable")
    for _ in range(1, MOST_HOPS):
        reached.append(_passed_on(reached[-1].join(sources, ["id", "category"], "anti"), onward))
    parts = pl.concat(rows.with_columns(hops=hops) for hops, rows in enumerate(reached, 1)).filter(among("id", asked))
    largest_first = parts.sort("usd", "unpriced", "source", descending=True)
    summed = largest_first.group_by("id", "category", "hops").agg(
        col("path").first(), col("usd").sum(), col("unpriced").any(), last=col("until").max().dt.date()
    )
    usd = pl.when((col("usd") > 0) | ~col("unpriced")).then("usd")
    return summed.with_columns(usd=usd, direction=pl.lit(direction))


def _leading_to(
    graph: PaymentGraph, edges: pl.LazyFrame, asked: pl.Series, sources: pl.Series, stops: pl.Series
) -> pl.DataFrame:
    """Return the edges on any path to the asked accounts. Each source has its `turnover`, and may be `passable`."""
    turnover = pl.max_horizontal("received", "paid")
    layers, seen, wanted = [], asked, asked
    for hop in range(1, MOST_HOPS + 1):
        layer = edges.filter(among("id", wanted)).collect(engine="in-memory")
        layer = layer.filter(among("source", sources)) if hop == MOST_HOPS else layer
        senders = graph.about(layer["source"].unique())
        is_hub = (col("payees") > MOST_PAYEES) | (col("payers") > MOST_PAYERS)
        hubs = senders.filter(is_hub).remove(among("id", stops)).select("id", turnover=turnover)
        if hubs.height and hop < MOST_HOPS:
            # An account that mostly deals with the sources themselves is their distributor, and no service.
            fed = edges.filter(among("id", hubs["id"])).collect(engine="in-memory").filter(among("source", sources))
            fed = fed.group_by("id").agg(col("usd").sum()).join(hubs, "id").filter(2 * col("usd") >= col("turnover"))
            is_hub &= ~among("id", fed["id"])
        senders = senders.select(source="id", turnover=turnover, passable=~is_hub & ~among("id", stops))
        layers.append(layer.join(senders, "source"))
        wanted = layers[-1].filter("passable", col("usd") > 0).remove(among("source", seen))["source"].unique()
        seen = pl.concat([seen, wanted])
    return pl.concat(layers)


def _direct(graph: PaymentGraph, edges: pl.DataFrame, sources: pl.DataFrame, direction: str) -> pl.DataFrame:
    direct = edges.join(sources.select("category", source="id"), "source")
    if direction == "received" and direct.height:
        # What an account had paid to a phishing account is set against what it got back: a refunded victim is clean.
        repaid = graph.pairs.filter(among("payer", direct["id"]))
        direct = direct.join(repaid.select(id="payer", source="payee", back="usd"), ["id", "source"], "left")
        refund = pl.when(category="phishing").then("back").fill_null(0)
        direct = direct.with_columns(usd=(col("usd") - refund).clip(0))
    told = direct.filter((col("usd") > 0) | (col("category") == "sanctions"))
    return told.select(
        "category", "source", "id", "usd", "unpriced", "until", arrived="opens", path=pl.concat_list("source", "id")
    )


def _passed_on(reached: pl.DataFrame, onward: pl.DataFrame) -> pl.DataFrame:
    held = reached.filter(col("usd") > 0).select("category", "arrived", "path", came="source", source="id", got="usd")
    # Money cannot leave before it came, and what goes straight back has passed nobody.
    steps = held.join(onward, "source").filter(col("arrived") <= col("closes"), col("came") != col("id"))
    passed = (
        steps.sort("got", "came", descending=True)
        .group_by("category", "source", "id")
        .agg(col("got").sum(), col("arrived").min(), col("path", "usd", "turnover", "opens", "until").first())
    )
    usd = (col("usd") * (col("got") / col("turnover")).clip(0, 1)).round().cast(pl.Int64)
    return passed.select(
        "category",
        "source",
        "id",
        usd=usd,
        unpriced=pl.repeat(False, pl.len()),
        until="until",
        arrived=pl.max_horizontal("arrived", "opens"),
        path=pl.concat_list("path", "id"),
    ).filter(col("usd") >= DUST_USD)
