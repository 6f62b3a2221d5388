"""The copies that our models learn from, and the threshold of the bundled one."""

import numpy as np
import polars as pl
import pytest

from phish_assets.features.payments import payments
from phish_assets.models.examples import training_examples
from phish_assets.store.dataset import DAY, EFFECTS, Dataset
from phish_assets.training.bundle import bundled_threshold
from phish_assets_tests.helpers import dataset, tx


def labelled(plain, labels):
    return Dataset(plain.accounts.with_columns(label=pl.Series(labels), source=pl.lit("crawl")), plain.histories)


def test_both_classes_come_again_young_and_normal_accounts_also_later_and_smaller():
    days = [*range(5), *range(200, 206)]
    rows = [tx(9, account, 2, day * DAY) for account in (1, 2, 3) for day in days]
    accounts = labelled(dataset([1, 2, 3], rows), ["phishing", "normal", "normal"])
    examples = training_examples(accounts, np.array([0, 1]), young_weight=0.4)
    paid = payments(examples.dataset).group_by("owner").agg(pl.len(), pl.col("value").max())
    assert examples.dataset.per_account(paid)[examples.rows].rows() == [
        *[(11, 2)] * 2,
        *[(5, 2)] * 2,
        (6, 2),
        (11, pytest.approx(0.2)),
    ]
    assert examples.phishing.tolist() == [True, False, True, False, False, False]
    assert examples.weights == pytest.approx([2, 1, 0.8, 0.4, 0.5, 0.15])


def approving(collectors, approvers):
    """Return a phishing account and then normal ones from these collectors, of which some gave an approval."""
    numbers = range(1, len(collectors) + 1)
    rows = [tx(99, account, 2, second) for account in numbers for second in range(5)]
    plain = labelled(dataset(numbers, rows), ["phishing"] + ["normal"] * (len(numbers) - 1))
    approvals = [{"owner": owner, "time": 0, "kind": "approval", "received": False} for owner in approvers]
    accounts = plain.accounts.with_columns(collector=pl.Series(collectors))
    return Dataset(accounts, plain.histories, pl.DataFrame(approvals, EFFECTS))


@pytest.mark.parametrize(
    ("collectors", "approvers", "share"), [("aaa", [0], 1), ("abb", [0, 1], 1), ("aab", [0], 0.5), ("abb", [0], 0)]
)
def test_a_kind_of_effect_counts_as_far_as_it_was_collected_for_both_classes(collectors, approvers, share):
    def weight_with_approval(accounts):
        examples = training_examples(accounts, np.arange(3), young_weight=0)
        return examples.weights[examples.phishing & np.isin(examples.rows, examples.dataset.effects["owner"])].sum()

    in_full = weight_with_approval(approving(["a"] * 3, [0]))
    assert in_full >= 1
    assert weight_with_approval(approving(list(collectors), approvers)) == pytest.approx(share * in_full)


def test_one_stray_approval_does_not_show_that_a_collector_collects_them():
    accounts = approving(["a", *["b"] * 30], [0, 1])
    examples = training_examples(accounts, np.arange(31), young_weight=0)
    assert not np.isin(examples.rows[examples.phishing], examples.dataset.effects["owner"]).any()


def test_the_bundled_threshold_counts_every_account_and_ignores_those_that_cannot_be_flagged():
    numbers = range(1, 301)
    rows = [tx(999 + n, account, 1, n) for account in numbers for n in range(3 if account <= 10 else 2)]
    accounts = labelled(dataset(numbers, rows), ["normal"] * 300)
    # 0.7% of 300 is two accounts: the tenth and the ninth.
    assert bundled_threshold(accounts, np.arange(300), np.arange(1, 301) / 1000) == 0.008
