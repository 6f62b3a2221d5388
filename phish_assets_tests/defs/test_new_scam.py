"""A scam that no rule knows, from its first labels to a new champion, through whole nights."""

import pytest

from phish_assets.cli.materialize import materialize
from phish_assets.sources.simulation import SimulatedChain
from phish_assets.store.warehouse import query
from phish_assets_tests.helpers import DAY1, DAY2, simulate

SIZE = {"backlog_days": 60, "accounts_per_day": 16, "sampled_per_day": 12, "token_accounts_per_day": 14}


@pytest.mark.slow
def test_once_a_token_scam_is_labelled_a_night_promotes_a_model_that_finds_it(home):
    simulate(home, **SIZE)
    materialize(home, DAY1, models=[])
    materialize(home, DAY2, models=["behaviour"])

    audits = query(home, "FROM audits WHERE audit = 'ordinary_normals'")
    assert audits["passed"].item(), audits["finding"].item()
    verdict, why = query(home, "SELECT verdict, why FROM model_comparison WHERE model = 'behaviour'").row(0)
    assert verdict == "promoted", why

    # The accounts that no list names: they were not trained on, and no label can flag them.
    truth = SimulatedChain(first_date=DAY1, **SIZE).roles(DAY1)
    unlisted = truth.join(query(home, "SELECT address FROM labels_facts"), on="address", how="anti")
    scores = query(home, "FROM scores").join(unlisted, on="address").remove(verdict="too_little_history")

    def flagged(role, day):
        verdicts = scores.filter(role=role, crawl_date=day)["verdict"]
        assert len(verdicts) > 30
        return (verdicts == "phishing").mean()

    assert flagged("fake_investment", DAY1) < 0.5
    assert flagged("fake_investment", DAY2) > 0.8
    assert flagged("wage_earner", DAY2) < 0.05
    assert flagged("veteran", DAY2) < 0.05
