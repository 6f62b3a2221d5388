"""How an account is paid and what it does with the money, in numbers that carry neither date nor collector.

They are computed from its payments in any asset, and from its other effects. No model input is an amount in ETH or a
fee, as both follow the price of the day. A number that does not apply to an account, such as holding time if it never
sent, is null. So is one that needs a balance which cannot be known.
"""

import math

import numpy as np
import polars as pl

from phish_assets.features.money import other_effects
from phish_assets.features.payments import MAX_DIGITS, inward, outward, payments, time, value
from phish_assets.store.dataset import DAY, Dataset
from phish_assets.store.derived_files import cached_on_disk

HOUR = 3600
col, count = pl.col, pl.len()

_new, _once, _digits, _gap = col("first_with_peer"), col("peer_payments") == 1, col("digits"), col("side_gap")
_relation, _age, _held = col("peer_until") - col("peer_since"), col("side_age"), col("until_outward")
_swept, _rest = value / (value + col("balance")), col("since_inward")
# A passing sender pays within one day and never gets anything back, as a victim does.
_passing = ~col("both_ways") & (_relation < DAY)
_off_gathered = col("against_gathered").abs()


def _share_of_value(condition: pl.Expr) -> pl.Expr:
    return (value * condition).sum() / value.sum()


def _days(seconds: pl.Expr) -> pl.Expr:
    return seconds / DAY


# Aggregates of an account's incoming payments, by theme.
_RECEIVED = {
    "senders": {
        "distinct_senders": _new.sum(),
        "one_time_senders": _once.sum(),
        "one_time_sender_share": _once.sum() / _new.sum(),
        "one_time_value_share": _share_of_value(_once),
        "payments_per_sender": count / _new.sum(),
        "top_sender_payment_share": col("peer_payments").max() / count,
        "sender_concentration": (value * col("peer_value")).sum() / value.sum() ** 2,
        "first_funder_payment_share": col("peer_payments").first() / count,
        "passing_senders": (_passing & _new).sum(),
        "passing_value_share": _share_of_value(_passing),
    },
    "regulars": {
        "regular_sender_share": (_new & (_relation > 7 * DAY)).sum() / _new.sum(),
        "regulars_payment_share": (_relation > DAY).mean(),
        "longest_sender_days": _days(_relation.max()),
        "longest_sender_span_share": _relation.max() / _age.max(),
        "senders_paid_back_share": (_new & col("both_ways")).sum() / _new.sum(),
    },
    "burst": {
        "new_senders_in_an_hour": col("new_in_hour").max(),
        "new_senders_in_a_day": col("new_in_day").max(),
        "new_senders_in_a_week": col("new_in_week").max(),
        "days_to_second_sender": _days(_age.filter(_new & (_age > 0)).min()),
        "days_to_half_the_senders": _days(_age.filter(_new).median()),
        "last_new_sender_position": _age.filter(_new).max() / _age.max(),
    },
    "roundness": {
        "one_digit_share": (_digits == 1).mean(),
        "round_share": (_digits <= 2).mean(),
        "round_value_share": _share_of_value(_digits <= 2),
        "ragged_share": (_digits == MAX_DIGITS).mean(),
        "typed_share": col("typed").mean(),
        "exchange_like_share": (~col("typed") & ~col("computed")).mean(),
        "computed_share": col("computed").mean(),
        "computed_value_share": _share_of_value(col("computed")),
        "mean_digits": _digits.mean(),
        "digits_spread": _digits.std(),
        "passing_round_share": (_digits <= 2).filter(_passing).mean(),
        "passing_round_senders": (_passing & _new & (_digits <= 2)).sum(),
    },
    "amounts": {
        "amount_spread": col("log_value").std(),
        "new_sender_amount_spread": col("log_value").filter(_new).std(),
        "repeat_sender_amount_spread": col("against_peer_mean").abs().mean(),
        "first_against_median": value.first() / value.median(),
        "largest_against_median": value.max() / value.median(),
        "smallest_against_median": value.min() / value.median(),
        "passing_amount_spread": col("log_value").filter(_passing).std(),
        "repeat_amount_growth": col("against_peer_mean").filter(~_new).mean(),
        "repeated_amount_share": (col("same_amount") > 1).mean(),
    },
    "rhythm": {
        "receiving_days": _days(_age.max()),
        "days_to_half_the_receipts": _days(_age.median()),
        "days_to_most_receipts": _days(_age.quantile(0.8)),
        "days_to_most_value": _days(col("age_at_most_value").min()),
        "first_week_receipt_share": (_age < 7 * DAY).mean(),
        "first_month_receipt_share": (_age < 30 * DAY).mean(),
        "median_gap_hours": _gap.median() / HOUR,
        "passing_gap_hours": time.filter(_passing).diff().median() / HOUR,
        "shortest_gap_hours": _gap.min() / HOUR,
        "longest_gap_days": _days(_gap.max()),
        "mean_log_gap": _gap.log1p().mean(),
        "log_gap_spread": _gap.log1p().std(),
        "gaps_under_ten_minutes": (_gap < 600).mean(),
        "gaps_over_a_day": (_gap > DAY).mean(),
        "gaps_over_a_month": (_gap > 30 * DAY).mean(),
        "same_time_of_day": (col("clock").cos().mean() ** 2 + col("clock").sin().mean() ** 2).sqrt(),
    },
    "holding": {
        "median_hours_held": _held.median() / HOUR,
        "passing_hours_held": _held.filter(_passing).median() / HOUR,
        "holding_against_gap": _held.median() / (_gap.median() + 60),
        "shortest_hours_held": _held.min() / HOUR,
        "longest_hours_held": _held.max() / HOUR,
        "first_receipt_hours_held": _held.first() / HOUR,
        "largest_receipt_hours_held": _held.get(value.arg_max()) / HOUR,
        "log_holding_by_value": (_held.log1p() * value).sum() / (value * _held.is_not_null()).sum(),
        "log_holding_spread": _held.log1p().std(),
        "followed_within_an_hour": _share_of_value(_held < HOUR),
        "followed_within_ten_minutes": (_held < 600).sum() / count,
        "never_followed": _share_of_value(_held.is_null()),
    },
    "facts": {
        "receipts": count,
        "eth_received": value.sum(),
        "median_receipt_eth": value.median(),
        "largest_receipt_eth": value.max(),
        "token_receipts": col("asset").count(),
        "unpriced_receipts": (~col("priced")).sum(),
    },
}

