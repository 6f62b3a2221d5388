from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from phish_assets.defs.selection import audit_checks
from phish_assets.errors import PhishError
from phish_assets.features.activity import activity
from phish_assets.models.behaviour import BehaviourClassifier
from phish_assets.models.package import BUNDLED, read_profile
from phish_assets.models.populations import threshold_for
from phish_assets.store.dataset import DAY, Dataset
from phish_assets.training import audits
from phish_assets.training.forward import Scored, forward_split, forward_test
from phish_assets.training.metrics import auprc_gain, average_precision
from phish_assets.training.splits import held_out, shortfall
from phish_assets.training.training import normal_profile, train_model
from phish_assets_tests.helpers import dataset, simulated_dataset, tx


@pytest.fixture(scope="module")
def data():
    return simulated_dataset(accounts_per_day=10)


def of_phishing(data):
    return pl.col("owner").is_in(np.flatnonzero(data.is_phishing).tolist())


@given(
    st.lists(st.lists(st.integers(0, 30), min_size=1, max_size=300), min_size=1, max_size=3),
    st.sampled_from([0.01, 0.1]),
)
def test_the_threshold_is_the_lowest_that_keeps_every_population_in_budget(populations, budget):
    populations = [np.array(scores) for scores in populations]
    threshold = threshold_for(budget, populations)
    assert all(np.mean(scores > threshold) <= budget for scores in populations)
    assert any(np.mean(scores > threshold - 0.5) > budget for scores in populations)


def test_forward_measures_on_a_case_worked_by_hand():
    normal = {"calm": np.arange(200) / 1000, "noisy": np.arange(100) / 100}  # one of `noisy` lies above 0.98
    later = np.tile([0.995, 0.985, 0.5, 0.1], (5, 1))
    measures = Scored(later, normal).measures()
    assert (measures["recall_at_1pct"], measures["recall_at_0.1pct"]) == (0.5, 0.25)
    assert measures["precision_at_1_in_300"] == pytest.approx(0.5 / (0.5 + 0.01 * 299))


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5), st.sampled_from([0.2, 1])), max_size=30))
def test_average_precision_is_scikit_learns(rows):
    phishing, scores, weights = map(np.array, zip((True, 3, 1), *rows, strict=True))
    expected = average_precision_score(phishing, scores, sample_weight=weights)
    assert average_precision(phishing, scores, weights) == pytest.approx(expected)


def test_a_gain_must_be_more_than_noise():
    random, phishing = np.random.default_rng(0), np.arange(300) < 150
    weak, other, strong = (phishing * signal + random.normal(size=300) for signal in (1, 1, 3))
    assert auprc_gain(phishing, strong, weak)[1] > 0
    _, low, high = auprc_gain(phishing, other, weak)
    assert low < 0 < high


def test_the_hold_out_depends_on_the_address_alone(data):
    test = set(data.accounts["address"].gather(held_out(data).test))
    fewer = Dataset(data.accounts.head(200), data.histories.filter(pl.col("owner") < 200))
    assert set(fewer.accounts["address"].gather(held_out(fewer).test)) == test & set(fewer.accounts["address"])
    assert 0.15 < len(test) / (len(test) + len(held_out(data).train)) < 0.25


def test_too_little_data_is_said_in_words(data):
    assert shortfall(data) is None
    assert "0 phishing and 0 normal" in shortfall(dataset([1], [tx(2, 1, 1, 0)]))
    with pytest.raises(PhishError, match="leaves 0 phishing accounts to train on"):
        forward_split(data, date(2001, 1, 1))


def test_the_forward_test_trains_on_no_later_account_and_scores_no_normal_one_in_fold(data, monkeypatch):
    split = forward_split(data)
    first = activity(data)["first"].to_numpy()
    assert first[split.earlier].max() < first[split.later].min()
    fit, predict, overlaps = BehaviourClassifier.fit, BehaviourClassifier.predict, []

    def watched_fit(self, dataset, rows):
        self.seen = set(rows)
        return fit(self, dataset, rows)

    def watched_predict(self, dataset, rows):
        overlaps.append(self.seen & {*rows, *split.later})
        return predict(self, dataset, rows)

    monkeypatch.setattr(BehaviourClassifier, "fit", watched_fit)
    monkeypatch.setattr(BehaviourClassifier, "predict", watched_predict)
    results, groups = forward_test(data, split, ["behaviour"])
    assert overlaps == [set()] * 20
    whole = results.row(0, named=True)
    assert results["history"].to_list() == ["whole", "first 30 days", "first 7 days", "first 1 day"]
    assert whole["recall_at_1pct_low"] <= whole["recall_at_1pct"] <= whole["recall_at_1pct_high"]
    assert groups.filter(by="population", label="normal")["flagged"].max() <= 0.01
    assert groups.filter(by="population", label="phishing")["flagged"].item() == pytest.approx(whole["recall_at_1pct"])


