"""The themes on which the payment model gives reasons. All that a theme says and shows stands in one place."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from phish_assets.features.money import DUST
from phish_assets.features.payments import inward, outward, time, value
from phish_assets.features.profile import Profile
from phish_assets.store.dataset import DAY
from phish_assets.wording import counted, duration, eth, percent

Features = Mapping[str, Any]
Sentence = Callable[[Features], str]
Measure = tuple[str, str, Callable[[float], str]]  # a feature, what it measures, and how its value is written
Rule = tuple[str, pl.Expr, pl.Expr]  # what a payment shows, which payments can show it, and by what the best is highest

col, _count = pl.col, "{:,.0f}".format
_largest_receipt = inward & (value == value.filter(inward).max().over("owner"))
_largest_receipt_time = time.filter(_largest_receipt).min().over("owner")
_newcomer = inward & col("first_with_peer")


@dataclass(frozen=True)
class Comparison:
    measure: str
    value: str
    usual: str  # the median of normal accounts
    usual_range: str  # their middle 80%
    standing: str


@dataclass(frozen=True)
class Theme:
    title: str
    measures: list[Measure]
    shown_by: list[Rule]
    needs: str | None  # the feature that counts the payments without which it has nothing to say
    says: Sentence

    def sentence(self, features: Features, coin: str = "ETH") -> str:
        """Return what one account's behavioural features say on this theme."""
        is_about_sends = self.needs == "sends"
        if not self.needs or features[self.needs]:
            said = self.says(features)
        else:
            said = f"it has {'sent' if is_about_sends else 'received'} no payment of {eth(DUST)} or more"
            said += "" if is_about_sends else " by ordinary transactions"
        return said.replace(" ETH", f" {coin}")

    def against_usual(self, features: Features, usual: Profile) -> list[Comparison]:
        """Return each measure that applies to the account, beside its value among normal accounts."""
        comparisons = []
        for feature, measure, spell in self.measures:
            if features[feature] is None or feature not in usual.percentiles:
                continue
            own, levels = float(f"{features[feature]:.6g}"), usual.percentiles[feature]  # as the profile rounds
            below, above = usual.share_below(feature, own), usual.share_above(feature, own)
            share = min(max(below, above), 0.99)  # percentiles cannot tell 99% from all
            rarity = f"{'higher' if below > above else 'lower'} than {share:.0%} of normal accounts"
            middle, standing = f"{spell(levels[10])} to {spell(levels[90])}", rarity if share >= 0.6 else "as is usual"
            comparisons.append(Comparison(measure, spell(own), spell(usual.median(feature)), middle, standing))
        return comparisons


THEMES_BY_NAME: dict[str, Theme] = {}


def _theme(
    title: str, measures: list[Measure], shown_by: list[Rule], needs: str | None = "receipts"
) -> Callable[[Sentence], Any]:
    """Register a sentence as the theme of its name, which is also that of a group of behavioural features."""
    return lambda says: THEMES_BY_NAME.setdefault(says.__name__[1:], Theme(title, measures, shown_by, needs, says))


def with_peak(paid: pl.DataFrame) -> pl.DataFrame:
    """Return payments with `in_peak`, which marks the 24 hours in which most senders paid for the first time."""
    windows = paid.filter(_newcomer).rolling("time", period=f"{DAY}i", closed="both", group_by="owner").agg(pl.len())
    peaks = windows.group_by("owner").agg(peak=time.get(col("len").arg_max()))
    joined = paid.join(peaks, on="owner", how="left", maintain_order="left")
    return joined.with_columns(in_peak=time.is_between(col("peak") - DAY, col("peak")))


def _days(days: float) -> str:
    return duration(days * 24)


def _worth(f: Features, feature: str) -> str:
    """Return an amount of money, without passing tokens off as the coin."""
    if f["unpriced_receipts"]:
        return "money of unknown worth"
    return f"about {eth(f[feature])} in value" if f["token_receipts"] else eth(f[feature])


