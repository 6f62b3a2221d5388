"""Each theme's name, and the numbers by which an analyst can hold an account against normal ones."""

from collections.abc import Callable
from dataclasses import dataclass

from phish_assets.detectors.reasons import Features, duration
from phish_assets.features.profile import Profile

TOPICS = {
    "senders": "Who pays",
    "regulars": "Returning senders",
    "burst": "Bursts of new senders",
    "roundness": "Shape of amounts",
    "amounts": "Spread of amounts",
    "rhythm": "Rhythm",
    "holding": "Holding time",
    "cash_out": "Cashing out",
    "recipients": "Who is paid",
}

_count, _share = "{:,.0f}".format, "{:.0%}".format


def _days(days: float) -> str:
    return duration(days * 24) if days else "no time"


_MEASURES: dict[str, list[tuple[str, str, Callable[[float], str]]]] = {
    "senders": [
        ("distinct_senders", "senders", _count),
        ("one_time_sender_share", "senders who paid only once", _share),
    ],
    "regulars": [
        ("regulars_payment_share", "payments from returning senders", _share),
        ("longest_sender_days", "longest that one sender kept paying", _days),
    ],
    "burst": [
        ("new_senders_in_a_day", "most new senders in a day", _count),
        ("new_senders_in_a_week", "most new senders in a week", _count),
    ],
    "roundness": [
        ("round_share", "payments in round amounts", _share),
        ("computed_share", "payments with over 8 decimals", _share),
    ],
    "amounts": [
        ("largest_against_median", "largest payment against a typical one", "{:,.1f} times".format),
        ("repeated_amount_share", "payments in repeated amounts", _share),
    ],
    "rhythm": [
        ("receiving_days", "from the first payment to the last", _days),
        ("first_week_receipt_share", "payments in the first week", _share),
    ],
    "holding": [
        ("median_hours_held", "typical wait for the next send", duration),
        ("kept_share", "ETH left unspent", _share),
    ],
    "cash_out": [
        ("sweep_share", "sends that emptied the account", _share),
        ("days_to_first_send", "wait for the first send", _days),
    ],
    "recipients": [
        ("distinct_recipients", "recipients", _count),
        ("longest_recipient_days", "longest that one recipient kept being paid", _days),
    ],
}


@dataclass(frozen=True)
class Comparison:
    measure: str
    value: str
    usual: str  # the median of normal accounts
    usual_range: str  # their middle 80%
    standing: str


def against_usual(theme: str, features: Features, usual: Profile) -> list[Comparison]:
    """A measure that does not apply, such as holding time without a send, is left out."""
    comparisons = []
    for feature, measure, spell in _MEASURES[theme]:
        if features[feature] is None or feature not in usual.percentiles:
            continue
        value, percentiles = float(f"{features[feature]:.6g}"), usual.percentiles[feature]  # as the profile rounds
        below, above = usual.share_below(feature, value), usual.share_above(feature, value)
        # Percentiles cannot tell 99% from all.
        rarity = f"{'higher' if below > above else 'lower'} than {min(max(below, above), 0.99):.0%} of normal accounts"
        comparisons.append(
            Comparison(
                measure,
                spell(value),
                spell(usual.median(feature)),
                f"{spell(percentiles[10])} to {spell(percentiles[90])}",
                rarity if max(below, above) >= 0.6 else "as is usual",
            )
        )
    return comparisons