# Aggregates of its outgoing payments.
_SENT = {
    "cash_out": {
        "sweep_share": (_swept > 0.9).mean(),
        "balance_share_by_value": (_swept * value).mean() / value.mean(),
        "smallest_balance_share": _swept.min(),
        "last_balance_share": _swept.last(),
        "passed_on_share": (_off_gathered < 0.02).mean(),
        "send_against_gathered": _off_gathered.median(),
        "senders_between_sends": col("gathered_senders").filter("after_inward").mean(),
        "send_after_send_share": (~col("after_inward")).mean(),
        "days_to_first_send": _days(time.min()),
        "first_send_hours_after_receipt": _rest.first() / HOUR,
        "last_send_hours_after_receipt": _rest.last() / HOUR,
        "median_send_hours_after_receipt": _rest.median() / HOUR,
        "latest_send_hours_after_receipt": _rest.max() / HOUR,
    },
    "recipients": {
        "distinct_recipients": _new.sum(),
        "top_recipient_value_share": col("peer_value").max() / value.sum(),
        "one_time_recipient_share": _once.sum() / _new.sum(),
        "regular_recipient_share": (_new & (_relation > 7 * DAY)).sum() / _new.sum(),
        "regular_recipients_payment_share": (_relation > DAY).mean(),
        "longest_recipient_days": _days(_relation.max()),
        "repeat_recipient_amount_spread": col("against_peer_mean").abs().mean(),
        "sent_typed_share": col("typed").mean(),
        "sent_computed_share": col("computed").mean(),
        "sent_mean_digits": _digits.mean(),
        "sent_ragged_share": (_digits == MAX_DIGITS).mean(),
        "smallest_send_against_median": value.min() / value.median(),
        "sent_amount_spread": col("log_value").std(),
        "sent_round_share": (_digits <= 2).mean(),
        "median_send_gap_hours": _gap.median() / HOUR,
        "days_to_half_the_sends": _days(_age.median()),
        "days_to_most_sends": _days(_age.quantile(0.8)),
    },
    "facts": {
        "sends": count,
        "eth_sent": value.sum(),
        "median_send_eth": value.median(),
        "largest_send_eth": value.max(),
    },
}

# Aggregates of all its payments.
_BOTH: dict[str, dict[str, pl.Expr]] = {
    "senders": {
        "incoming_share": inward.mean(),
        "senders_before_first_send": (_new & (outward.cum_sum() == 0)).sum(),
        "most_senders_between_sends": col("gathered_senders").max(),
    },
    "rhythm": {
        "lifetime_days": _days(time.max()),
        "days_after_last_receipt": _days(time.max() - time.filter(inward).max()),
    },
    "holding": {"kept_share": (col("final_balance") / col("income")).first()},
    "cash_out": {"sent_against_received": pl.when(outward.any()).then((value * outward).sum() / col("income").first())},
    "facts": {"active_days": col("day").n_unique(), "unseen_income_eth": col("unseen_income").first()},
}

