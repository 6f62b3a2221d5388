"""Finds the look-alikes that were planted in accounts' histories.

A bait is a transfer that the account did not ask for, of any size and in any token, or one forged in its name. It is a
plant if its other address resembles one that the account really dealt with before, beyond what chance explains.
"""

from datetime import datetime, timedelta

import polars as pl
from polars import col

from phish_assets.chain.facts import TIME, conform
from phish_assets.chain.moves import address_id, address_ids
from phish_assets.chain.tokens import DUST_USD, SUBSTANTIAL_USD, TEST_PAYMENT_USD
from phish_assets.detectors.address_poisoning import likeness
from phish_assets.detectors.address_poisoning.likeness import FEWEST_MATCHING, LAST_DIGITS
from phish_assets.detectors.expressions import first_of, with_nearest
from phish_assets.frames import among

WINDOW = timedelta(days=2)  # from the real payment to the bait, for an account whose own history is not held
LOOKBACK = WINDOW + timedelta(hours=1)  # what must be at hand before a bait: counterparties are counted by the hour

# How often chance may give so close a likeness, by bait. Honest histories hold many strangers' payments and airdrops,
# but few transfers of nothing or of a copied amount. Where no bait is seen, the likeness alone must do.
MOST_CHANCE = {"payment": 1e-6, "dust": 2e-5, "token": 2e-5, "zero": 1e-4, "counterfeit": 1e-4, "unseen": 1e-6}
IN_USE = 3  # dealings that show an address to be in real use, which a new look-alike is not
NEXT_TO_NOTHING_USD = 0.001
MOST_OF_ONE_ENDING = 256  # of one account's counterparties, so that forged events cannot make the pairs explode

PLANTS = pl.Schema(
    {
        "hash": pl.String(),
        "block_time": TIME,
        "victim": pl.String(),
        "address": pl.String(),  # the look-alike
        "counterparty": pl.String(),  # the imitated address
        "asset": pl.String(),
        "bait": pl.String(),  # a key of MOST_CHANCE
        "imitated_asset": pl.String(),
        "proven": pl.Boolean(),  # the dealing with the imitated address cannot have been forged
        # What it would have cost to stage the imitated dealing, by paying the victim. Null if that cannot be a frame.
        "income_usd": pl.Float64(),
    }
)
_BEGINNING = datetime.min  # noqa: DTZ901


def plants_in_histories(moves: pl.DataFrame, accounts: pl.Series) -> pl.DataFrame:
    """Return the PLANTS in these accounts' own histories. A first payment to a close look-alike is an `unseen` bait."""
    held = among("account", address_ids(accounts))
    contacts = _contacts(moves.lazy(), own_history=True).filter(held).collect().lazy()
    return _plants(moves.lazy(), _alike_pairs(contacts, contacts), held, own_history=True)


def plants_in_blocks(moves: pl.LazyFrame, first: datetime, last: datetime) -> pl.DataFrame:
    """Return the PLANTS among the moves of a span of time. A repeated move changes nothing."""
    in_span = col("block_time").is_between(first, last)
    pairs = _alike_pairs(_contacts(moves.filter(in_span), own_history=False), _contacts(moves, own_history=False))
    return _plants(moves, pairs, in_span, own_history=False)