def _unknown_balance(f: Features) -> str:
    if f["unseen_income_eth"] and not f["token_receipts"]:
        return f"it sent {eth(f['unseen_income_eth'])} more than was seen to arrive, so some of its income is unseen"
    return "its balance is unknown"


@_theme(
    "Who pays",
    [("distinct_senders", "senders", _count), ("one_time_sender_share", "senders who paid only once", percent)],
    [
        ("largest payment from a one-time sender", inward & (col("peer_payments") == 1), value),
        ("newest sender", _newcomer, time),
    ],
)
def _senders(f: Features) -> str:
    if f["distinct_senders"] == 1:
        return f"all {_worth(f, 'eth_received')} came from one sender"
    once = (
        "all"
        if f["one_time_senders"] == f["distinct_senders"]
        else f"{f['one_time_senders']:,.0f}"
        if f["one_time_senders"]
        else "none"
    )
    return f"{counted(f['distinct_senders'], 'sender')} paid {_worth(f, 'eth_received')}, {once} of them only once"


@_theme(
    "Returning senders",
    [
        ("regulars_payment_share", "payments from returning senders", percent),
        ("longest_sender_days", "longest that one sender kept paying", _days),
    ],
    [
        ("latest repeat payment", inward & ~col("first_with_peer"), time),
        ("a sender who never came back", inward & (col("peer_payments") == 1), value),
    ],
)
def _regulars(f: Features) -> str:
    if f["longest_sender_days"] > 1:
        return (
            f"{percent(f['regulars_payment_share'])} of payments came from returning senders, one of whom paid over "
            f"{duration(f['longest_sender_days'] * 24)}"
        )
    paid_back = f["senders_paid_back_share"] * f["distinct_senders"]
    return "no sender came back after a day" + (f", and {paid_back:,.0f} got money back" if paid_back else "")


@_theme(
    "Bursts of new senders",
    [
        ("new_senders_in_a_day", "most new senders in a day", _count),
        ("new_senders_in_a_week", "most new senders in a week", _count),
    ],
    [
        ("first new sender of the busiest day", _newcomer & col("in_peak"), -time),
        ("last new sender of the busiest day", _newcomer & col("in_peak"), time),
    ],
)
def _burst(f: Features) -> str:
    day, week = f["new_senders_in_a_day"], f["new_senders_in_a_week"]
    if week == 1:
        return "never more than one new sender in a week"
    peak, span = (day, "a day") if 2 * day > week else (week, "a week")
    return f"at the peak, {counted(peak, 'new sender')} paid within {span}"


@_theme(
    "Shape of amounts",
    [
        ("round_share", "payments in round amounts", percent),
        ("computed_share", "payments with over 8 decimals", percent),
    ],
    [
        ("largest round payment", inward & (col("digits") <= 2) & ~col("computed"), value),
        ("largest payment with over 8 decimals", inward & col("computed"), value),
    ],
)
def _roundness(f: Features) -> str:
    shape, remark = "round", "were round amounts"
    if f["computed_share"] > f["round_share"]:
        shape, remark = "computed", "had over 8 decimals, as when a wallet is emptied"
    by_count, by_value = percent(f[f"{shape}_share"]), percent(f[f"{shape}_value_share"])
    return f"{by_count} of payments received ({by_value} by value) {remark}"


@_theme(
    "Spread of amounts",
    [
        ("largest_against_median", "largest payment against a typical one", "{:,.1f} times".format),
        ("repeated_amount_share", "payments in repeated amounts", percent),
    ],
    [
        ("largest payment", inward, value),
        ("typical payment", inward, -(value - value.filter(inward).median().over("owner")).abs()),
    ],
)
def _amounts(f: Features) -> str:
    typical, largest = _worth(f, "median_receipt_eth"), _worth(f, "largest_receipt_eth")
    text = f"payments received were typically {typical} and at most {largest}"
    if f["unpriced_receipts"]:
        text = f"the largest payment received was {f['largest_against_median']:,.1f} times a typical one"
    return text + (
        f", {percent(f['repeated_amount_share'])} of them in repeated amounts" if f["repeated_amount_share"] else ""
    )


