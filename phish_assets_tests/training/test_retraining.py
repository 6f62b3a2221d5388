from datetime import timedelta

import polars as pl
import pytest

from phish_assets.alerts.labels import state_labels
from phish_assets.clock import today
from phish_assets.settings import Settings
from phish_assets.store.derived_files import (
    dataset_digest,
)
from phish_assets.store.landing import land
from phish_assets.store.load import load
from phish_assets.store.records import LABELS
from phish_assets.store.snapshots import take_snapshot
from phish_assets.training.retraining import choose_training_set, planned_trigger, training_set
from phish_assets_tests.alerts.nights import land_histories, land_list, scam
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, address, simulated_facts


@pytest.mark.parametrize(
    ("later", "night", "trained", "why"),
    [
        ({}, 6, 0, "the first histories"),
        ({}, 15, 14, "7 days"),
        ({1: (12, 0), 3: (8, 0)}, 5, 0, "the first histories"),  # 20 is 2% of 1,000, and not more
        ({1: (12, 0), 3: (9, 0)}, 5, 3, "21 new labels"),
        ({1: (12, 0), 3: (9, 0)}, 2, 0, "the first histories"),
        ({3: (21, 0)}, 10, 10, "7 days"),
        ({2: (1, 1)}, 4, 2, "analyst"),
        ({}, -3, -3, "the first histories"),
    ],
)
def test_what_calls_for_training(later, night, trained, why):
    arrivals = {DAY1 + timedelta(day): counts for day, counts in ({0: (1000, 0)} | later).items()}
    trigger = planned_trigger(arrivals, DAY1 + timedelta(night), Settings())
    assert trigger.crawl_date == DAY1 + timedelta(trained) and why in trigger.why


def chosen(home, day):
    load(home, day)
    take_snapshot(home, day)
    dataset, trigger = choose_training_set(home, day, Settings())
    assert dataset_digest(training_set(home, day)) == dataset_digest(dataset)
    return dataset, trigger


def test_new_rows_keep_the_training_set_and_the_analysts_label_joins_it(home):
    land(home, "export", DAY1, simulated_facts())
    land_histories(home, DAY2, {1: scam(1)})
    dismissal = pl.DataFrame({"address": [address(1)], "label": "normal"})
    LABELS.append(home, dismissal.with_columns(stated_at=pl.lit(DAY3).cast(pl.Datetime)))
    (third, _), (second, trigger), (first, _) = (chosen(home, day) for day in (DAY3, DAY2, DAY1))
    assert (trigger.crawl_date, dataset_digest(second)) == (DAY1, dataset_digest(first))
    assert len(third) == len(first) + 1 and third.accounts["source"][0] == "analyst"


def test_without_labels_the_training_set_stays_until_one_comes(home):
    land_histories(home, DAY1, {1: scam(1)})
    land_histories(home, DAY2, {2: scam(2)})
    land_list(home, DAY3, "darklist", "phishing", 2)
    found = [chosen(home, day) for day in (DAY1, DAY2, DAY3)]
    assert [(len(dataset), trigger.crawl_date) for dataset, trigger in found] == [(1, DAY1), (1, DAY1), (2, DAY3)]


def test_labelled_accounts_that_behave_otherwise_call_for_training(home):
    land(home, "export", DAY1, simulated_facts())
    land_histories(home, DAY1, {n: scam(n, victims=5) for n in range(1, 101)})
    land_list(home, DAY1, "darklist", "phishing", *range(1, 101))
    land_histories(home, DAY2, {n: scam(n, victims=90) for n in range(1, 101)})
    trigger = chosen(home, DAY2)[1]
    assert trigger.crawl_date == DAY2 and "drift" in trigger.why


def test_dismissing_accounts_that_a_sample_calls_normal_changes_no_model(home):
    land(home, "export", DAY1, simulated_facts())
    before, _ = chosen(home, DAY1)
    state_labels(
        home, before.accounts.filter(label="normal").head(20).select("address", "label", note=pl.lit("seen")), "ann"
    )
    after, trigger = chosen(home, today())
    assert "analyst" in trigger.why and dataset_digest(after) == dataset_digest(before)