# Ratios of the above.
_RATIOS = {
    "senders": {"senders_per_recipient": col("distinct_senders") / col("distinct_recipients")},
    "burst": {"senders_per_active_day": col("distinct_senders") / col("active_days")},
    "cash_out": {
        "median_send_against_receipt": col("median_send_eth") / col("median_receipt_eth"),
        "largest_send_against_receipt": col("largest_send_eth") / col("largest_receipt_eth"),
    },
    "roundness": {"sent_digits_above_received": col("sent_mean_digits") - col("mean_digits")},
    "assets": {"token_share": (col("token_receipts") / col("receipts")).replace(0, None)},
}


def _peers_of(kind: str, *conditions: pl.Expr) -> pl.Expr:
    return col("peer").filter(col("kind") == kind, *conditions).n_unique().replace(0, None)


# Aggregates of its other effects. Each is null if there is none, so what was not collected reads the same.
_unasked = col("received") & col("signed").eq_missing(False)
_EFFECTS = {
    "assets": {
        "pulled_owners": _peers_of("pull"),
        "nft_senders": _peers_of("nft", _unasked),
        "internal_senders": _peers_of("internal", _unasked),
        "buyers": _peers_of("sale"),
        "approved_spenders": _peers_of("approval"),
    }
}

_GROUPS = (_RECEIVED, _SENT, _BOTH, _RATIOS, _EFFECTS)

# What a model may read. `facts` are not among them: they go into ratios, reasons and audits.
THEMES = {
    theme: [name for group in _GROUPS for name in group.get(theme, {})]
    for theme in dict.fromkeys(theme for group in _GROUPS for theme in group)
    if theme != "facts"
}
# Reasons and stored models read these, but no new model learns from them.
FRAGILE = {
    # The decimals go when an export rounds its amounts.
    *("exchange_like_share", "computed_share", "computed_value_share", "sent_computed_share"),
    "kept_share",  # what a contract kept is known only to the collectors that show it to be one
    "smallest_balance_share",  # it falls with the length of a history
}
_TOTALS = [
    *("receipts", "sends", "distinct_senders", "distinct_recipients", "active_days"),
    *("eth_received", "eth_sent", "unseen_income_eth"),
]


@cached_on_disk
def behaviour_features(dataset: Dataset) -> pl.DataFrame:
    """Return a row of features for each account."""

    paid = _with_gathered(payments(dataset)).lazy()
    parts = pl.collect_all(
        [
            _with_bursts(_one_side(paid.filter(inward))).group_by("owner").agg(_named(_RECEIVED)),
            _one_side(paid.filter(outward)).group_by("owner").agg(_named(_SENT)),
            paid.group_by("owner").agg(_named(_BOTH)),
            other_effects(dataset).lazy().group_by("owner").agg(_named(_EFFECTS)),
        ],
        engine="in-memory",
    )
    table = pl.concat([dataset.per_account(part) for part in parts], how="horizontal").with_columns(_named(_RATIOS))
    # Rounding drops the noise that the order of a sum leaves, which could tip a value over a tree's split.
    values = table.to_numpy(order="fortran").astype(np.float64).round(6).astype(np.float32)
    totals = [table.get_column_index(name) for name in _TOTALS]
    values[:, totals] = np.nan_to_num(values[:, totals])
    return pl.DataFrame(values, table.columns, orient="row", nan_to_null=True)


def _named(group: dict[str, dict[str, pl.Expr]]) -> list[pl.Expr]:
    return [expression.alias(name) for theme in group.values() for name, expression in theme.items()]


def _with_gathered(paid: pl.DataFrame) -> pl.DataFrame:
    """Add what arrived from one send to the next: its new senders, and how the next send compares with it."""
    stretch = (~col("after_inward")).fill_null(True).cum_sum()
    gathered = (value * inward).sum().over("stretch")
    return paid.with_columns(stretch=stretch).with_columns(
        gathered_senders=(inward & _new).sum().over("stretch"),
        against_gathered=pl.when("after_inward").then((value / gathered).log10()),
    )


def _one_side(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.with_columns(
        side_age=time - time.min().over("owner"),
        log_value=value.log10(),
        against_peer_mean=pl.when(~_once).then((value * col("peer_payments") / col("peer_value")).log10()),
    )


def _with_bursts(received: pl.LazyFrame) -> pl.LazyFrame:
    moment, new_so_far = col("owner").cast(pl.Int64) * 2**36 + time, _new.cum_sum().cast(pl.Int64)

    def new_within(seconds: int) -> pl.Expr:
        return new_so_far - (new_so_far - _new).gather(moment.search_sorted(moment - seconds, side="left"))

    return received.with_columns(
        new_in_hour=new_within(HOUR),
        new_in_day=new_within(DAY),
        new_in_week=new_within(7 * DAY),
        age_at_most_value=pl.when((value.cum_sum() / value.sum()).over("owner") >= 0.8999).then(_age),
        clock=time * (2 * math.pi / DAY),
    )