def passes(audit):
    return audit.value <= audit.limit


def test_audits_notice_each_planted_shortcut(data):
    late = data.histories.with_columns(pl.col("time") + of_phishing(data) * 999 * DAY)
    rich = data.histories.with_columns(pl.col("value") * (1 + of_phishing(data) * 1e9))
    planted = {
        audits.date_alone: Dataset(data.accounts, late),
        audits.source_alone: Dataset(data.accounts.with_columns(collector="label"), data.histories),
        audits.best_single_feature: Dataset(data.accounts, rich),
    }
    for audit, flawed in planted.items():
        assert passes(audit(data))
        assert not passes(audit(flawed))


def test_whales_are_not_ordinary(data):
    ordinary = normal_profile(data, np.arange(len(data)))
    assert passes(audits.ordinary_normals(data, ordinary))
    whales = Dataset(data.accounts, data.histories.with_columns(pl.col("value") * 1000))
    assert "unlike ordinary" in audits.ordinary_normals(whales, ordinary).finding


def test_accounts_that_all_live_under_two_months_are_not_ordinary(data):
    assert not passes(audits.ordinary_normals(data, read_profile(BUNDLED)))


def test_shuffled_labels_catch_a_model_that_peeks(data, monkeypatch):
    assert passes(audits.shuffled_labels(data, "behaviour", BehaviourClassifier()))
    monkeypatch.setattr(BehaviourClassifier, "predict", lambda self, dataset, rows: dataset.is_phishing[rows] * 1.0)
    assert not passes(audits.shuffled_labels(data, "behaviour", BehaviourClassifier()))


def test_a_population_that_acts_like_phishing_is_flagged_when_left_out():
    data = simulated_dataset(accounts_per_day=25)
    odd = (pl.col("label") == "phishing") & (pl.int_range(pl.len()) % 2 == 0)
    changed = {
        "label": pl.when(odd).then(pl.lit("normal")).otherwise("label"),
        "source": pl.when(odd).then(pl.lit("sales")).otherwise("source"),
    }
    found = audits.unseen_population(
        Dataset(data.accounts.with_columns(**changed), data.histories), "behaviour", BehaviourClassifier()
    )
    (sales,) = (audit for audit in found if "of sales" in audit.finding)
    assert sales.value > 0.5 and not passes(sales)
    assert all(audit.value < 0.3 for audit in audits.unseen_population(data, "behaviour", BehaviourClassifier()))


def dismissing(data, rows):
    """The analyst alone calls these accounts normal."""
    chosen = pl.int_range(pl.len()).is_in(rows)
    stated = {"label": "normal", "source": "analyst"}
    changed = {name: pl.when(chosen).then(pl.lit(value)).otherwise(name) for name, value in stated.items()}
    return Dataset(data.accounts.with_columns(**changed), data.histories)


def test_dismissed_alerts_are_trained_on_but_set_no_threshold_and_are_not_measured_on(monkeypatch):
    data = simulated_dataset(accounts_per_day=25)
    rows = np.flatnonzero(data.is_phishing)[:200]  # they score as high as any dismissed alert
    dismissed = dismissing(data, rows)
    assert np.array_equal(held_out(dismissed).train, held_out(data).train)
    assert np.array_equal(held_out(dismissed).test, np.setdiff1d(held_out(data).test, rows))
    monkeypatch.setattr(BehaviourClassifier, "fit", lambda self, dataset, rows: self)
    monkeypatch.setattr(BehaviourClassifier, "predict", lambda self, dataset, rows: 0.1 + 0.8 * data.is_phishing[rows])
    assert train_model("behaviour", dismissed).threshold == 0.1
    (audit,) = audits.unseen_population(dismissed, "behaviour", BehaviourClassifier())
    assert (audit.population, audit.value) == ("simulated's newest third", 0)


def test_dismissed_alerts_alone_are_too_little_to_train_on(data):
    assert "and 0 normal ones" in shortfall(dismissing(data, np.flatnonzero(~data.is_phishing)))


def test_a_date_that_all_but_gives_the_label_away_is_reported(data):
    most = of_phishing(data) & (pl.col("owner") % 8 > 0)
    audit = audits.date_alone(Dataset(data.accounts, data.histories.with_columns(pl.col("time") + most * 999 * DAY)))
    assert 0.85 < audit.value < 0.98 and not passes(audit)


def test_an_audit_that_did_not_run_has_not_passed(data):
    assert not any(check.passed for check in audit_checks(audits.AUDIT_COLUMNS.to_frame()))
    passed = {check.check_name: check.passed for check in audit_checks(audits.run_audits(data, []))}
    assert (passed["source_alone"], passed["shuffled_labels"], passed["unseen_population"]) == (True, False, False)
