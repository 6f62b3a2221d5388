"""Why an account got its score, in an analyst's words and that account's numbers."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.features.behaviour import THEMES

Features = Mapping[str, Any]
MOST_REASONS = 3
EXPLAINED = pl.Schema({"themes": pl.List(pl.String), "reasons": pl.String()})


def duration(hours: float) -> str:
    for size, unit in ((24 * 365, "year"), (24, "day"), (1, "hour")):
        if hours >= 2 * size:
            return counted(hours / size, unit)
    return counted(hours * 60, "minute") if hours >= 1 / 60 else "under a minute"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def eth(amount: float) -> str:
    return (
        f"{amount:,.0f} ETH"
        if amount >= 100
        else f"{np.format_float_positional(amount, 3, fractional=False, trim='-')} ETH"
    )


def _senders(f: Features) -> str:
    if f["distinct_senders"] == 1:
        return f"all {eth(f['eth_received'])} came from one sender"
    once = (
        "all"
        if f["one_time_senders"] == f["distinct_senders"]
        else f"{f['one_time_senders']:,.0f}"
        if f["one_time_senders"]
        else "none"
    )
    return f"{counted(f['distinct_senders'], 'sender')} paid {eth(f['eth_received'])}, {once} of them only once"


def _regulars(f: Features) -> str:
    if f["longest_sender_days"] > 1:
        return (
            f"{f['regulars_payment_share']:.0%} of payments came from returning senders, one of whom paid over "
            f"{duration(f['longest_sender_days'] * 24)}"
        )
    paid_back = f["senders_paid_back_share"] * f["distinct_senders"]
    return "no sender came back after a day" + (f", and {paid_back:,.0f} got money back" if paid_back else "")


def _burst(f: Features) -> str:
    day, week = f["new_senders_in_a_day"], f["new_senders_in_a_week"]
    if week == 1:
        return "never more than one new sender in a week"
    peak, span = (day, "a day") if 2 * day > week else (week, "a week")
    return f"at the peak, {counted(peak, 'new sender')} paid within {span}"


def _roundness(f: Features) -> str:
    if f["computed_share"] > f["round_share"]:
        return (
            f"{f['computed_share']:.0%} of payments received ({f['computed_value_share']:.0%} by value) had over 8 "
            "decimals, as when a wallet is emptied"
        )
    return f"{f['round_share']:.0%} of payments received ({f['round_value_share']:.0%} by value) were round amounts"


def _amounts(f: Features) -> str:
    text = (
        f"payments received were typically {eth(f['median_receipt_eth'])} and at most {eth(f['largest_receipt_eth'])}"
    )
    return text + (
        f", {f['repeated_amount_share']:.0%} of them in repeated amounts" if f["repeated_amount_share"] else ""
    )


def _rhythm(f: Features) -> str:
    if f["receipts"] == 1:
        return f"it was paid once in a life of {duration(f['lifetime_days'] * 24)}"
    span, most = duration(f["receiving_days"] * 24), duration(f["days_to_most_receipts"] * 24)
    return f"{counted(f['receipts'], 'payment')} arrived over {span}" + (
        f", 80% of them within {most}" if most != span else ""
    )


def _holding(f: Features) -> str:
    if f["median_hours_held"] is None:
        return f"nothing has been sent since {eth(f['eth_received'])} came in"
    if f["followed_within_an_hour"] >= 0.5:
        return f"{f['followed_within_an_hour']:.0%} of the ETH received was followed by a send within the hour"
    wait = duration(f["median_hours_held"])
    return f"a payment typically waited {wait} for the next send, and {f['kept_share']:.0%} is unspent"


def _cash_out(f: Features) -> str:
    sweeps = f["sweep_share"] * f["sends"]
    some = "its only send" if f["sends"] == 1 else f"{sweeps:,.0f} of {f['sends']:,.0f} sends"
    emptied = some if sweeps else "no send"
    start = (
        f"the first send came after {duration(f['days_to_first_send'] * 24)}"
        if f["days_to_first_send"]
        else "it began by sending"
    )
    return f"{emptied} took over 90% of the balance, and {start}"


def _recipients(f: Features) -> str:
    text = f"{eth(f['eth_sent'])} went to {counted(f['distinct_recipients'], 'recipient')}"
    longest = f["longest_recipient_days"]
    return text + (
        f", one of them paid over {duration(longest * 24)}" if longest > 1 else ", none paid again after a day"
    )


_SENTENCES: dict[str, Callable[[Features], str]] = {
    "senders": _senders,
    "regulars": _regulars,
    "burst": _burst,
    "roundness": _roundness,
    "amounts": _amounts,
    "rhythm": _rhythm,
    "holding": _holding,
    "cash_out": _cash_out,
    "recipients": _recipients,
}


def sentence(theme: str, features: Features) -> str:
    """What one account's behavioural features say on a theme."""
    if theme in ("cash_out", "recipients"):
        return _SENTENCES[theme](features) if features["sends"] else "it has sent no ETH"
    return _SENTENCES[theme](features) if features["receipts"] else "it has received no ETH by ordinary transactions"


def theme_weights(contributions: pl.DataFrame) -> NDArray[np.float64]:
    """What each theme adds to each account's log-odds: a row per account, a column per entry of `THEMES`."""
    membership = np.array([[name in names for names in THEMES.values()] for name in contributions.columns])
    return np.asarray((contributions.to_numpy() @ membership).round(8))


def leading_themes(weights: NDArray[np.float64], flagged: bool) -> list[str]:
    """The themes that push one account's score furthest towards its verdict. Always at least one."""
    support, themes = weights if flagged else -weights, list(THEMES)
    best, *others = np.argsort(-support, kind="stable")[:MOST_REASONS]
    return [themes[best], *(themes[index] for index in others if support[index] > 0)]


def reasons(features: pl.DataFrame, contributions: pl.DataFrame, flagged: NDArray[np.bool_]) -> pl.DataFrame:
    """Each account's leading `themes`, and its `reasons`: a sentence on each."""
    themes = [*map(leading_themes, theme_weights(contributions), flagged)]
    sentences = [
        "; ".join(dict.fromkeys(sentence(theme, account) for theme in leading))
        for account, leading in zip(features.iter_rows(named=True), themes, strict=True)
    ]
    return pl.DataFrame({"themes": themes, "reasons": sentences}, EXPLAINED)
