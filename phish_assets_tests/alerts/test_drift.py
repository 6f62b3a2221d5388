from datetime import timedelta

import numpy as np
import pytest

from phish_assets.alerts import drift
from phish_assets.alerts.settings import ReviewSettings
from phish_assets.features.behaviour import behaviour_features
from phish_assets.features.profile import Profile
from phish_assets.store.snapshots import take_snapshot
from phish_assets.store.warehouse import replace_date
from phish_assets_tests.alerts.nights import MODEL, flag, land_histories, land_list, scam
from phish_assets_tests.helpers import DAY1, DAY2


@pytest.mark.parametrize(("new", "passed"), [(15, True), (16, False)])
def test_a_spike_is_over_three_times_the_median_night(home, new, passed):
    total = 0
    for night, added in enumerate([40, 5, 4, new]):  # the median of the first three is 5
        total += added
        flag(home, DAY1 + timedelta(night), dict.fromkeys(range(1, total + 1), 0.9))
    check = drift.alert_spike(home, DAY1 + timedelta(3), ReviewSettings())
    assert (check.value, check.limit, check.passed) == (new, 15, passed)
    assert drift.alert_spike(home, DAY1, ReviewSettings()).value is None


@pytest.mark.parametrize(("moved", "passed"), [(50, True), (300, False)])
def test_score_drift_is_the_share_that_moved(home, moved, passed):
    flag(home, DAY1, dict.fromkeys(range(1, 1001), 0.1))
    flag(home, DAY2, {n: 0.4 if n <= moved else 0.1 for n in range(1, 1001)})
    check = drift.score_drift(home, DAY2, ReviewSettings())
    # Distributions are compared at their percentiles, so a distance is right to within one of those.
    assert (check.value, check.passed) == (pytest.approx(moved / 1000, abs=0.01), passed)
    assert drift.score_drift(home, DAY1, ReviewSettings()).value is None


def test_inputs_drift_from_other_accounts_but_not_from_themselves(home):
    land_histories(home, DAY1, {n: scam(n, victims=10 + n) for n in range(1, 61)})
    snapshot = take_snapshot(home, DAY1)

    def against(usual, accounts=snapshot):
        replace_date(home, DAY1, feature_drift=drift.feature_distances(accounts, usual))
        return drift.input_drift(home, DAY1, ReviewSettings())

    assert against(Profile.of(snapshot.table(behaviour_features), np.ones(60))).value == 0
    assert not against(MODEL.usual).passed
    land_list(home, DAY1, "darklist", "phishing", *range(1, 61))
    assert against(MODEL.usual, take_snapshot(home, DAY1)).value is None