def _contacts(moves: pl.LazyFrame, own_history: bool) -> pl.LazyFrame:
    """Return each move twice, once for each `account`, with what it may be: a `bait`, a `real` dealing, or both."""
    usd, signed = col("usd"), col("signed")
    unvalued = usd.is_null()

    def seen_from(account: str, other: str, proven: pl.Expr, bait: pl.Expr) -> pl.LazyFrame:
        proven = proven.fill_null(False)
        is_plausible = (unvalued & signed.fill_null(True) & ~col("posing")) | (usd >= DUST_USD)
        return moves.select(
            col("^row$"),
            col("block_time", "usd"),
            account=address_id(col(f"{account}_head"), col(f"{account}_tail")),
            head=f"{other}_head",
            tail=f"{other}_tail",
            outgoing=account == "from",
            proven=proven,
            real=proven | is_plausible.fill_null(False),
            bait=bait,
        )

    forgeable = (unvalued | (usd == 0)) & ~signed.fill_null(False)
    may_be_lost = ((usd >= DUST_USD) | unvalued & signed) & ~col("traded") & own_history
    sent = seen_from("from", "to", (usd >= TEST_PAYMENT_USD) | unvalued & signed, forgeable | may_be_lost)
    # Anyone can become an account's counterparty by paying it a little.
    received = seen_from("to", "from", usd >= SUBSTANTIAL_USD, ~col("solicited").fill_null(False))
    endings = 16**LAST_DIGITS
    return pl.concat([sent, received]).with_columns(
        other=address_id(col("head"), col("tail")), ending=(col("account") // endings) * endings + col("tail") % endings
    )


def _plants(moves: pl.LazyFrame, pairs: pl.DataFrame, wanted: pl.Expr, own_history: bool) -> pl.DataFrame:
    """Return the PLANTS among the wanted baits. Only the few moves within the alike pairs are read in full."""
    if pairs.is_empty():
        return PLANTS.to_frame()
    involved = pl.concat([pairs["account"], pairs["other"]]).unique()
    payer, payee = (address_id(col(f"{side}_head"), col(f"{side}_tail")) for side in ("from", "to"))
    near = moves.filter(among(payer, involved) | among(payee, involved))
    pair_ids = pl.concat([pairs["account"] ^ pairs[party] for party in ("other", "imitated")]).unique()
    is_paired = among(payer.xor(payee), pair_ids)
    within_pairs = near.filter(is_paired).collect().with_row_index("row")
    # Their other moves are only counted. A busy account has very many, so their text stays unread.
    with_others = near.remove(is_paired).select(pl.exclude(pl.String), row=pl.lit(None, pl.UInt32))
    of_anyone = pl.concat(_contacts(rows, own_history) for rows in (within_pairs.lazy(), with_others))
    contacts = of_anyone.filter(among("account", involved)).collect()
    baits, reals = contacts.filter("bait", wanted), contacts.filter("real").sort("block_time")
    suspects = baits.join(pairs, on=["account", "other"]).select(
        *("row", "block_time", "account", "other", "outgoing", "imitated", "first_digits", "last_digits"),
        substantial="proven",
        since=pl.lit(_BEGINNING, TIME) if own_history else col("block_time") - WINDOW,
    )
    suspects = _with_candidate_count(_with_dealings(suspects, reals), reals, own_history)
    # In histories, only the look-alike's own can show this, and that is judged apart.
    suspects = suspects.with_columns(in_use=False) if own_history else _with_use(suspects, reals)
    first_baits = baits.filter(~col("proven"), among("other", suspects["imitated"]))
    first_baits = first_baits.group_by("account", imitated="other").agg(imitated_baited=col("block_time").min())
    suspects = suspects.join(first_baits, on=["account", "imitated"], how="left")
    return _likeliest(_described(suspects, within_pairs))


def _alike_pairs(new: pl.LazyFrame, contacts: pl.LazyFrame) -> pl.DataFrame:
    """Return each account's new baiting address (`other`) and counterparty (`imitated`) that share enough digits."""
    ends = ("ending", "account", "other", "head", "tail")
    baits = new.filter("bait").select(ends).collect()
    # Most endings have one baiting address, which is also the only real one: such a pair need not be formed.
    endings = baits.lazy().group_by("ending").agg(low=col("other").min(), high=col("other").max())
    matching = contacts.filter("real").select(*ends, "proven").join(endings, on="ending", build_side="force_right")
    matching = matching.filter((col("other") != col("low")) | (col("other") != col("high")))
    matching = matching.group_by("ending", "other").agg(col("account", "head", "tail").first(), col("proven").any())
    matching = matching.sort(~col("proven"), "other").filter(pl.int_range(pl.len()).over("ending") < MOST_OF_ONE_ENDING)
    pairs = baits.lazy().join(matching, on=["ending", "account"])
    digits = likeness.matching_digits((col("head"), col("head_right")), (col("tail"), col("tail_right")))
    return (
        pairs.filter(col("other") != col("other_right"))
        .select("account", "other", imitated="other_right", **digits)
        .filter(col("first_digits") + col("last_digits") >= FEWEST_MATCHING)
        .unique()
        .collect()
    )


def _with_dealings(suspects: pl.DataFrame, reals: pl.DataFrame) -> pl.DataFrame:
    """Keep the suspects that follow a dealing with the imitated address, and add when each address first had one."""
    time = col("block_time")
    reals = reals.filter(among("other", pl.concat([suspects["other"], suspects["imitated"]])))
    reals = reals.sort("block_time", "outgoing", "usd")
    latest = reals.select(
        "account", "block_time", "proven", imitated="other", real_row="row", real_time=time, real_outgoing="outgoing"
    )
    suspects = suspects.join(pl.DataFrame({"proven": [True, False]}), how="cross")
    suspects = with_nearest(suspects, latest, "account", "imitated", "proven")
    # What may be forged must at least come from an earlier block than the bait.
    suspects = suspects.filter(col("real_time") >= col("since"), col("proven") | (col("real_time") < time))
    payments = reals.filter("proven", "outgoing")
    for name, side, events in (
        ("imitated_first", "imitated", reals),
        ("imitated_paid", "imitated", payments),
        ("first", "other", reals),
        ("first_proven", "other", reals.filter("proven")),
        ("first_paid", "other", payments),
    ):
        firsts = events.select("account", "block_time", col("other").alias(side), time.alias(name))
        suspects = with_nearest(suspects, firsts, "account", side, at="since", forward=True)
    return suspects


def _with_candidate_count(suspects: pl.DataFrame, reals: pl.DataFrame, own_history: bool) -> pl.DataFrame:
    """Add how many counterparties were at least as recent as the imitated one, and so as likely to match.

    Forgeable dealings are counted apart, so that nobody can hide a plant behind them.
    """
    group, hour = ["account", "proven"], col("block_time").dt.truncate("1h")
    counted = reals.filter(pl.struct(*group, "other", hour).is_first_distinct()).select(
        *group, "block_time", count=pl.int_range(1, pl.len() + 1).over(group), ever=col("other").n_unique().over(group)
    )
    suspects = suspects.with_columns(before=col("real_time") - timedelta(microseconds=1))
    suspects = with_nearest(suspects, counted.select(*group, "block_time", earlier="count"), *group, at="before")
    suspects = with_nearest(suspects, counted, *group)
    recent = (col("count") - col("earlier").fill_null(0)).clip(1)
    return suspects.with_columns(candidate_count=pl.min_horizontal(recent, "ever") if own_history else recent)


def _with_use(suspects: pl.DataFrame, reals: pl.DataFrame) -> pl.DataFrame:
    """Add whether the baiting address was `in_use`: it had just had several substantial dealings."""
    dealings = reals.filter(col("usd") >= SUBSTANTIAL_USD, among("account", suspects["other"]))
    dealings = dealings.unique(["account", "other", "block_time"]).sort("block_time")
    spans = dealings.select(
        "block_time", other="account", used_since=col("block_time").shift(IN_USE - 1).over("account")
    )
    suspects = with_nearest(suspects, spans, "other")
    return suspects.with_columns(in_use=(col("used_since") >= col("since")).fill_null(False))


def _described(suspects: pl.DataFrame, moves: pl.DataFrame) -> pl.DataFrame:
    """Add the addresses, the kind of bait, and how good the dealing with the imitated address is."""

    def side(outgoing: str, sent: str, received: str) -> pl.Expr:
        return pl.when(outgoing).then(col(sent)).otherwise(col(received))

    def digits_of(amount: str) -> pl.Expr:
        # A counterfeit may have other decimals than the real token, and so other zeros at the end.
        return col(amount).str.replace(".", "", literal=True).str.strip_chars("0")

    real = moves.select(col("row", "from_address", "to_address", "asset", "amount", "usd").name.prefix("real_"))
    rows = suspects.join(moves.drop("block_time"), on="row").join(real, on="real_row")
    is_copy = col("asset").ne_missing(col("real_asset")) & (digits_of("amount") == digits_of("real_amount"))
    bait = first_of(
        unseen=col("substantial") & col("outgoing"),
        zero=col("usd") == 0,
        dust=col("usd") < DUST_USD,
        payment=col("usd").is_not_null(),
        counterfeit=is_copy | col("posing"),
        otherwise="token",
    )
    was_paid = col("real_outgoing") | (col("imitated_paid") <= col("block_time")).fill_null(False)
    # No stranger can make an honest address send a transaction of nothing.
    is_own_doing = ~col("outgoing") & col("signed") & (col("usd") < NEXT_TO_NOTHING_USD) & col("real_usd").is_not_null()
    income = pl.when("in_use").then(0).when(~was_paid, ~is_own_doing.fill_null(False))
    return rows.with_columns(
        victim=side("outgoing", "from_address", "to_address"),
        address=side("outgoing", "to_address", "from_address"),
        counterparty=side("real_outgoing", "real_to_address", "real_from_address"),
        imitated_asset="real_asset",
        income_usd=income.then(col("real_usd").fill_null(0).round(2)),
        bait=bait,
    )


def _likeliest(suspects: pl.DataFrame) -> pl.DataFrame:
    """Return the PLANTS among the suspects, each with the likeliest address that it imitates."""
    time, bait, lookalike = col("block_time"), col("bait"), col("address")
    digits = likeness.significant_digit_count(lookalike)
    came_first = (col("first") <= col("imitated_first")).fill_null(False)
    was_dealt_with = (col("first_paid") <= time) | came_first & (col("first_proven") <= time)
    is_stranger = ~was_dealt_with.fill_null(False) & ~(came_first & ((bait == "token") | ~col("proven")))
    # Where the bait is no sign in itself, both ends must match, as they must to deceive anyone.
    mimics_payee = (col("imitated_paid") < time) & (col("first_digits") >= 2) & (col("last_digits") >= 4)
    imitated_was_bait = (col("imitated_baited") < col("imitated_first")).fill_null(False)
    is_first_payment = (col("first") == time) & ~imitated_was_bait
    fits_order = (
        pl.when(bait == "unseen")
        .then(mimics_payee & is_first_payment)
        .when("substantial")
        .then(mimics_payee & is_stranger)
        .otherwise(is_stranger)
    )
    in_real_token = (bait == "token") & col("outgoing") & col("asset").eq_missing(col("real_asset"))
    plants = (
        suspects.with_columns(chance=col("candidate_count") * likeness.chance_of(digits))
        .filter(
            digits >= FEWEST_MATCHING,
            col("chance") <= bait.replace_strict(MOST_CHANCE),
            fits_order,
            ~in_real_token,
            ~likeness.is_typo(lookalike, col("counterparty")),
            lookalike.ne_missing(col("asset")),  # airdrops come from their own token
        )
        .sort(col("income_usd").is_not_null(), ~col("proven"), "chance", "counterparty", "imitated_asset", "bait")
        .unique("row", keep="first")
        .filter((bait != "unseen") | (bait == "unseen").all().over("victim", "address"))
    )
    return conform(plants, PLANTS).unique()