@_theme(
    "Rhythm",
    [
        ("receiving_days", "from the first payment to the last", _days),
        ("first_week_receipt_share", "payments in the first week", percent),
    ],
    [("first payment", inward, -time), ("latest payment", inward, time)],
)
def _rhythm(f: Features) -> str:
    if f["receipts"] == 1:
        return f"it was paid once in a life of {duration(f['lifetime_days'] * 24)}"
    span, most = duration(f["receiving_days"] * 24), duration(f["days_to_most_receipts"] * 24)
    return f"{counted(f['receipts'], 'payment')} arrived over {span}" + (
        f", 80% of them within {most}" if most != span else ""
    )


@_theme(
    "Holding time",
    [("median_hours_held", "typical wait for the next send", duration), ("kept_share", "income left unspent", percent)],
    [
        ("largest payment", inward, value),
        ("first send after the largest payment", outward & (time >= _largest_receipt_time), -time),
    ],
)
def _holding(f: Features) -> str:
    if f["median_hours_held"] is None:
        return f"no payment has been sent since {_worth(f, 'eth_received')} came in"
    if f["followed_within_an_hour"] >= 0.5:
        money = "money" if f["token_receipts"] else "ETH"
        return f"{percent(f['followed_within_an_hour'])} of the {money} received was followed by a send within the hour"
    kept = _unknown_balance(f) if f["kept_share"] is None else f"{percent(f['kept_share'])} is unspent"
    return f"a payment typically waited {duration(f['median_hours_held'])} for the next send, and {kept}"


@_theme(
    "Cashing out",
    [
        ("sweep_share", "sends that emptied the account", percent),
        ("days_to_first_send", "wait for the first send", _days),
    ],
    [
        ("largest send that emptied the account", outward & (value > 9 * col("balance")), value),
        ("first send", outward, -time),
    ],
    needs="sends",
)
def _cash_out(f: Features) -> str:
    waited = f["days_to_first_send"]
    start = f"the first send came after {_days(waited)}" if waited else "it began by sending"
    if f["sweep_share"] is None:
        return f"{start}, and {_unknown_balance(f)}"
    sweeps = f["sweep_share"] * f["sends"]
    some = "its only send" if f["sends"] == 1 else f"{sweeps:,.0f} of {f['sends']:,.0f} sends"
    return f"{some if sweeps else 'no send'} took over 90% of the balance, and {start}"


@_theme(
    "Who is paid",
    [
        ("distinct_recipients", "recipients", _count),
        ("longest_recipient_days", "longest that one recipient kept being paid", _days),
    ],
    [("largest send", outward, value), ("latest send", outward, time)],
    needs="sends",
)
def _recipients(f: Features) -> str:
    text = f"{_worth(f, 'eth_sent')} went to {counted(f['distinct_recipients'], 'recipient')}"
    longest = f["longest_recipient_days"]
    return text + (
        f", one of them paid over {duration(longest * 24)}" if longest > 1 else ", none paid again after a day"
    )


@_theme(
    "Tokens and approvals",
    [("token_share", "payments in tokens", percent), ("pulled_owners", "owners whose assets it moved", _count)],
    [("largest payment", inward, value)],
    needs=None,
)
def _assets(f: Features) -> str:
    counts = [
        ("token_receipts", "payment", "{} came in tokens"),
        ("pulled_owners", "other owner", "it moved the assets of {}"),
        ("nft_senders", "sender", "it passed on NFTs from {}"),
        ("internal_senders", "contract", "{} paid it unasked"),
        ("buyers", "payer", "{} got something in return"),
        ("approved_spenders", "spender", "it approved {}"),
    ]
    said = [text.format(counted(f[name], noun)) for name, noun, text in counts if f[name]]
    return ", and ".join(said) or "no token, NFT or approval is seen to play a part"
