"""Finds the look-alikes that were planted in accounts' histories.

A bait is a transfer that costs its author next to nothing: dust, an amount of zero, or a token that anyone can forge.
It is a plant if its other address resembles one that the account really dealt with before, beyond what chance explains.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

import polars as pl
from polars import col

from phish_assets.chain.facts import TIME, conform
from phish_assets.chain.moves import END, address_id, address_ids, pair_id

Span = tuple[datetime, datetime]
ALL_TIME: Span = (datetime.min, datetime.max)  # noqa: DTZ901
WINDOW = timedelta(days=2)  # from the real payment to the bait, for an account whose own history is not held
LOOKBACK = WINDOW + timedelta(hours=1)  # what must be at hand before a bait: counterparties are counted by the hour

# Sizes are in units of about 100 US dollars.
DUST = 0.1  # the bound of Tsuchiya et al. (USENIX Security 2025)
SMALLEST_PAYMENT = 1e-4  # people do test an address with a few cents
# How often chance may give so close a likeness, by bait. Honest histories hold many strangers' small payments and
# airdrops, but few transfers of nothing or of a copied amount. Where no bait is seen, the likeness alone must do.
MOST_CHANCE = {"dust": 2e-5, "token": 2e-5, "zero": 1e-4, "counterfeit": 1e-4, "unseen": 1e-6}
FEWEST_MATCHING = 5
MOST_OF_ONE_ENDING = 256  # of one account's counterparties, so that forged events cannot make the pairs explode

PLANTS = pl.Schema(
    {
        "hash": pl.String(),
        "block_time": TIME,
        "victim": pl.String(),
        "lookalike": pl.String(),
        "imitated": pl.String(),
        "bait": pl.String(),  # a key of MOST_CHANCE
        "asset": pl.String(),
        "imitated_asset": pl.String(),
        "proven": pl.Boolean(),  # the imitated payment cannot have been forged
        "first_digits": pl.Int8(),  # matching digits
        "last_digits": pl.Int8(),
        "pair": pl.Int64(),  # see `pair_id`
    }
)


def _contacts(moves: pl.LazyFrame, whole: pl.Series) -> pl.LazyFrame:
    """Return each move twice, once for each `account`, with what it may be: a `bait`, a `real` payment, or both."""
    size, signed = col("size"), col("signed")
    unvalued = size.is_null()

    def seen_from(account: str, other: str, proven: pl.Expr, bait: pl.Expr) -> pl.LazyFrame:
        proven = proven.fill_null(False)
        return moves.select(
            "row",
            "block_time",
            account=address_id(col(f"{account}_head"), col(f"{account}_tail")),
            head=f"{other}_head",
            tail=f"{other}_tail",
            outgoing=account == "from",
            proven=proven,
            real=proven | unvalued & signed.fill_null(True) & ~col("posing"),
            bait=bait,
        )

    may_be_lost = (size >= DUST) & address_id(col("from_head"), col("from_tail")).is_in(whole.implode())
    forgeable = (unvalued | (size == 0)) & ~signed.fill_null(False)
    sent = seen_from("from", "to", (size >= SMALLEST_PAYMENT) | unvalued & signed, forgeable | may_be_lost)
    received = seen_from("to", "from", size >= DUST, unvalued | (size < DUST))
    return pl.concat([sent, received]).with_columns(
        other=address_id(col("head"), col("tail")), ending=(col("account") // 16**3) * 16**3 + col("tail") % 16**3
    )


def find_plants(
    moves: pl.LazyFrame,
    span: Span = ALL_TIME,
    held: Sequence[str] | pl.Series = (),
    whole: Sequence[str] | pl.Series = (),
) -> pl.DataFrame:
    """Return the PLANTS among the moves of a span of time. A repeated move changes nothing.

    `held` are the accounts whose own history the moves hold, and `whole` those for which it reaches back to the start.
    """
    moves = moves.with_row_index("row")
    contacts = _contacts(moves, address_ids(whole))
    baits = contacts.filter("bait", col("block_time").is_between(*span)).drop("real", "bait").collect()
    pairs = _alike_pairs(baits, contacts.filter("real"))
    if pairs.is_empty():
        return PLANTS.to_frame()
    reals = contacts.filter("real", col("account").is_in(pairs["account"].implode())).collect().sort("block_time")
    is_held = col("account").is_in(address_ids(held).implode())
    suspects = (
        baits.join(pairs, on=["account", "other"])
        .select(
            "row",
            "block_time",
            "account",
            "other",
            "outgoing",
            "imitated",
            "first_digits",
            "last_digits",
            paid="proven",
        )
        .with_columns(since=pl.when(is_held).then(ALL_TIME[0]).otherwise(col("block_time") - WINDOW))
    )
    suspects = _with_rivals(_with_real_payments(suspects, reals), reals, is_held)
    first_baits = baits.filter(~col("proven"), col("account").is_in(suspects.filter("paid")["account"].implode()))
    first_baits = first_baits.group_by("account", imitated="other").agg(imitated_baited=col("block_time").min())
    suspects = suspects.join(first_baits, on=["account", "imitated"], how="left")
    rows = pl.concat([suspects["row"], suspects["real_row"]]).unique()
    return _judged(suspects, moves.filter(col("row").is_in(rows.implode())).collect())


def _alike_pairs(baits: pl.DataFrame, reals: pl.LazyFrame) -> pl.DataFrame:
    """Return each account's baiting address (`other`) and real counterparty (`imitated`) that share enough digits."""
    ends = ("ending", "account", "other", "head", "tail")
    # Nearly every real look-alike matches the last three digits, and they leave one pair in 4,096.
    matching = reals.filter(col("ending").is_in(baits["ending"].implode()))
    matching = matching.group_by("ending", "other").agg(col("account", "head", "tail").first(), col("proven").any())
    matching = matching.sort(~col("proven"), "other").filter(pl.int_range(pl.len()).over("ending") < MOST_OF_ONE_ENDING)
    pairs = (
        baits.lazy().select(ends).join(matching, on=["ending", "account"]).filter(col("other") != col("other_right"))
    )
    return (
        pairs.select(
            "account",
            "other",
            imitated="other_right",
            first_digits=(col("head").xor(col("head_right")).bitwise_leading_zeros() // 4 - (16 - END)).cast(pl.Int8),
            last_digits=(col("tail").xor(col("tail_right")).bitwise_trailing_zeros() // 4).clip(0, END).cast(pl.Int8),
        )
        .filter(col("first_digits") + col("last_digits") >= FEWEST_MATCHING)
        .unique()
        .collect()
    )


def _nearest(rows: pl.DataFrame, events: pl.DataFrame, at: str, by: list[str], forward: bool = False) -> pl.DataFrame:
    """Add to each row the last of the events up to the time `at`, or the first from then on."""
    events = events.rename({"block_time": "_time"})
    strategy: Literal["forward", "backward"] = "forward" if forward else "backward"
    joined = rows.sort(at).join_asof(
        events, left_on=at, right_on="_time", by=by, strategy=strategy, check_sortedness=False
    )
    return joined.drop("_time")


def _with_real_payments(suspects: pl.DataFrame, reals: pl.DataFrame) -> pl.DataFrame:
    """Keep the suspects that follow a real payment with the imitated address, and add each one's first payment."""
    time = col("block_time")
    reals = reals.filter(col("other").is_in(pl.concat([suspects["other"], suspects["imitated"]]).implode()))
    latest = reals.select(
        "account", "block_time", "proven", imitated="other", real_row="row", real_time=time, real_outgoing="outgoing"
    )
    suspects = suspects.join(pl.DataFrame({"proven": [True, False]}), how="cross")
    suspects = _nearest(suspects, latest, "block_time", ["account", "imitated", "proven"])
    # What may be forged must at least come from an earlier block than the bait.
    suspects = suspects.filter(col("real_time") >= col("since"), col("proven") | (col("real_time") < time))
    for name, side, events in (
        ("imitated_first", "imitated", reals),
        ("first", "other", reals),
        ("first_proven", "other", reals.filter("proven")),
    ):
        firsts = events.select("account", "block_time", col("other").alias(side), time.alias(name))
        suspects = _nearest(suspects, firsts, "since", ["account", side], forward=True)
    return suspects


def _with_rivals(suspects: pl.DataFrame, reals: pl.DataFrame, is_held: pl.Expr) -> pl.DataFrame:
    """Add `rivals`: how many counterparties were at least as recent as the imitated one, and so as likely a match.

    Forgeable payments are counted apart, so that nobody can hide a plant behind them.
    """
    group, hour = ["account", "proven"], col("block_time").dt.truncate("1h")
    counted = reals.filter(pl.struct(*group, "other", hour).is_first_distinct()).select(
        *group, "block_time", count=pl.int_range(1, pl.len() + 1).over(group), ever=col("other").n_unique().over(group)
    )
    suspects = suspects.with_columns(before=col("real_time") - timedelta(microseconds=1))
    suspects = _nearest(suspects, counted.select(*group, "block_time", earlier="count"), "before", group)
    suspects = _nearest(suspects, counted, "block_time", group)
    rivals = (col("count") - col("earlier").fill_null(0)).clip(1)
    return suspects.with_columns(rivals=pl.when(is_held).then(pl.min_horizontal(rivals, "ever")).otherwise(rivals))


def _judged(suspects: pl.DataFrame, moves: pl.DataFrame) -> pl.DataFrame:
    """Return the PLANTS among the suspects, each with the likeliest address that it imitates."""

    def side(outgoing: str, sent: str, received: str) -> pl.Expr:
        return pl.when(outgoing).then(col(sent)).otherwise(col(received))

    real = moves.select(col("row", "from_address", "to_address", "asset", "amount").name.prefix("real_"))
    rows = suspects.join(moves.drop("block_time"), on="row").join(real, on="real_row")
    time, size, same_asset = col("block_time"), col("size"), col("asset").eq_missing(col("real_asset"))
    # A counterfeit may have other decimals than the real token, and so other zeros at the end.
    copied = ~same_asset & (col("amount").str.strip_chars_end("0") == col("real_amount").str.strip_chars_end("0"))
    rows = rows.with_columns(
        victim=side("outgoing", "from_address", "to_address"),
        lookalike=side("outgoing", "to_address", "from_address"),
        imitated=side("real_outgoing", "real_to_address", "real_from_address"),
        imitated_asset="real_asset",
        pair=pl.when("outgoing").then(pair_id("from", "to")).otherwise(pair_id("to", "from")),
        bait=pl.when("paid")
        .then(pl.lit("unseen"))
        .when(size == 0)
        .then(pl.lit("zero"))
        .when(size.is_not_null())
        .then(pl.lit("dust"))
        .when(copied | col("posing"))
        .then(pl.lit("counterfeit"))
        .otherwise(pl.lit("token")),
    )
    bait, lookalike = col("bait"), col("lookalike")
    digits = _telling(lookalike.str.slice(2, col("first_digits"))) + _telling(lookalike.str.tail(col("last_digits")))
    # A random address matches so many digits, split in any way that leaves three at the end, with this chance.
    chance = col("rivals") * (digits - 2).clip(1) * 16.0**-digits
    came_first = (col("first") <= col("imitated_first")).fill_null(False)
    is_stranger = (col("first_proven") > time).fill_null(True) & ~(came_first & ((bait == "token") | ~col("proven")))
    is_first_payment = (
        (col("first") == time)
        & (col("real_time") < time)
        & pl.all_horizontal("proven", "real_outgoing", col("first_digits") >= 2, col("last_digits") >= 4)
        & (col("imitated_baited") >= col("imitated_first")).fill_null(True)
    )
    # Nobody holds the key to an address that shares its middle too: that is a slip of the hand.
    one_end_whole = pl.max_horizontal("first_digits", "last_digits") == END
    is_typo = one_end_whole & pl.any_horizontal(
        lookalike.str.slice(at, 8) == col("imitated").str.slice(at, 8) for at in (14, 22)
    )
    plants = (
        rows.with_columns(chance=chance)
        .filter(
            digits >= FEWEST_MATCHING,
            col("chance") <= bait.replace_strict(MOST_CHANCE),
            pl.when(bait == "unseen").then(is_first_payment).otherwise(is_stranger),
            ~((bait == "token") & col("outgoing") & same_asset),  # a payment in the real token is no bait
            ~is_typo,
            lookalike.ne_missing(col("asset")),  # airdrops come from their own token
        )
        .sort(~col("proven"), "chance", "imitated", "imitated_asset", "bait")
        .unique("row", keep="first")
        .filter((bait != "unseen") | (bait == "unseen").all().over("pair"))
    )
    return conform(plants, PLANTS).unique()


def _telling(digits: pl.Expr) -> pl.Expr:
    """Return how many matching digits count. Honest vanity addresses share runs of one digit, above all of zeros."""
    runs = "|".join(f"{digit}{{3,}}" for digit in "0123456789abcdef")
    return digits.str.replace_all("0{4,}", "").str.replace_all(runs, "xx").str.len_bytes().cast(pl.Int32)
